# Assembles each PTX snapshot for every card that its .target allows. Spills are errors.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
assembled=0
while read -r snapshot; do
    # Drop insta's header.
    sed '1,/^---$/d' "$snapshot" >"$work/module.ptx"
    target=$(sed -n 's/^\.target sm_\([0-9]*\).*/\1/p' "$work/module.ptx")
    for card in 70 75 80 90; do
        [ "$card" -ge "$target" ] || continue
        echo "sm_$card $snapshot"
        ptxas --gpu-name "sm_$card" --warn-on-spills --warning-as-error "$work/module.ptx" -o "$work/module.cubin"
        assembled=$((assembled + 1))
    done
done < <(git grep -l '^\.target sm_' -- '*.snap')
echo "assembled $assembled modules"
[ "$assembled" -gt 0 ]

# Whole models and generated kernels, which may spill. The packages are those of the `tests` check, to reuse its build.
cargo test --workspace --test suite ptxas:: -- --ignored
