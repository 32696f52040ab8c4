#!/usr/bin/env bash
# Checks and times several processes that share one GPU. It needs mpirun, but no Rust.
#
#   benchmarks/ranks.sh ALFVEN [bits] [times]     ALFVEN is built with --features cuda,mpi
#
# bits:   2, 3 and 4 processes, over IPC and over staged MPI, must write the files of one process. For MHD those
#         include projections, which are sparse sums, and a spectrum.
# times:  an MHD step, plain, with all axes forced through messages, and on 2 and 4 processes under MPS.
#
# BACKEND (cuda), CASES (folders of tests/cases), SIZE (256) and STEPS (10) change what is run.
set -euo pipefail
alfven=$(realpath "${1:?usage: $0 ALFVEN [bits] [times]}")
shift
parts=${*:-bits times}
cd "$(dirname "$0")/.."
backend=${BACKEND:-cuda} size=${SIZE:-256}
scratch=$(mktemp -d)
failed=0

# Every job stays on this machine.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_btl_vader_single_copy_mechanism=none
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

finish() {
    if [ -n "${own_mps:-}" ]; then echo quit | nvidia-cuda-mps-control || true; fi
    rm -rf "$scratch"
}
trap finish EXIT

# on PROCESSES ARGUMENTS...: runs the command. Jobs that start together need session folders of their own.
on() {
    local launcher=()
    [ "$1" = 1 ] || launcher=(mpirun -n "$1" --mca orte_tmpdir_base "$(mktemp -d -p "$scratch")")
    timeout "${LIMIT:-60}" "${launcher[@]}" "$alfven" "${@:2}" --backend "$backend" </dev/null
}

# run_case PROCESSES CASE OUT [OPTIONS...]
run_case() {
    local samples=()
    [ "$2" != mhd ] || samples=(--project UX:z --project UX:1,0.5,0.2 --spectrum UX)
    on "$1" run "tests/cases/$2" --steps 5 --out "$3" "${samples[@]}" "${@:4}" >"$3.log" 2>&1
}

# compare CASE TRANSPORT
compare() {
    local processes out file status=0
    for processes in 2 3 4; do
        out=$scratch/$1-$2-$processes
        if run_case $processes "$1" "$out" --transport "$2" &&
            (cd "$scratch/$1" && for file in */*.npy; do cmp "$file" "$out/$file" || exit; done); then
            echo "same bits: $1, $processes processes, $2"
        else
            echo "FAILED: $1, $processes processes, $2"
            tail -5 "$out.log"
            status=1
        fi
    done
    return $status
}

check_case() {
    run_case 1 "$1" "$scratch/$1" || { cat "$scratch/$1.log"; return 1; }
    compare "$1" ipc &
    local status=0
    compare "$1" staged || status=1
    wait $! && return $status
}

bits() {
    local name job jobs=()
    for name in ${CASES:-mhd heat_walls layer_means}; do
        check_case "$name" &
        jobs+=($!)
    done
    for job in "${jobs[@]}"; do wait "$job" || failed=1; done
}

# measure LABEL PROCESSES [OPTIONS...]: prints a step's time, over that of the first measurement.
measure() {
    local json ms
    if ! json=$(on "$2" bench examples/mhd --set "AC_ngrid={$size,$size,$size}" --set dt=1e-5 \
        --steps "${STEPS:-10}" --json "${@:3}" 2>"$scratch/bench.log" | tr -d ' \n'); then
        echo "FAILED: $1"
        tail -5 "$scratch/bench.log"
        failed=1
        return
    fi
    ms=$(grep -o '"ms_per_step":[^,}]*' <<<"$json" | head -1 | cut -d: -f2)
    plain=${plain:-$ms}
    awk -v label="$1" -v ms="$ms" -v plain="$plain" -v parts="$(grep -o '"parts":{[^}]*}' <<<"$json")" \
        'BEGIN { printf "%-28s %8.3f ms  %5.3f x  %s\n", label, ms, ms / plain, parts }'
}

timings() {
    measure "plain" 1
    ALFVEN_FORCE_AXES=xyz measure "forced axes" 1
    local sharing="time-sliced"
    if [ "$backend" = cuda ] && command -v nvidia-cuda-mps-control >/dev/null; then
        # A daemon of our own, which only these processes find.
        export CUDA_MPS_PIPE_DIRECTORY=$scratch/mps CUDA_MPS_LOG_DIRECTORY=$scratch/mps
        mkdir "$scratch/mps"
        if nvidia-cuda-mps-control -d; then own_mps=1 sharing=MPS; fi
    fi
    measure "2 processes, ipc, $sharing" 2 --transport ipc
    measure "4 processes, ipc, $sharing" 4 --transport ipc
    if [ -n "${own_mps:-}" ] && [ -z "$(echo get_server_list | nvidia-cuda-mps-control)" ]; then
        echo "FAILED: no MPS server started, so those processes were time-sliced"
        failed=1
    fi
}

for part in $parts; do
    case $part in
    bits) bits ;;
    times) timings ;;
    *) echo "unknown part: $part" >&2 && exit 2 ;;
    esac
    echo "$part: done after $SECONDS s"
done
exit $failed
