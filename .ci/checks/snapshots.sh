# Snapshots through MPI-IO, a signal to an MPI job, and a disk that is really full.

export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none
if [ -z "${ALFVEN:-}" ]; then
    cargo build -p alfven-cli --all-features
    export ALFVEN=$CARGO_TARGET_DIR/debug/alfven
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp cli/tests/models/* "$scratch"
cd "$scratch"

# Four processes, then three, give the files of one unbroken run.
run=("$ALFVEN" run stateful.ac --conf stateful.conf --step limit,advance --feed dt=dt_max --feed now=time --backend reference)
parts="Alfvén's & co parts"
"${run[@]}" --steps 20 --out whole
timeout 300 mpirun -n 4 "${run[@]}" --steps 10 --every 3 --out "$parts" --decompose 2,2,1
timeout 300 mpirun -n 3 "${run[@]}" --steps 10 --out "$parts" --restart "$parts/latest"
diff -r whole/latest/ "$parts/latest/"
diff whole/series.csv "$parts/series.csv"

counter=("$ALFVEN" run counter.ac --set 'AC_ngrid={16,16,16}' --backend reference)
mpirun --timeout 300 -n 2 "${counter[@]}" --steps 1000000000 --out at:noon 2> log &
job=$!
until [ -e at:noon/series.csv ]; do kill -0 $job; sleep 0.1; done
kill -USR1 $job
wait $job
grep 'stopped by SIGUSR1' log
"${counter[@]}" --steps 1 --restart at:noon/latest

# The disk holds a few snapshots. It is mounted where only this job sees it.
fills_the_disk() {
    set -eu
    mount -t tmpfs -o size=300k tmpfs disk
    if "$@" --steps 50 --every 1 --out disk/out 2> log; then exit 1; fi
    grep 'No space left on device' log
    [ ! -e disk/out/.draft ]
    "$@" --steps 1 --restart disk/out/latest
}
export -f fills_the_disk
mkdir disk
unshare --map-root-user --mount bash -c 'fills_the_disk "$@"' - "${counter[@]}"
unshare --map-root-user --mount bash -c 'fills_the_disk "$@"' - timeout 300 mpirun -n 2 "${counter[@]}"
