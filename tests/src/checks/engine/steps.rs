//! The rules of a `ComputeSteps`: what is swapped, what is refreshed, and what is refused.

use super::{Check, Verdict, advance, assert_refused, label, on_ranks, read, set_up, tabulate};
use alfven::Device;
use alfven::ndarray::{Array3, Axis};

pub fn checks() -> Vec<Check> {
    checks![
        only_what_a_call_wrote_is_swapped,
        a_field_has_a_second_buffer_only_if_it_needs_one,
        an_auxiliary_field_is_updated_in_place,
        many_steps_leave_what_single_steps_would,
        ghosts_that_taps_bypassed_can_still_be_seen,
        a_profile_under_a_stencil_has_ghosts,
        a_stencil_finds_zero_beyond_the_ghosts_of_a_profile,
        a_stencil_on_a_written_profile_crosses_ranks,
        previous_of_a_profile_is_from_before_the_kernel,
        a_decision_that_differs_between_ranks_is_safe,
        random_numbers_follow_seed_call_and_vertex,
        grids_may_be_flat_or_narrower_than_their_ghosts,
        a_mirror_deeper_than_the_grid_is_refused,
        only_an_unset_parameter_that_is_read_is_refused,
        a_step_that_cannot_run_changes_nothing,
    ]
}

fn model(body: &str) -> String {
    format!(
        r#"hostdefine STENCIL_ORDER (4)
        #include "$AC_HOME/acc-runtime/stdlib/bc.h"
        Stencil east {{ [0][0][2] = 1.0 }}
        Stencil up {{ [1][0][0] = 1.0 }}
        BoundConds wrap {{ periodic(BOUNDARY_XYZ) }}
        {body}"#
    )
}

const GRID: &str = "AC_ngrid = {5,4,6}\n";

/// The array moved so that each element holds the one `by` further along an axis, wrapping around.
fn rolled(array: &Array3<f64>, axis: usize, by: usize) -> Array3<f64> {
    let length = array.len_of(Axis(axis));
    array.select(
        Axis(axis),
        &(0..length)
            .map(|index| (index + by) % length)
            .collect::<Vec<_>>(),
    )
}

fn only_what_a_call_wrote_is_swapped(device: Device) -> Verdict {
    let source = model(
        "Field A, SEEN
        input bool on
        Kernel add(bool wanted) { if wanted { write(A, A + 1.0) } }
        Kernel look() { write(SEEN, 10.0 * A + previous(A)) }
        Kernel patch() { if globalVertexIdx.x == 2 { write(A, 7.0) } }
        ComputeSteps step(wrap) { add(true) add(on) look() }
        ComputeSteps partly(wrap) { patch() }",
    );
    on_ranks(&set_up(&source, GRID, device)?, &[1, 2], |sim| {
        for (on, seen) in [(false, 10.0), (true, 32.0), (false, 43.0)] {
            sim.set(sim.parameter("on")?, on)?;
            advance(sim, "step", 1)?;
            assert_eq!(read(sim, "SEEN")?, tabulate(sim.interior(), |_| seen));
        }
        advance(sim, "partly", 1)?;
        assert_eq!(
            read(sim, "A")?,
            tabulate(sim.interior(), |[x, _, _]| if x == 2 { 7.0 } else { 3.0 })
        );
        Ok(())
    })
}

fn a_field_has_a_second_buffer_only_if_it_needs_one(device: Device) -> Verdict {
    let source = model(
        "Field MOVING, FIXED, MASK, CLOCK
        Kernel lay() { write(MOVING, 1.0) write(FIXED, 1.0) if globalVertexIdx.x == 2 { write(MASK, 1.0) } }
        Kernel double_up() { write(FIXED, 2.0 * FIXED) }
        Kernel move() { write(MOVING, east(MOVING) * up(FIXED) + MASK) write(CLOCK, CLOCK + 1.0) }
        ComputeSteps init(wrap) { lay() double_up() }
        ComputeSteps step(wrap) { move() }",
    );
    let mut sim = set_up(&source, GRID, device)?.build()?;
    advance(&mut sim, "init", 1)?;
    let buffer = sim.memory_in_use() / 3;
    advance(&mut sim, "step", 2)?;
    assert_eq!(sim.memory_in_use(), 5 * buffer);
    assert_eq!(read(&mut sim, "CLOCK")?, tabulate(sim.interior(), |_| 2.0));
    assert_eq!(
        read(&mut sim, "MOVING")?,
        tabulate(sim.interior(), |[x, _, _]| [5.0, 4.0, 4.0, 6.0, 4.0][x - 2])
    );
    Ok(())
}

