# What pins a release has not been edited.
for release in tests/released/*/SHA256SUMS; do
    (cd "$(dirname "$release")" && sha256sum --check --quiet SHA256SUMS)
done
