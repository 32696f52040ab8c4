# Runs the runtime's tests with MPI processes as ranks, and checks how jobs end.

# Every job stays on this machine, and ranks that outnumber its cores yield them.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
log=$scratch/log

# built CARGO_ARGUMENTS...: prints the path of the one program that cargo builds.
built() {
    cargo "$@" --message-format json-render-diagnostics | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' | tail -1
}

fail() {
    cat "$log"
    echo "FAILED: $*" >&2
    exit 1
}

# says COUNT TEXT: the last job printed TEXT so many times.
says() {
    [ "$(grep -cF -- "$2" "$log")" = "$1" ] || fail "expected $1 of: $2"
}

succeeds() {
    timeout 300 mpirun "$@" >"$log" 2>&1 || fail "mpirun $*"
}

# The time limit only tells a failure from a hang.
ends_in_failure() {
    local status=0
    timeout 60 mpirun "$@" >"$log" 2>&1 || status=$?
    [ $status != 0 ] && [ $status != 124 ] || fail "status $status from mpirun $*"
}

tests=$(built test -p alfven --lib --features "${FEATURES:-cuda,mpi}" --no-run)
one_job=(-n 4 "$tests" --ignored --nocapture --test-threads=1)

succeeds -n 8 "$tests" rank_tests --skip in_one_process --test-threads=1
grep -m1 'test result' "$log" | grep -v ' 0 passed'

ends_in_failure "${one_job[@]}" kind_15_error
says 1 'error: the disk is full'
ends_in_failure "${one_job[@]}" kind_15_panic
says 1 'a bug at step 3'
ends_in_failure "${one_job[@]}" kind_15_killed
says 1 'signal 9'
succeeds "${one_job[@]}" kind_23_one_rank_cannot_share_memory
says 1 'note: the ipc tier fails between ranks 0 and 2'
for test in kinds_24_and_25_set_up a_program_hands_over; do
    succeeds "${one_job[@]}" $test
    says 4 ' 1 passed'
done
