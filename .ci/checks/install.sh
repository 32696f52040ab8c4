# `cargo install --git` of the last commit, without and with the features, far from the checkout.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}/outside
source=(--git "file://$PWD" --rev "$(git rev-parse HEAD)")
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT
git archive HEAD examples/mhd | tar -x -C "$away" --strip-components 1
cd "$away"
# Optimising would triple the time, and the model's kernels are as fast without.
export CARGO_PROFILE_RELEASE_OPT_LEVEL=0

for features in "" cuda,mpi; do
    cargo install "${source[@]}" alfven-cli --features "$features" --root "root$features"
    "root$features/bin/alfven" run mhd --steps 10 --backend cpu --out "out$features"
done
cmp out/latest/UX.npy outcuda,mpi/latest/UX.npy

# One build serves every machine, so it must start where there is no driver, not even the toolkit's stub.
if ldd rootcuda,mpi/bin/alfven | grep libcuda; then echo "the command needs the driver to start" >&2; exit 1; fi
env -u LD_LIBRARY_PATH rootcuda,mpi/bin/alfven run mhd --steps 10 --out driverless
cmp out/latest/UX.npy driverless/latest/UX.npy