fn an_auxiliary_field_is_updated_in_place(device: Device) -> Verdict {
    let source = model(
        "communicated auxiliary Field Q
        Kernel slide() { write(Q, east(Q)) }
        Kernel lift_some() { if globalVertexIdx.y == 2 { write(Q, up(Q) + previous(Q)) } }
        Kernel negate() { write(Q, -previous(Q)) }
        ComputeSteps step(wrap) { slide() lift_some() negate() }",
    );
    on_ranks(&set_up(&source, GRID, device)?, &[1, 4], |sim| {
        let mut expected = tabulate(sim.interior(), label);
        sim.write(sim.field("Q")?, &expected)?;
        advance(sim, "step", 2)?;
        for _ in 0..2 {
            expected = rolled(&expected, 2, 2);
            let above = rolled(&expected, 0, 1);
            expected
                .index_axis_mut(Axis(1), 0)
                .scaled_add(1.0, &above.index_axis(Axis(1), 0));
            expected = -expected;
        }
        assert_eq!(read(sim, "Q")?, expected);
        Ok(())
    })
}

fn many_steps_leave_what_single_steps_would(device: Device) -> Verdict {
    let source = model(
        "Field A, TALLY
        Kernel mix() { write(A, 0.5 * east(A) + 0.25 * up(A)) }
        Kernel tally(int iteration) { write(TALLY, TALLY + iteration) }
        ComputeSteps step(wrap) { mix() }
        ComputeSteps count(wrap) { tally(AC_ITERATION_NUMBER) }",
    );
    let mut sim = set_up(&source, "AC_ngrid = {40,20,12}", device)?.build()?;
    let (a, mut expected) = (sim.field("A")?, tabulate(sim.interior(), label));
    for count in [1, 2, 3, 4, 30] {
        sim.write(a, &expected)?;
        advance(&mut sim, "step", count)?;
        let mut before = expected.clone();
        for _ in 0..count {
            before = expected;
            expected = 0.5 * rolled(&before, 2, 2) + 0.25 * rolled(&before, 0, 1);
        }
        assert!(sim.read(a)? == expected, "{count} steps");
        sim.swap(a)?;
        assert!(sim.read(a)? == before, "the out buffer after {count} steps");
    }
    advance(&mut sim, "count", 5)?;
    assert_eq!(read(&mut sim, "TALLY")?[[0, 0, 0]], 10.0);
    Ok(())
}

fn ghosts_that_taps_bypassed_can_still_be_seen(device: Device) -> Verdict {
    let source = model(
        "Field A, B, INDEXED
        Kernel slide() { write(B, east(A) + east(INDEXED)) }
        Kernel peek() { write(B, INDEXED[vertexIdx.x + 1][vertexIdx.y][vertexIdx.z]) }
        Kernel slide_a() { write(B, east(A)) }
        ComputeSteps by_index(wrap) { slide() peek() }
        ComputeSteps step(wrap) { slide_a() }",
    );
    on_ranks(&set_up(&source, GRID, device)?, &[1, 4], |sim| {
        let (a, labels) = (sim.field("A")?, tabulate(sim.interior(), label));
        sim.write(sim.field("INDEXED")?, &labels)?;
        advance(sim, "by_index", 1)?;
        assert_eq!(read(sim, "B")?, rolled(&labels, 2, 1));
        sim.write(a, &labels)?;
        advance(sim, "step", 1)?;
        assert_eq!(
            sim.read_part(a, [7..9, 2..6, 2..8])?,
            tabulate([2..4, 2..6, 2..8].into(), label)
        );
        sim.write(a, &-&labels)?;
        advance(sim, "step", 1)?;
        sim.launch(sim.kernel("slide_a")?, (), sim.interior())?;
        sim.swap(sim.field("B")?)?;
        assert_eq!(read(sim, "B")?, -rolled(&labels, 2, 2));
        Ok(())
    })
}

