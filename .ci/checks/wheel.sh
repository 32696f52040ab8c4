# Installs the Python package with pip into an environment of its own, and runs its tests far from the checkout.
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT
. .ci/install-package.sh
ln -s "$package" "$away/env"
cp -r python/tests python/tutorial.ipynb "$away"
cd "$away"

# There is no driver, not even the toolkit's stub.
unset LD_LIBRARY_PATH
env -i env/bin/alfven info | grep 'no NVIDIA driver'
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_mpi_yield_when_idle=1
PATH=$away/env/bin:$PATH ALFVEN_TEST_MPI=1 pytest -q -rs tests
env/bin/python -m mypy.stubtest alfven._native
