# Uses an installed Alfven if pkg-config knows one, and otherwise builds this checkout's into ./alfven.
ifneq ($(shell pkg-config --exists alfven && echo found),found)
export PKG_CONFIG_PATH := $(CURDIR)/alfven/lib/pkgconfig
library := library
endif

FC = gfortran
MPIFC = mpif90
FFLAGS ?= -O2 -Wall
# The module comes first, and the library last.
with_alfven = $$(pkg-config --variable=fortran_module alfven) $< $$(pkg-config --libs alfven)

.PHONY: run run-mpi library clean

run: heat
	./heat

# It needs a library with MPI: make run-mpi FEATURES=mpi
run-mpi: host
	mpirun -n 4 ./host

heat: heat.f90 | $(library)
	$(FC) $(FFLAGS) -o $@ $(with_alfven)

host: host.f90 | $(library)
	$(MPIFC) $(FFLAGS) -o $@ $(with_alfven)

library:
	$(MAKE) -C ../../c install PREFIX="$(CURDIR)/alfven"

clean:
	rm -rf heat host alfven alfven.mod