fn a_profile_under_a_stencil_has_ghosts(device: Device) -> Verdict {
    let source = model(
        "Field A, B
        Profile<Z> SUMS
        Kernel add_up() { reduce_sum(value(A), SUMS) }
        Kernel spread() { write(B, up(SUMS)) }
        BoundConds lid { periodic(BOUNDARY_XY) ac_const_bc(BOUNDARY_Z, A, -1.0) }
        ComputeSteps step(lid) { add_up() spread() }",
    );
    let conf = format!("{GRID}AC_periodic_grid = {{True,True,False}}");
    on_ranks(&set_up(&source, &conf, device)?, &[1, 4], |sim| {
        sim.write(
            sim.field("A")?,
            &tabulate(sim.interior(), |[_, _, z]| z as f64),
        )?;
        advance(sim, "step", 2)?;
        let sums = [-1.0, -1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, -1.0, -1.0].map(|value| 20.0 * value);
        assert_eq!(
            sim.read_array(sim.array::<f64>("SUMS")?)?.as_slice(),
            Some(&sums[..])
        );
        assert_eq!(
            read(sim, "B")?,
            tabulate(sim.interior(), |[_, _, z]| sums[z + 1])
        );
        Ok(())
    })
}

fn a_stencil_finds_zero_beyond_the_ghosts_of_a_profile(device: Device) -> Verdict {
    let source = model(
        "Field B
        Profile<XY> FIRST, SECOND
        Stencil west { [0][0][-2] = 1.0 }
        Kernel count() { reduce_sum(1.0, FIRST) }
        Kernel shift() { reduce_sum(east(FIRST) + 10.0 * west(FIRST), SECOND) }
        Kernel spread() { write(B, east(SECOND) + 100.0 * west(SECOND)) }
        ComputeSteps step(wrap) { count() shift() spread() }",
    );
    on_ranks(&set_up(&source, GRID, device)?, &[1, 4], |sim| {
        advance(sim, "step", 1)?;
        let second = |x: usize| 36.0 * (f64::from(x < 7) + 10.0 * f64::from(x >= 2));
        let expected = tabulate(sim.interior(), |[x, ..]| {
            second(x + 2) + 100.0 * second(x - 2)
        });
        assert_eq!(read(sim, "B")?, expected);
        Ok(())
    })
}

fn a_stencil_on_a_written_profile_crosses_ranks(device: Device) -> Verdict {
    let source = model(
        "Field B
        Profile<ZX> P
        Kernel mark() { write(P, globalVertexIdx.x + 10.0 * globalVertexIdx.z) }
        Kernel spread() { write(B, east(P) + 100.0 * up(P)) }
        ComputeSteps step(wrap) { mark() spread() }",
    );
    on_ranks(&set_up(&source, GRID, device)?, &[1, 4, 6], |sim| {
        advance(sim, "step", 1)?;
        // No kernel writes the entries beyond the grid.
        let entry = |x: usize, z: usize| f64::from(x < 7 && z < 8) * (x + 10 * z) as f64;
        let expected = tabulate(sim.interior(), |[x, _, z]| {
            entry(x + 2, z) + 100.0 * entry(x, z + 1)
        });
        assert_eq!(read(sim, "B")?, expected);
        Ok(())
    })
}

fn previous_of_a_profile_is_from_before_the_kernel(device: Device) -> Verdict {
    let source = model(
        "Field A
        Profile<Z> P
        Kernel grow() { write(P, value(P) + previous(P)) write(A, previous(P)) }
        ComputeSteps step(wrap) { grow() }",
    );
    on_ranks(&set_up(&source, GRID, device)?, &[1, 4], |sim| {
        let profile = sim.array("P")?;
        sim.write_array(profile, &[1.0; 10])?;
        advance(sim, "step", 6)?;
        assert_eq!(
            sim.read_array(profile)?.as_slice().map(|all| &all[2..8]),
            Some(&[13.0; 6][..])
        );
        assert_eq!(read(sim, "A")?, tabulate(sim.interior(), |_| 5.0));
        Ok(())
    })
}

fn a_decision_that_differs_between_ranks_is_safe(device: Device) -> Verdict {
    let source = model(
        "Field A, B
        Kernel bottom() { if AC_multigpu_offset.z == 0 { write(B, up(A)) } }
        ComputeSteps step(wrap) { bottom() }",
    );
    on_ranks(&set_up(&source, GRID, device)?, &[2], |sim| {
        sim.write(sim.field("A")?, &tabulate(sim.interior(), label))?;
        advance(sim, "step", 3)?;
        assert_eq!(
            read(sim, "B")?,
            tabulate(sim.interior(), |[x, y, z]| if z < 5 {
                label([x, y, z + 1])
            } else {
                0.0
            })
        );
        Ok(())
    })
}

