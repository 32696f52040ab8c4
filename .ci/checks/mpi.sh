# Runs the runtime's tests with MPI processes as ranks, and checks how jobs end.

# Every job stays on this machine, and ranks that outnumber its cores yield them.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
log=$scratch/log

# built CARGO_ARGUMENTS...: prints the paths of the programs that cargo builds.
built() {
    cargo "$@" --message-format json-render-diagnostics | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}

fail() {
    cat "$log"
    echo "FAILED: $*" >&2
    exit 1
}

# says COUNT TEXT: the last job printed TEXT so many times. Two processes may print on one line.
says() {
    [ "$(grep -oF -- "$2" "$log" | wc -l)" = "$1" ] || fail "expected $1 of: $2"
}

succeeds() {
    timeout 900 mpirun "$@" >"$log" 2>&1 || fail "mpirun $*"
}

# The time limit only tells a failure from a hang.
ends_in_failure() {
    local status=0
    timeout 60 mpirun "$@" >"$log" 2>&1 || status=$?
    [ $status != 0 ] && [ $status != 124 ] || fail "status $status from mpirun $*"
}

# The packages are those of the `features` check, to reuse its build.
tests=$(built test -p alfven -p alfven-cli --lib --features "${FEATURES:-cuda,mpi}" --no-run | grep /deps/alfven-)
one_job=(-n 4 "$tests" --ignored --nocapture --test-threads=1)

succeeds -n 8 "$tests" rank_tests --skip in_one_process --test-threads=1
grep -m1 'test result' "$log" | grep -v ' 0 passed'

ends_in_failure "${one_job[@]}" an_error_on_one_rank_ends_the_job
says 1 'error: the disk is full'
ends_in_failure "${one_job[@]}" a_panic_on_one_rank_ends_the_job
says 1 'a bug at step 3'
ends_in_failure "${one_job[@]}" a_killed_rank_ends_the_job
says 1 'signal 9'
succeeds "${one_job[@]}" a_rank_that_cannot_share_memory_takes_a_slower_tier
says 1 'note: the ipc tier fails between ranks 0 and 2'
for test in set_up_and_tear_down a_program_hands_over threads_share_an_mpi; do
    succeeds "${one_job[@]}" $test
    says 4 ' 1 passed'
done
ALFVEN_POSE=2 succeeds "${one_job[@]}" a_sparse_plan_takes_its_settings
says 4 ' 1 passed'

# The command, as people run it.
alfven=$(built build -p alfven-cli --features "${FEATURES:-cuda,mpi}")
BACKEND=cpu CASES="heat_walls layer_means crossed_beams" LIMIT=300 benchmarks/ranks.sh "$alfven" bits
heat=(tests/cases/heat --backend cpu)

ALFVEN_POSE=2 succeeds -n 4 "$alfven" info --backend reference
says 1 'ranks: 4, nodes: 2, GPUs: 0, process grid: 1x2x2'
says 4 ' ipc '
says 8 ' direct '
says 1 'between nodes           1 '
succeeds -n 2 "$alfven" bench "${heat[@]}" --steps 2 --json
says 1 '"transfer_ms"'

ends_in_failure -n 6 "$alfven" run "${heat[@]}" --decompose 2,2,1 --out "$scratch/refused"
says 1 'needs 4 ranks, but the run has 6'
[ ! -e "$scratch/refused" ] || fail 'a refused run left output'
ends_in_failure -n 2 "$alfven" run "${heat[@]}" --transport local
says 1 'they are different processes'
ends_in_failure -n 2 "$alfven" run "${heat[@]}" : -n 1 "$alfven" run "$scratch/missing.ac" : -n 1 "$alfven" run "${heat[@]}"
says 1 'missing.ac'
# What a process sees when the launcher of another MPI library starts it.
PMI_SIZE=2 timeout 60 "$alfven" run "${heat[@]}" >"$log" 2>&1 && fail 'a process that MPI left alone ran'
says 1 'MPI has not joined them'
ALFVEN_INDEPENDENT=1 succeeds -n 2 "$alfven" run "${heat[@]}" --steps 1
says 2 'now at step 1'

# Solves, transforms, samples and a restart onto another grid give the files of one process.
printf '0.3, 0, 0.5\n1.9, 0, 0.1\n' >"$scratch/points.csv"
for ranks in 1 3; do
    rolls=(-n $ranks "$alfven" run examples/convection --backend cpu --threads 1 --steps 2)
    succeeds "${rolls[@]}" --set 'AC_ngrid={12,1,9}' --out "$scratch/coarse$ranks"
    succeeds "${rolls[@]}" --set 'AC_ngrid={15,1,13}' --restart "$scratch/coarse$ranks" --regrid --out "$scratch/fine$ranks" \
        --spectrum U --slice T:x --probe "T:$scratch/points.csv"
done
for part in latest/ spectra slices probes; do diff -r "$scratch"/fine{1,3}/$part; done

# So does Astaroth's stock program, across a restart.
stock=("$alfven" run tests/stock --backend cpu --threads 1 -D LSHOCK --format astaroth)
succeeds -n 1 "${stock[@]}" --init randomize --out "$scratch/stock1"
succeeds -n 3 "${stock[@]}" --init randomize --out "$scratch/stock3" --steps 4
succeeds -n 2 "${stock[@]}" --restart "$scratch/stock3" --out "$scratch/stock3"
for part in timeseries.ts output-slices; do diff -r "$scratch"/stock{1,3}/$part; done

# A user's program, unchanged, on one rank, on threads and on processes.
probes=$(built build --manifest-path examples/probes/Cargo.toml --features mpi)
"$probes" >"$scratch/one" 2>"$log"
grep -q 'dye in the image: 100.000000000' "$scratch/one"
"$probes" 6 2>"$log" | cmp - "$scratch/one"
timeout 300 mpirun -n 5 "$probes" 2>"$log" | cmp - "$scratch/one"
