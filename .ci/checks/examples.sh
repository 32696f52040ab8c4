# The example crates, copied out of the checkout, with git dependencies on the last commit.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}/outside
dependency="git = \"file://$PWD\", rev = \"$(git rev-parse HEAD)\""
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT

# The kernels are as fast without optimisation, and the build is far quicker.
mkdir "$away/.cargo"
printf '[profile.release]\nopt-level = 0\n' > "$away/.cargo/config.toml"

expect_fault_in() {
    echo 'Kernel broken() { x = no_such_name }' >> "$1"
    if cargo build --release 2> errors.txt; then echo "a broken $1 was built" >&2; exit 1; fi
    grep -A3 "$1:$(wc -l < "$1"):" errors.txt
}

for example in macro build-script; do
    git archive HEAD "examples/$example" | tar -x -C "$away" --strip-components 1
    sed -i "s|path = \"\.\./\.\./[^\"]*\"|$dependency|" "$away/$example/Cargo.toml"
done

cd "$away/macro"
cargo run --release | tee out.txt
grep -q '^t = 2.000' out.txt

# An edit to an included file must reach the program.
sed -i 's/^#define AMPLITUDE .*/#define AMPLITUDE 0.5/' burgers_start.h
cargo run --release > edited.txt
if cmp -s out.txt edited.txt; then echo "the edit did not rebuild the model" >&2; exit 1; fi
cargo clippy --release --all-features -- -D warnings

# So must a file that is added to an included folder.
mkdir parts
touch parts/first.h
echo '#include "parts"' >> burgers.ac
cargo build --release
expect_fault_in parts/second.h
rm parts/second.h
expect_fault_in burgers_start.h

cd "$away/build-script"
cargo build --release
cargo clippy --release --all-features -- -D warnings
cp "$CARGO_TARGET_DIR/release/wave" "$away/wave"
expect_fault_in wave.ac

# The program needs neither its sources nor rustc.
cd "$away"
rm -r macro build-script
env -i ./wave cpu | tee out.txt
grep -q 'ms per step' out.txt
