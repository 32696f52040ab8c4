//! The macros as a user's crate sees them.
#![forbid(unsafe_code)]

mod built;
mod handles;

#[test]
fn mistakes_in_a_model_are_compile_errors() {
    trybuild::TestCases::new().compile_fail("tests/fail/models.rs");
}

#[rustversion::attr(not(stable(1.95)), ignore = "it expects the wording of rustc 1.95")]
#[test]
fn mistakes_with_handles_are_compile_errors() {
    trybuild::TestCases::new().compile_fail("tests/fail/handles.rs");
}
