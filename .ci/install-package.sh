# Sourced by the checks that use the Python package. It installs the checkout with pip into the environment
# $package. That path is fixed, since another path to Python would make cargo build the bindings again.
package=$CARGO_TARGET_DIR/ci/package
python3 -m venv "$package"
MATURIN_PEP517_ARGS="--profile dev --features cuda,mpi" "$package/bin/pip" install --quiet \
    --disable-pip-version-check . -r python/tests/requirements.txt
