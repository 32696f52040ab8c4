# Each documented item of each release is still there, with its signature and its traits.
# The releases' lists are files, since a checkout may have no history to build them from.
today=$(mktemp)
trap 'rm -f "$today"' EXIT
.ci/public-api/list.sh >"$today"
for released in tests/released/*/public-api.txt; do
    if LC_ALL=C comm -23 "$released" "$today" | grep .; then
        echo "These items of $released are gone or changed." >&2
        exit 1
    fi
    echo "all $(wc -l <"$released") items of $released are kept"
done