fn random_numbers_follow_seed_call_and_vertex(device: Device) -> Verdict {
    let source = model(
        "Field A\nKernel shake() { write(A, rand_uniform()) }\nComputeSteps step(wrap) { shake() }",
    );
    let draw = |seed, calls| -> Verdict<_> {
        let mut sim = set_up(&source, GRID, Device::Reference)?
            .seed(seed)
            .build()?;
        advance(&mut sim, "step", calls)?;
        Ok(read(&mut sim, "A")?)
    };
    let expected = draw(5, 2)?;
    let mut all: Vec<u64> = [&expected, &draw(5, 1)?, &draw(6, 1)?]
        .into_iter()
        .flatten()
        .map(|value| value.to_bits())
        .collect();
    all.sort();
    all.dedup();
    assert_eq!(all.len(), 3 * expected.len());
    on_ranks(&set_up(&source, GRID, device)?.seed(5), &[1, 3], |sim| {
        advance(sim, "step", 1)?;
        advance(sim, "step", 1)?;
        assert_eq!(read(sim, "A")?, expected);
        Ok(())
    })
}

fn grids_may_be_flat_or_narrower_than_their_ghosts(device: Device) -> Verdict {
    let source = r"Field A
        Stencil far { [0][0][3] = 1.0, [0][-3][0] = 2.0, [3][0][-3] = 4.0 }
        Kernel mix() { write(A, far(A)) }
        BoundConds wrap { periodic(BOUNDARY_XYZ) }
        ComputeSteps step(wrap) { mix() }";
    for [nx, ny, nz] in [[1, 1, 1], [9, 1, 1], [1, 5, 2], [2, 2, 2]] {
        let mut sim = set_up(source, &format!("AC_ngrid = {{{nx},{ny},{nz}}}"), device)?.build()?;
        let mut expected = tabulate(sim.interior(), label);
        sim.write(sim.field("A")?, &expected)?;
        advance(&mut sim, "step", 3)?;
        for _ in 0..3 {
            let diagonal = rolled(&rolled(&expected, 0, 3), 2, 3 * nx - 3);
            expected =
                rolled(&expected, 2, 3) + 2.0 * rolled(&expected, 1, 3 * ny - 3) + 4.0 * diagonal;
        }
        assert_eq!(read(&mut sim, "A")?, expected);
    }
    Ok(())
}

fn a_mirror_deeper_than_the_grid_is_refused(device: Device) -> Verdict {
    let source = model(
        "Field A
        Stencil down { [-2][0][0] = 1.0 }
        Kernel sink() { write(A, down(A)) }
        Kernel slide() { write(A, east(A)) }
        Kernel lift() { write(A, up(A)) }
        BoundConds mirror { periodic(BOUNDARY_XY) ac_bc_sym(BOUNDARY_Z, A) }
        BoundConds bath { periodic(BOUNDARY_XY) ac_const_bc(BOUNDARY_Z, A, 7.0) }
        ComputeSteps sinking(mirror) { sink() }
        ComputeSteps lifting(mirror) { lift() }
        ComputeSteps sliding(mirror) { slide() }
        ComputeSteps bathing(bath) { sink() }",
    );
    let with_planes = |planes: usize| {
        let conf = format!("AC_ngrid = {{5,4,{planes}}}\nAC_periodic_grid = {{1,1,0}}");
        set_up(&source, &conf, device)
    };
    on_ranks(&with_planes(2)?, &[1, 2], |sim| {
        let labels = tabulate(sim.interior(), label);
        sim.write(sim.field("A")?, &labels)?;
        for (steps, face) in [("sinking", "Z_BOT"), ("lifting", "Z_TOP")] {
            assert_refused(
                advance(sim, steps, 1),
                &["`A`", face, "3 vertices", "only 2"],
            );
        }
        assert_refused(sim.apply(sim.bounds("mirror")?), &["`A`", "only 2"]);
        // Ghosts that nothing reads do no harm, and neither does a condition that reads nothing.
        advance(sim, "sliding", 1)?;
        assert_eq!(read(sim, "A")?, rolled(&labels, 2, 2));
        advance(sim, "bathing", 1)?;
        assert_eq!(read(sim, "A")?, tabulate(sim.interior(), |_| 7.0));
        Ok(())
    })?;
    on_ranks(&with_planes(3)?, &[1, 2], |sim| {
        sim.write(sim.field("A")?, &tabulate(sim.interior(), label))?;
        advance(sim, "sinking", 1)?;
        let mirrored = |[x, y, z]: [usize; 3]| label([x, y, 6 - z]);
        assert_eq!(read(sim, "A")?, tabulate(sim.interior(), mirrored));
        Ok(())
    })
}

