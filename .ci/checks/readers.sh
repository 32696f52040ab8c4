# NumPy and VTK's XDMF reader read what `alfven run` writes.
cargo build -p alfven-cli --all-features
python3 .ci/checks/readers.py "$CARGO_TARGET_DIR/debug/alfven"
