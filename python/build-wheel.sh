#!/usr/bin/env bash
# Builds the wheel to release, into dist/. It needs Rust and Python, and fetches the rest.
#
# The wheel has the CUDA back end, and serves machines with and without a driver. Zig links it against the
# symbols of glibc 2.17, so that it also loads on systems that are older than the one that built it.
# Arguments go on to maturin.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=${CARGO_TARGET_DIR:-$PWD/target}/wheel-tools
[ -x "$tools/bin/pip" ] || python3 -m venv "$tools"
"$tools/bin/pip" install --quiet --disable-pip-version-check 'maturin[zig]==1.17.2'
PATH=$tools/bin:$PATH maturin build --release --zig --compatibility manylinux2014 --out dist "$@"
