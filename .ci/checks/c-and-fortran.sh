# Installs the C library, and runs its tests and the examples against that, with no driver on the path.
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT
make -C c install PREFIX="$away/prefix" PROFILE=dev FEATURES=cuda,mpi
cp -r c/tests examples/{c,fortran,heat} "$away"
cd "$away"
unset LD_LIBRARY_PATH
export PKG_CONFIG_PATH=$away/prefix/lib/pkgconfig
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_mpi_yield_when_idle=1
read -ra flags < <(pkg-config --cflags --libs alfven)

c++ -fsyntax-only -Wall -Wextra -Werror -x c++ prefix/include/alfven.h
cc -std=c99 -Wall -Wextra -Werror -o calls-c tests/calls.c "${flags[@]}" -lm
./calls-c tests/model.ac out-c
gfortran -std=f2018 -Wall -Werror -fcheck=bounds,pointer -o calls-fortran prefix/include/alfven.f90 tests/calls.f90 "${flags[@]}"
./calls-fortran tests/model.ac out-fortran

make -C c clean run
timeout 300 make -C fortran clean run run-mpi
