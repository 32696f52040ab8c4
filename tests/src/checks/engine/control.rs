//! The statements of a `ComputeSteps`. The judge of random steps runs them with the same code as every other
//! back end does, so their right results are worked out here.

use super::{
    Check, Sim, Verdict, advance, assert_refused, label, on_ranks, read, set_up, tabulate,
};
use crate::cases::Fields;
use alfven::Device;

const OPENING: &str = r#"
hostdefine STENCIL_ORDER (2)
#include "stdlib/bc.h"
Field F, G
Kernel add(real amount) { write(F, F + amount) }
BoundConds box { periodic(BOUNDARY_XYZ) }
"#;
const CONF: &str = "AC_ngrid = {6,5,4}\nAC_allow_non_periodic_bcs_with_periodic_grid = true";

pub fn checks() -> Vec<Check> {
    checks![
        loops_and_branches_take_their_course,
        outputs_steer_a_loop_and_pass_as_arguments,
        an_assigned_input_lasts_into_later_steps,
        a_nested_step_has_its_own_conditions,
        a_step_can_apply_conditions,
        steps_kernels_and_walls_read_the_clock,
        a_shared_random_number_is_one_for_the_grid_and_new_each_time,
        a_neighbour_is_given_as_x_y_z,
        a_step_can_end_the_run,
        a_choice_that_differs_between_ranks_is_refused,
        small_steps_are_replayed_as_graphs_on_a_gpu,
    ]
}

fn with(model: &str, device: Device, program: impl Fn(&mut Sim) -> Verdict + Sync) -> Verdict {
    let builder = set_up(&format!("{OPENING}{model}"), CONF, device)?;
    on_ranks(&builder, &[1, 4], program)
}

/// The value that a field has at every vertex.
fn level(sim: &mut Sim, field: &str) -> Verdict<f64> {
    let values = read(sim, field)?;
    let first = values[[0; 3]];
    assert!(values.iter().all(|&value| value == first), "{values}");
    Ok(first)
}

fn loops_and_branches_take_their_course(device: Device) -> Verdict {
    let model = "
        int last = 6
        Kernel append(int digit) { write(F, 10.0 * F + digit) }
        ComputeSteps step(box) {
            for n in 1:10 {
                if n == 2 continue
                if n > last break
                if n % 2 == 0 { for again in 0:2 { append(n) } } else append(n)
            }
            if last < 6 { return }
            left = last
            while left > 4 { left -= 1  append(0) }
        }";
    with(model, device, |sim| {
        advance(sim, "step", 1)?;
        assert_eq!(level(sim, "F")?, 134_456_600.0);
        sim.set(sim.parameter("last")?, 3)?;
        advance(sim, "step", 2)?;
        assert_eq!(level(sim, "F")?, 1_344_566_001_313.0);
        Ok(())
    })
}

/// Collatz's sequence from 27 has 111 terms before 1, and peaks at 9232. It is held by one vertex, of the last rank.
fn outputs_steer_a_loop_and_pass_as_arguments(device: Device) -> Verdict {
    let model = "
        global output real term
        global output int rounds
        Kernel put(real next) {
            here = globalVertexIdx == AC_ngrid ? next : 0.0
            write(G, max(G, next))
            reduce_sum(here, term)
        }
        ComputeSteps step(box) {
            put(27.0)
            rounds = 0
            while term != 1.0 {
                if int(term) % 2 == 0 { put(0.5 * term) } else { put(3.0 * term + 1.0) }
                rounds += 1
            }
            add(rounds)
        }";
    with(model, device, |sim| {
        advance(sim, "step", 2)?;
        assert_eq!(sim.get(sim.output::<i32>("rounds")?)?, 111);
        assert_eq!([level(sim, "F")?, level(sim, "G")?], [222.0, 9232.0]);
        Ok(())
    })
}

fn an_assigned_input_lasts_into_later_steps(device: Device) -> Verdict {
    let model = "
        input real gain = 1.0
        real twice = 2.0 * gain
        Kernel follow() { write(G, G + twice) }
        ComputeSteps step(box) { add(gain) follow()  gain = 10.0 * gain  add(gain) follow() }";
    with(model, device, |sim| {
        advance(sim, "step", 2)?;
        assert_eq!([level(sim, "F")?, level(sim, "G")?], [121.0, 242.0]);
        assert_eq!(sim.get(sim.parameter::<f64>("gain")?)?, 100.0);
        Ok(())
    })
}

fn a_nested_step_has_its_own_conditions(device: Device) -> Verdict {
    let model = "
        Kernel append() { write(G, 10.0 * G + neighbour(F, -1, 0, 0)) }
        BoundConds three { periodic(BOUNDARY_YZ) ac_const_bc(BOUNDARY_X, F, 3.0) }
        BoundConds seven { periodic(BOUNDARY_YZ) ac_const_bc(BOUNDARY_X, F, 7.0) }
        ComputeSteps wrapped(box) { append() }
        ComputeSteps inner(seven) { append() wrapped() append() }
        ComputeSteps step(three) { add(1.0) append() inner() append() }";
    with(model, device, |sim| {
        advance(sim, "step", 1)?;
        let expected = tabulate(sim.interior(), |[x, ..]| match x {
            1 => 37_173.0,
            _ => 11_111.0,
        });
        assert_eq!(read(sim, "G")?, expected);
        Ok(())
    })
}

