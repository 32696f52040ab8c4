# Builds the manual, checks its links and anchors, and follows its pages as a reader would.
PATH=$PATH:$CARGO_TARGET_DIR/ci/book/bin
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT

for page in docs/*.md; do
    [ "$page" = docs/SUMMARY.md ] || grep -qF "($(basename "$page"))" docs/SUMMARY.md ||
        { echo "docs/SUMMARY.md does not list $page" >&2; exit 1; }
done
mdbook build --dest-dir "$away/book" 2>&1 | tee "$away/log"
if grep -q WARN "$away/log"; then exit 1; fi
# The pages are read both as Markdown in a checkout and in the book, so links must work in both.
rm "$away/book/404.html"
lychee --offline --include-fragments --no-progress $(git ls-files '*.md') "$away/book"

# The `wheel` and `c-and-fortran` checks reuse these builds.
. .ci/install-package.sh
make -C c install PREFIX="$away/prefix" PROFILE=dev FEATURES=cuda,mpi
unset LD_LIBRARY_PATH
export PATH=$package/bin:$PATH PKG_CONFIG_PATH=$away/prefix/lib/pkgconfig
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_mpi_yield_when_idle=1
python .ci/checks/book.py README.md CONTRIBUTING.md examples/README.md docs/*.md