fn only_an_unset_parameter_that_is_read_is_refused(device: Device) -> Verdict {
    let source = model(
        "Field A
        bool forced = false
        real amplitude, threshold, unused
        real half_amplitude = 0.5 * amplitude
        real hen = egg + 1.0
        real egg = hen + 1.0
        Kernel push(real ignored) { write(A, forced ? (threshold > 0.0 ? A + half_amplitude : value(A)) : A + 1.0) }
        Kernel hatch() { write(A, hen) }
        ComputeSteps step(wrap) { push(unused) }
        ComputeSteps cyclic(wrap) { hatch() }",
    );
    let mut sim = set_up(&source, GRID, device)?.build()?;
    advance(&mut sim, "step", 1)?;
    sim.set(sim.parameter("forced")?, true)?;
    assert_refused(advance(&mut sim, "step", 1), &["`push`", "`threshold`"]);
    sim.set(sim.parameter("threshold")?, 1.0)?;
    assert_refused(advance(&mut sim, "step", 1), &["`push`", "`amplitude`"]);
    sim.set(sim.parameter("amplitude")?, 8.0)?;
    advance(&mut sim, "step", 1)?;
    assert_eq!(read(&mut sim, "A")?[[0, 0, 0]], 5.0);
    assert_refused(
        advance(&mut sim, "cyclic", 1),
        &["`hen` needs `egg` needs `hen`"],
    );
    sim.set(sim.parameter("egg")?, 1.0)?;
    advance(&mut sim, "cyclic", 1)?;
    assert_eq!(read(&mut sim, "A")?[[0, 0, 0]], 2.0);
    Ok(())
}

fn a_step_that_cannot_run_changes_nothing(device: Device) -> Verdict {
    let source = model(
        r#"Field A, B
        auxiliary Field LONELY
        int order = 9
        real bath
        copy_from(AcBoundary faces, Field to, Field from) { to[vertexIdx] = from[vertexIdx] }
        Kernel bump() { write(A, A + 1.0) }
        Kernel lift() { write(B, up(A)) }
        Kernel lean() { write(B, east(LONELY)) }
        Kernel picky() { fatal_error_message(order > 4, "the order is too high") }
        BoundConds open { periodic(BOUNDARY_XY) }
        BoundConds walled { ac_bc_sym(BOUNDARY_Z, A) }
        BoundConds knot { copy_from(BOUNDARY_Z, A, B) copy_from(BOUNDARY_Z, B, A) }
        BoundConds vague { ac_const_bc(BOUNDARY_Z, A, bath) }
        ComputeSteps unheated(vague) { bump() lift() }
        ComputeSteps ungoverned(open) { bump() lift() }
        ComputeSteps disagreeing(walled) { bump() lift() }
        ComputeSteps knotted(knot) { bump() lift() }
        ComputeSteps uncommunicated(wrap) { bump() lean() }
        ComputeSteps failing(wrap) { bump() picky() }"#,
    );
    let mut sim = set_up(&source, GRID, device)?.build()?;
    assert_refused(
        advance(&mut sim, "ungoverned", 1),
        &["`lift`", "`A`", "BOUNDARY_Z_TOP", "`open`"],
    );
    assert_refused(
        advance(&mut sim, "disagreeing", 1),
        &["`walled`", "AC_periodic_grid.z"],
    );
    assert_refused(advance(&mut sim, "knotted", 1), &["`knot`", "order"]);
    assert_refused(
        advance(&mut sim, "uncommunicated", 1),
        &["`lean`", "`LONELY`", "communicated"],
    );
    assert_refused(
        advance(&mut sim, "failing", 1),
        &["`picky`", "the order is too high"],
    );
    let mut walled = set_up(
        &source,
        &format!("{GRID}AC_periodic_grid = {{1,1,0}}"),
        device,
    )?
    .build()?;
    assert_refused(advance(&mut walled, "unheated", 1), &["`bath`", "not set"]);
    assert_eq!(read(&mut walled, "A")?.sum(), 0.0);
    sim.set(sim.parameter("order")?, 2)?;
    advance(&mut sim, "failing", 1)?;
    assert_eq!(read(&mut sim, "A")?, tabulate(sim.interior(), |_| 1.0));
    Ok(())
}
