//! `print` in a kernel. It writes to the process's own output, so one check reads another's.

use super::engine::set_up;
use super::{Check, Verdict};
use alfven::Device;
use std::process::Command;

/// A model that prints at one vertex.
pub const MODEL: &str = r#"
    Field T
    Kernel speak() {
        write(T, 1.0)
        if vertexIdx == AC_nmin + (int3){1, 2, 3} {
            print("<%d|%6.2f|%.3e|100%%>\n", vertexIdx.z - vertexIdx.x, T + 0.5, T - 1234.56)
        }
    }
    BoundConds wrap { periodic(BOUNDARY_XYZ) }
    ComputeSteps step(wrap) { speak() }
"#;

pub(super) fn checks() -> Vec<Check> {
    checks![runs, writes_what_printf_would]
}

fn runs(device: Device) -> Verdict {
    let mut simulation = set_up(MODEL, "AC_ngrid = {5,4,6}", device)?.build()?;
    simulation.run(simulation.steps("step")?)?;
    Ok(simulation.synchronize()?)
}

fn writes_what_printf_would(_: Device) -> Verdict {
    let output = Command::new(std::env::current_exe()?)
        .args(["--exact", "print/runs"])
        .output()?;
    let text = String::from_utf8(output.stdout)?;
    assert_eq!(text.matches('<').count(), 1, "{text}");
    assert!(text.contains("<2|  0.50|-1.235e+03|100%>\n"), "{text}");
    Ok(())
}
