# The fuzz targets are a workspace of their own, which the `clippy` check does not reach. With our lock file they reuse much of its build.
cp Cargo.lock fuzz/
cargo clippy --manifest-path fuzz/Cargo.toml -- -D warnings
