//! The examples of `docs/api.md`, which `build.rs` joins into one block. They are compiled, not run.

alfven_dsl::model!(Heat, {
    Field T
    real dt
    Kernel substep(int stage, real length) { write(T, T + stage * length) }
    BoundConds bounds { periodic(BOUNDARY_XYZ) }
    ComputeSteps init(bounds) {}
    ComputeSteps step(bounds) {}
});

#[expect(
    dead_code,
    unused_variables,
    reason = "the examples only have to compile"
)]
fn examples() -> alfven::Result<()> {
    include!(concat!(env!("OUT_DIR"), "/api_examples.rs"));
    Ok(())
}
