//! Runs the models of `tests/language`, which check themselves, on the interpreter and the device.
//!
//! In a model, `expect(condition)` must be reached by some vertex and hold at all that reach it, and
//! `near(a, b)` allows for rounding. A comment `// conf: NAME = VALUE` is a line of its `.conf`.

use super::{Check, Verdict};
use alfven::Device;
use alfven_frontend::{Input, Options, compile};
use std::sync::Arc;

macro_rules! models {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../language/", $name, ".ac")))),*]
    };
}

const SUPPORT: &str = "
gmem int REACHED[256], FAILED[256]
expect_at(int line, bool holds) {
    REACHED[line] = 1
    if !holds { FAILED[line] = 1 }
}
near(real a, real b) { return abs(a - b) <= 8 * AC_REAL_EPSILON * abs(b) }
";

pub fn checks() -> Vec<Check> {
    let models = models![
        "aggregates",
        "conditions",
        "control",
        "fields",
        "functions",
        "large_arrays",
        "numbers",
        "parameters",
        "random",
        "reductions"
    ];
    let check = |(name, text): (&str, &'static str)| {
        Check::new(format!("language/{name}"), move |device| {
            run(text, Device::Reference).and_then(|()| run(text, device))
        })
    };
    let mut checks = checks![an_expectation_that_is_false_or_never_reached_fails];
    checks.extend(models.map(check));
    checks
}

fn an_expectation_that_is_false_or_never_reached_fails(_: Device) -> Verdict {
    let model = "Kernel k() { expect(vertexIdx.x < 5)\n if vertexIdx.x < 0 { expect(true) } }
        BoundConds b { periodic(BOUNDARY_XYZ) } ComputeSteps step(b) { k() }";
    let faults = run(model, Device::Reference).unwrap_err().to_string();
    assert!(faults.contains("line 1 does not hold") && faults.contains("line 2 is not reached"));
    Ok(())
}

fn run(text: &str, device: Device) -> Verdict {
    let numbered = text
        .lines()
        .zip(1..)
        .map(|(line, number)| line.replace("expect(", &format!("expect_at({number}, ")));
    let source = numbered.collect::<Vec<_>>().join("\n") + SUPPORT;
    let compiled =
        compile(&Input::text(source), &Options::default()).map_err(|report| report.to_string())?;
    let conf = text
        .lines()
        .filter_map(|line| line.strip_prefix("// conf: "));
    let conf: Vec<&str> = std::iter::once("AC_ngrid = {5, 4, 3}")
        .chain(conf)
        .collect();
    let builder = alfven::__private::builder(Arc::new(compiled.model));
    let mut simulation = builder.conf_text(conf.join("\n")).device(device).build()?;
    simulation.run(simulation.steps("step")?)?;

    let reached = simulation.read_array(simulation.array::<i32>("REACHED")?)?;
    let failed = simulation.read_array(simulation.array::<i32>("FAILED")?)?;
    let mut faults = String::new();
    for (line, number) in text
        .lines()
        .zip(1..)
        .filter(|(line, _)| line.contains("expect("))
    {
        match (reached[number], failed[number]) {
            (1, 0) => {}
            (0, _) => faults += &format!("\nline {number} is not reached: {}", line.trim()),
            _ => faults += &format!("\nline {number} does not hold: {}", line.trim()),
        }
    }
    if faults.is_empty() {
        Ok(())
    } else {
        Err(format!("on {device:?}:{faults}").into())
    }
}
