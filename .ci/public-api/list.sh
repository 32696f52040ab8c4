#!/usr/bin/env bash
# Prints the documented items of the three public crates of the workspace in the current folder.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
# The packages and features are those of the `docs` check, to reuse its build.
RUSTDOC=$here/unstable-rustdoc RUSTDOCFLAGS='-Z unstable-options --output-format json' \
    cargo doc --quiet --workspace --no-deps --all-features
cargo run --quiet --locked --manifest-path "$here/Cargo.toml" -- \
    "$CARGO_TARGET_DIR"/doc/{alfven,alfven_dsl,alfven_kernels_gen}.json | LC_ALL=C sort -u
