alfven_dsl::model!(Heat, { Field T  real dt  output real peak  Kernel fill(int n) { write(T, n) } });
alfven_dsl::model!(Wave, { Field T });

// The braces keep rustc from quoting the runtime's source in its notes.
#[allow(unused_braces)]
fn misuse(mut heat: alfven::Simulation<Heat>) {
    let _ = heat.read(Heat::Tt);
    let _ = heat.set(Heat::dt, { true });
    let _ = heat.launch(Heat::fill, (1.5,), heat.interior());
    let _ = heat.read({ Wave::T });
    let _ = heat.read({ Heat::peak });
}

fn main() {}
