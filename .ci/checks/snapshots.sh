# Snapshots through MPI-IO, a signal to an MPI job, and disks that are full or lose writes.

export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none
if [ -z "${ALFVEN:-}" ]; then
    cargo build -p alfven-cli --all-features
    export ALFVEN=$CARGO_TARGET_DIR/debug/alfven
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp cli/tests/models/* "$scratch"
cc -Wall -Werror -shared -fPIC -o "$scratch/faulty_disk.so" .ci/checks/faulty_disk.c
cd "$scratch"

# Four processes, then three at the other thread levels, give the files of one unbroken run.
run=("$ALFVEN" run stateful.ac --conf stateful.conf --step limit,advance --feed dt=dt_max --feed now=time --backend reference)
parts="Alfvén's & co parts"
"${run[@]}" --steps 20 --out whole
timeout 300 mpirun -n 4 "${run[@]}" --steps 10 --every 3 --out "$parts" --decompose 2,2,1
for level in funneled multiple; do
    ALFVEN_MPI_THREADS=$level timeout 300 mpirun -n 3 "${run[@]}" --steps 5 --every 2 --out "$parts" --restart "$parts/latest"
done
diff -r whole/latest/ "$parts/latest/"
diff whole/series.csv "$parts/series.csv"

counter=("$ALFVEN" run counter.ac --set 'AC_ngrid={16,16,16}' --backend reference)
mpirun --timeout 300 -n 2 "${counter[@]}" --steps 1000000000 --out at:noon 2> log &
job=$!
until [ -e at:noon/series.csv ]; do kill -0 $job; sleep 0.1; done
kill -USR1 $job
wait $job
grep -A1 'stopped by SIGUSR1' log | grep '^  mpirun -n 2 .* --restart at:noon/latest'
"${counter[@]}" --steps 1 --restart at:noon/latest

# MPI-IO loses one write in the middle of a file, and says nothing. The snapshot before stays.
faulty=(timeout 300 mpirun -n 2 -x LD_PRELOAD="$scratch/faulty_disk.so")
"${faulty[@]}" "${counter[@]}" --steps 1 --out holed
if LOSE_WRITES=1 "${faulty[@]}" "${counter[@]}" --steps 1 --keep 1 --out holed --restart holed 2> log; then exit 1; fi
grep 'N.npy: it does not read back' log
[ "$(echo holed/step-*)" = holed/step-000000001 ]
"${counter[@]}" --steps 1 --restart holed/latest

# The disk holds a few snapshots. It is mounted where only this job sees it.
fills_the_disk() {
    set -eu
    mount -t tmpfs -o size=300k tmpfs disk
    if "$@" --steps 50 --every 1 --out disk/out 2> log; then exit 1; fi
    grep 'No space left on device' log
    if compgen -G 'disk/out/.draft*'; then exit 1; fi
    "$@" --steps 1 --restart disk/out/latest
}
export -f fills_the_disk
mkdir disk
unshare --map-root-user --mount bash -c 'fills_the_disk "$@"' - "${counter[@]}"
unshare --map-root-user --mount bash -c 'fills_the_disk "$@"' - timeout 300 mpirun -n 2 "${counter[@]}"
unshare --map-root-user --mount bash -c 'fills_the_disk "$@"' - "${faulty[@]}" "${counter[@]}"
