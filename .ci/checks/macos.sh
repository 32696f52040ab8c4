# The command and the libraries, without `cuda` and `mpi`, compile for macOS on Arm, without a warning.
target=aarch64-apple-darwin
if ! timeout 120 rustup target add $target; then
    # A library must come from the same build as its compiler, so conda-forge gives both.
    prefix=$CARGO_TARGET_DIR/ci/rust-for-macos
    [ -x "$prefix/bin/cargo" ] ||
        micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge rust=1.94.0 rust-std-$target
    export PATH=$prefix/bin:$PATH
fi
RUSTFLAGS='-D warnings' cargo check -p alfven-cli -p alfven-kernels-gen --target $target
