#!/bin/bash
# The record of how release 0.1.0 wrote the folders f64, f32 and ranks: `write.sh ALFVEN`, here, with a
# build that has MPI. In each, `out` is a run's folder, `shown` holds what the kernel `show` finds after
# a restart, and `continued` is the result of six more steps.
set -euo pipefail
alfven=$1 scratch=$(mktemp -d)
steps=(--step limit,advance --feed dt=dt_max --feed now=time --series-every 2)

# write FOLDER LAUNCHER PIECES OPTIONS...
write() {
    local folder=$1 launcher=$2 pieces=$3 run=(run model.ac --backend reference "${@:4}")
    mkdir -p "$folder"/{shown,continued}
    $launcher "$alfven" "${run[@]}" "${steps[@]}" --conf start.conf --seed 7 --steps 6 --every 6 --out "$folder/out"
    for what in $pieces; do
        $launcher "$alfven" "${run[@]}" --restart "$folder/out" --step "reveal(what=$what)" --feed dt=dt_max --steps 1 --out "$scratch/$folder$what"
        cp "$scratch/$folder$what/latest/SHOWN.npy" "$folder/shown/$what.npy"
    done
    $launcher "$alfven" "${run[@]}" "${steps[@]}" --restart "$folder/out" --steps 6 --out "$scratch/$folder"
    cp "$scratch/$folder"/{series.csv,latest/{WAVE,HEAT}.npy} "$folder/continued"
}

write f64 env "0 1 2 3 4"
write f32 env "0 1 2 3 4" --precision f32 --ranks 3
write ranks "mpirun -n 4" "0 1 2 3 4 5" -D PER_RANK --decompose 2,1,2
rm -r "$scratch"
