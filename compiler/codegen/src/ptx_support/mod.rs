//! The fixed kernels that the CUDA back end needs whatever the model.
//!
//! Each has at most one parameter, a byte array, which the code beside it lays out.

pub mod conclude;
pub mod copy;

/// The kernel that does nothing. A launch of it proves that a device runs our code.
pub const PROBE: &str = "alfven_probe";

/// All of them as one module, for sm_70 and later.
pub fn module() -> String {
    [
        ".version 6.3\n.target sm_70\n.address_size 64\n".to_owned(),
        format!(".visible .entry {PROBE}()\n{{\n    ret;\n}}\n"),
        copy::kernel(2),
        copy::kernel(4),
        copy::kernel(8),
        conclude::kernel(),
    ]
    .join("\n")
}
