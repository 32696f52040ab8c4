# The crate that `alfven new --rust` writes builds and runs.
cargo build -p alfven-cli --all-features
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT
cd "$away"
"$CARGO_TARGET_DIR/debug/alfven" new blob --rust
cd blob
sed -i 's/^AC_ngrid = .*/AC_ngrid = {8, 8, 8}/' run.conf
cargo run | grep '^at t = 2 '
test -e out/latest/T.npy
