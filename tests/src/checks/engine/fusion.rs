//! Calls that share a launch leave what the interpreter, which never fuses, does.

use super::{Check, Sim, Verdict, advance, label, on_ranks, set_up, tabulate};
use alfven::ndarray::Array3;
use alfven::{Device, Distribution};

pub fn checks() -> Vec<Check> {
    checks![
        two_passes_fuse,
        two_passes_fuse_between_walls,
        a_pointwise_update_fuses_with_its_rate,
        calls_stay_apart_where_fusing_would_show,
    ]
}

const MODEL: &str = r#"
hostdefine STENCIL_ORDER (2)
#include "$AC_HOME/acc-runtime/stdlib/bc.h"
#include "$AC_HOME/acc-runtime/stdlib/integrators.h"
Field A, B, RATE, NOISE
global output real most, total
Stencil mix { [0][0][-1] = 0.3, [0][1][0] = 0.2, [1][-1][1] = 0.1, [-1][0][0] = 0.7 }
Kernel first(int stage) {
    write(A, rk3_intermediate(A, mix(B) - mix(A), stage, 0.1))
    write(B, rk3_intermediate(B, A * mix(A), stage, 0.1))
    write(RATE, mix(A))
    if stage == 2 { reduce_max(A, most) }
}
Kernel second(int stage) {
    write(A, rk3_final(A, stage) + 0.01 * previous(RATE))
    write(B, rk3_final(B, stage))
    write(NOISE, previous(NOISE) + RATE * rand_uniform())
    reduce_sum(B, total)
}
// It never runs, so it must not stand in the way.
Kernel poke(Field f) { f[0][0][0] = 1.0 }
Kernel rate() { write(RATE, mix(A)) reduce_max(A, most) }
Kernel update() { write(A, A - 0.1 * RATE) }
Kernel normalise() { write(A, RATE / most) }
BoundConds wrap { periodic(BOUNDARY_XYZ) }
BoundConds lid { periodic(BOUNDARY_XY) ac_bc_sym(BOUNDARY_Z, A) ac_const_bc(BOUNDARY_Z, B, 0.5) }
BoundConds odd { periodic(BOUNDARY_XY) ac_bc_sym(BOUNDARY_Z, A, -1) ac_bc_a2(BOUNDARY_Z, B) }

#define STAGES first(0) second(0) first(1) second(1) first(2) second(2)
ComputeSteps wrapped(wrap) { STAGES }
ComputeSteps lidded(lid) { STAGES }
ComputeSteps altered(odd) { STAGES }

ComputeSteps euler(wrap) { rate() update() }
ComputeSteps waiting(wrap) { rate() normalise() }
"#;

/// Once a model has such conditions, the ghosts of their fields are state under all others too.
const KEEPING: &str = "BoundConds fixed { periodic(BOUNDARY_XY) ac_fixed_bc(BOUNDARY_Z) }
ComputeSteps kept(fixed) { STAGES }";

const CONF: &str = "AC_ngrid = {9,6,10}\nAC_allow_non_periodic_bcs_with_periodic_grid = True";

/// Both buffers of every field and both outputs after three steps, and how many calls were fused.
fn run(sim: &mut Sim, steps: &str) -> Verdict<(Vec<Array3<f64>>, [f64; 2], usize)> {
    let fields = sim.fields();
    for (nth, (_, field)) in fields.iter().enumerate() {
        for level in [1.0, 2.0] {
            sim.swap(*field)?;
            let data = tabulate(sim.padded(), |vertex| {
                (level * label(vertex) + nth as f64).sin()
            });
            sim.write_part(*field, sim.padded(), &data)?;
        }
    }
    advance(sim, steps, 3)?;
    let mut buffers = Vec::new();
    for (_, field) in fields {
        buffers.push(sim.read(field)?);
        sim.swap(field)?;
        buffers.push(sim.read(field)?);
    }
    let outputs = [
        sim.get(sim.output("most")?)?,
        sim.get(sim.output("total")?)?,
    ];
    let reports = sim.kernel_reports(sim.steps(steps)?)?;
    Ok((
        buffers,
        outputs,
        reports
            .iter()
            .filter(|report| report.schedule == "fused")
            .count(),
    ))
}

fn check(device: Device, steps: &str, fused: usize) -> Verdict {
    let model = &[MODEL, if steps == "kept" { KEEPING } else { "" }].concat();
    let (buffers, outputs, none) =
        run(&mut set_up(model, CONF, Device::Reference)?.build()?, steps)?;
    assert_eq!(none, 0);
    let expected = (buffers, outputs, fused);
    let mut overlapping = Distribution::default();
    overlapping.overlap = Some(true);
    on_ranks(
        &set_up(model, CONF, device)?.distribution(overlapping),
        &[1, 3],
        |sim| {
            let found = run(sim, steps)?;
            assert_eq!(found.2, fused, "{steps}");
            assert!(found == expected, "`{steps}` gives other bits");
            Ok(())
        },
    )
}

fn two_passes_fuse(device: Device) -> Verdict {
    check(device, "wrapped", 3)
}

fn two_passes_fuse_between_walls(device: Device) -> Verdict {
    check(device, "lidded", 3)
}

fn a_pointwise_update_fuses_with_its_rate(device: Device) -> Verdict {
    check(device, "euler", 1)
}

fn calls_stay_apart_where_fusing_would_show(device: Device) -> Verdict {
    ["altered", "kept", "waiting"]
        .into_iter()
        .try_for_each(|steps| check(device, steps, 0))
}