fn a_step_can_apply_conditions(device: Device) -> Verdict {
    let model = "
        BoundConds plates { periodic(BOUNDARY_YZ) ac_bc_sym(BOUNDARY_X, F, -1) ac_bc_sym(BOUNDARY_X, G, 1) }
        ComputeSteps step(box) { add(1.0) plates() add(2.0) }";
    with(model, device, |sim| {
        advance(sim, "step", 2)?;
        let expected = tabulate(sim.interior(), |[x, ..]| match x {
            1 | 6 => 2.0,
            _ => 6.0,
        });
        assert_eq!(read(sim, "F")?, expected);
        Ok(())
    })
}

fn steps_kernels_and_walls_read_the_clock(device: Device) -> Verdict {
    let model = "
        input real dt
        timed(AcBoundary faces, Field f) { f[ac_outward(1)] = AC_step + AC_time }
        Kernel look() { write(G, neighbour(F, -1, 0, 0) + 1000.0 * AC_step + 100.0 * AC_time) }
        BoundConds walls { periodic(BOUNDARY_YZ) timed(BOUNDARY_X, F) }
        ComputeSteps step(walls) { dt = AC_time < 1.0 ? 0.5 : 0.25 * AC_step  look() }";
    with(model, device, |sim| {
        // The steps start at 0, 0.5, 1, 1.5 and 2.25.
        advance(sim, "step", 3)?;
        advance(sim, "step", 2)?;
        let expected = tabulate(sim.interior(), |[x, ..]| match x {
            1 => 4225.0 + 6.25,
            _ => 4225.0,
        });
        assert_eq!(read(sim, "G")?, expected);
        Ok(())
    })
}

fn a_shared_random_number_is_one_for_the_grid_and_new_each_time(device: Device) -> Verdict {
    let model = "
        Field H
        Kernel draw(real given) { write(F, given) write(G, rand_shared()) write(H, rand_shared()) }
        ComputeSteps step(box) { draw(rand_shared()) }";
    with(model, device, |sim| {
        let mut drawn = Vec::new();
        for _ in 0..100 {
            advance(sim, "step", 1)?;
            drawn.extend([level(sim, "F")?, level(sim, "G")?, level(sim, "H")?]);
        }
        drawn.sort_by(f64::total_cmp);
        drawn.dedup();
        assert_eq!(drawn.len(), 300);
        let is_near = |(rank, x): (usize, &f64)| (x - rank as f64 / 300.0).abs() < 0.1;
        assert!(drawn[0] > 0.0 && drawn[299] <= 1.0 && drawn.iter().enumerate().all(is_near));
        Ok(())
    })
}

fn a_neighbour_is_given_as_x_y_z(device: Device) -> Verdict {
    let model = "
        Kernel look() { write(G, neighbour(F, 1, 0, -1) + 0.5 * neighbor(F, int3(0, -1, 1))) }
        ComputeSteps step(box) { look() }";
    with(model, device, |sim| {
        sim.write(sim.field("F")?, &tabulate(sim.interior(), label))?;
        advance(sim, "step", 1)?;
        let wrapped =
            |[x, y, z]: [usize; 3]| label([(x + 5) % 6 + 1, (y + 4) % 5 + 1, (z + 3) % 4 + 1]);
        let expected = tabulate(sim.interior(), |[x, y, z]| {
            wrapped([x + 1, y, z - 1]) + 0.5 * wrapped([x, y - 1, z + 1])
        });
        assert_eq!(read(sim, "G")?, expected);
        Ok(())
    })
}

fn a_step_can_end_the_run(device: Device) -> Verdict {
    let model = r#"
        global output real most
        Kernel measure() { reduce_max(F, most) }
        ComputeSteps step(box) { add(1.0) measure() fatal_error_message(most > 2.5, "too hot") add(0.0) }"#;
    with(model, device, |sim| {
        assert_refused(advance(sim, "step", 9), &[":10:", "`step`", "too hot"]);
        assert_eq!(level(sim, "F")?, 3.0);
        Ok(())
    })
}

/// The buffers take turns and an argument changes at every step, so a graph cannot run again as it was made.
fn small_steps_are_replayed_as_graphs_on_a_gpu(device: Device) -> Verdict {
    let model = "
        global output real most
        Kernel stir(real phase) {
            write(F, 0.5 * neighbour(F, 1, 0, 0) + 0.499 * neighbour(F, 0, -1, 1) + sin(phase * globalVertexIdx.x))
            reduce_max(abs(F), most)
        }
        Kernel gather(real scale) { write(G, G + scale * neighbour(F, -1, 1, 0)) }
        BoundConds walls { periodic(BOUNDARY_YZ) ac_bc_sym(BOUNDARY_X, F, 1) }
        ComputeSteps step(walls) { stir(0.1 * AC_step) gather(1.0 / (1.0 + most)) }";
    let run = |device| -> Verdict<_> {
        let mut sim = set_up(&format!("{OPENING}{model}"), CONF, device)?.build()?;
        advance(&mut sim, "step", 400)?;
        Ok((Fields::of(&mut sim)?, sim.replays()))
    };
    let ((expected, _), (found, replays)) = (run(Device::Reference)?, run(device)?);
    assert_eq!(replays > 0, device == Device::Cuda, "{replays} replays");
    expected.require_same("replayed", Ok(found))
}

fn a_choice_that_differs_between_ranks_is_refused(device: Device) -> Verdict {
    let model = "ComputeSteps step(box) { if AC_multigpu_offset.z == 0 { add(1.0) } }";
    let builder = set_up(&format!("{OPENING}{model}"), CONF, device)?;
    on_ranks(&builder, &[4], |sim| {
        assert_refused(advance(sim, "step", 1), &["`step`", "between ranks"]);
        Ok(())
    })
}
