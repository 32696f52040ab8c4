//! Conditions whose ghosts depend on when they run. The values are worked out here, apart from the judge.

use super::{Check, Verdict};
use crate::steps::{Dice, State, Subject, Tested, Way};
use alfven::Device;

const OPENING: &str = r#"
hostdefine STENCIL_ORDER (2)
#include "stdlib/operators.h"
#include "stdlib/bc.h"
"#;
const ROD: &str = "AC_ngrid = {8,1,1}\nAC_periodic_grid = {false,true,true}";

pub fn checks(device: Device) -> Vec<Check> {
    let mut checks = Vec::new();
    let mut add = |name: &str, check: fn(Tested) -> Verdict| {
        for tested in Tested::all(device) {
            checks.push(Check::new(format!("ghosts/{name}/{tested}"), move |_| {
                check(tested)
            }));
        }
    };
    add(
        "kept_edges_mirror_fresh_images",
        kept_edges_mirror_fresh_images,
    );
    add(
        "a_ghost_that_its_condition_reads_is_state",
        a_ghost_that_its_condition_reads_is_state,
    );
    add(
        "an_index_finds_no_image_that_nothing_has_asked_for",
        an_index_finds_no_image_that_nothing_has_asked_for,
    );
    add(
        "ghosts_that_a_condition_never_reaches_are_state",
        ghosts_that_a_condition_never_reaches_are_state,
    );
    add(
        "sums_at_the_ghosts_of_a_profile_see_other_ranks",
        sums_at_the_ghosts_of_a_profile_see_other_ranks,
    );
    add(
        "ghosts_follow_what_their_conditions_read",
        ghosts_follow_what_their_conditions_read,
    );
    add(
        "a_profile_sums_the_ghosts_of_previous",
        a_profile_sums_the_ghosts_of_previous,
    );
    checks
}

/// The judge's state, once each back end has reached it on each split, and from a snapshot of each step.
fn everywhere(subject: &Subject, tested: Tested, splits: &[[usize; 3]]) -> Verdict<State> {
    let mut ways = Vec::new();
    for computer in tested.computers(&Dice::new(0)) {
        let whole = Way::plain(computer);
        ways.push(whole);
        ways.extend(splits.iter().map(|&split| whole.split(split)));
        for (steps, &split) in (0..subject.steps).zip(splits.iter().cycle()) {
            ways.push(whole.restarted(steps, whole.split(split)));
            ways.push(whole.split(split).restarted(steps, whole));
        }
    }
    Ok(subject.judge(ways, false)??)
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-14;
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_close),
        "{found:?} is not {expected:?}"
    );
}

/// The mirror runs only for the sake of the wall vertex, and `ac_fixed_bc` then keeps the ghosts that it set.
fn kept_edges_mirror_fresh_images(tested: Tested) -> Verdict {
    let model = "
        Field F, D
        Kernel seed() { write(F, rand_uniform()) }
        Kernel look() { write(D, 1.0 * F) }
        Kernel go() { write(D, derxy(F)) }
        BoundConds start { periodic(BOUNDARY_X) ac_bc_sym(BOUNDARY_Y, F, -1) }
        BoundConds held { periodic(BOUNDARY_X) ac_fixed_bc(BOUNDARY_Y, F) }
        ComputeSteps init(start) { seed() look() }
        ComputeSteps step(held) { go() }";
    let conf = "AC_ngrid = {4,3,1}\nAC_periodic_grid = {true,false,true}";
    let subject = Subject::new(&format!("{OPENING}{model}"), conf, 3);
    let state = everywhere(&subject, tested, &[[2, 1, 1], [1, 2, 1], [2, 3, 1]])?;

    // Both walls are zero, so the rows from ghost to ghost are -1, 0, 1, 0 and -1 times the middle one.
    let middle = &state.get("F")[4..8];
    let slope = |x: usize| middle[(x + 1) % 4] - middle[(x + 3) % 4];
    assert!((0..4).all(|x| slope(x) != 0.0));
    let rows = [0.5, 0.0, -0.5].map(|factor| [0, 1, 2, 3].map(|x| factor * slope(x)));
    assert_close(&state.get("D"), rows.as_flattened());
    Ok(())
}

fn a_ghost_that_its_condition_reads_is_state(tested: Tested) -> Verdict {
    let model = "
        Field U
        outflow(AcBoundary faces, Field f) {
            b = get_boundary(AC_boundary_normal)
            g = b + AC_boundary_normal
            f[g.x][g.y][g.z] = f[g.x][g.y][g.z] - 0.5 * (f[g.x][g.y][g.z] - f[b.x][b.y][b.z])
        }
        Kernel seed() { write(U, rand_uniform()) }
        Kernel go() { write(U, U + 0.1 * derxx(U)) }
        BoundConds walls { outflow(BOUNDARY_X, U) }
        ComputeSteps init(walls) { seed() }
        ComputeSteps step(walls) { go() }";
    let after = |steps| Subject::new(&format!("{OPENING}{model}"), ROD, steps);
    let state = everywhere(&after(8), tested, &[[2, 1, 1], [3, 1, 1]])?;

    let mut u = [
        vec![0.0],
        after(0).outcome(&Way::JUDGE)??.get("U"),
        vec![0.0],
    ]
    .concat();
    // Each of the two buffers has ghosts of its own.
    let mut out = vec![0.0; 10];
    for _ in 0..8 {
        (u[0], u[9]) = (0.5 * (u[0] + u[1]), 0.5 * (u[9] + u[8]));
        (1..9).for_each(|x| out[x] = u[x] + 0.1 * (u[x - 1] - 2.0 * u[x] + u[x + 1]));
        std::mem::swap(&mut u, &mut out);
    }
    assert_close(&state.get("U"), &u[1..9]);
    Ok(())
}

/// `P` never changes, but the field and the output that its conditions read do, within a step.
fn ghosts_follow_what_their_conditions_read(tested: Tested) -> Verdict {
    let model = "
        Field P, H, D1, D2
        global output real level
        from_output(AcBoundary faces, Field f) { f[ac_outward(1)] = level }
        from_field(AcBoundary faces, Field f) { f[ac_outward(1)] = H[ac_outward(0)] }
        Kernel clear() { write(P, 0.0) }
        Kernel first() { write(D1, derx(P)) }
        Kernel change() { write(H, H + 10.0) reduce_max(H + 6.0, level) }
        Kernel second() { write(D2, derx(P)) }
        BoundConds walls { from_output(BOUNDARY_X_BOT, P) from_field(BOUNDARY_X_TOP, P) }
        ComputeSteps init(walls) { clear() }
        ComputeSteps step(walls) { first() change() second() }";
    let rod = |low, high| [low, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, high];
    for (steps, before, after) in [
        (1, rod(0.0, 0.0), rod(-3.0, 5.0)),
        (2, rod(-3.0, 5.0), rod(-8.0, 10.0)),
    ] {
        let subject = Subject::new(&format!("{OPENING}{model}"), ROD, steps);
        let state = everywhere(&subject, tested, &[[2, 1, 1], [3, 1, 1]])?;
        assert_close(&state.get("D1"), &before);
        assert_close(&state.get("D2"), &after);
    }
    Ok(())
}

/// A load by index is no refresh, so it finds the zeros that the ghosts start with.
fn an_index_finds_no_image_that_nothing_has_asked_for(tested: Tested) -> Verdict {
    let model = "Field F, G
        Kernel fill() { write(F, 1.0) }
        Kernel look() { write(G, F[vertexIdx + int3(1, 0, 0)]) }
        BoundConds wrap { periodic(BOUNDARY_XYZ) }
        ComputeSteps init(wrap) { fill() }
        ComputeSteps step(wrap) { look() }";
    let subject = Subject::new(&format!("{OPENING}{model}"), "AC_ngrid = {4,1,1}", 1);
    let state = everywhere(&subject, tested, &[[2, 1, 1]])?;
    assert_close(&state.get("G"), &[1.0, 1.0, 1.0, 0.0]);
    Ok(())
}

/// The profile is under a stencil, so its sums are formed at the ghosts too, and find those of the step before.
fn a_profile_sums_the_ghosts_of_previous(tested: Tested) -> Verdict {
    let model = "
        Field F, D
        Profile<X> P
        Kernel clear() { write(F, 0.0) }
        Kernel grow() { write(F, F + 1.0) reduce_sum(previous(F), P) }
        Kernel look() { write(D, derx(P)) }
        BoundConds walls { ac_bc_sym(BOUNDARY_X, F, 1) }
        ComputeSteps init(walls) { clear() }
        ComputeSteps step(walls) { grow() look() }";
    let subject = Subject::new(&format!("{OPENING}{model}"), ROD, 4);
    let state = everywhere(&subject, tested, &[[2, 1, 1]])?;
    assert_close(&state.get("P"), &[2.0; 10]);
    Ok(())
}

/// The condition of the step stores only at the low face, so the high ghost keeps what `init` gave it.
fn ghosts_that_a_condition_never_reaches_are_state(tested: Tested) -> Verdict {
    let model = "Field F, G
        Stencil east { [0][0][1] = 1.0 }
        Kernel look() { write(G, east(F)) }
        low_only(AcBoundary faces, Field f) { if globalVertexIdx.x < 4 { f[ac_outward(1)] = 0.0 } }
        BoundConds first { ac_const_bc(BOUNDARY_X, F, 7.0) }
        BoundConds later { low_only(BOUNDARY_X, F) }
        ComputeSteps init(first) { first() }
        ComputeSteps step(later) { look() }";
    let subject = Subject::new(&format!("{OPENING}{model}"), ROD, 2);
    let state = everywhere(&subject, tested, &[[2, 1, 1]])?;
    assert_close(&state.get("G")[6..], &[0.0, 7.0]);
    Ok(())
}

/// From the ghost column at the low end of x, the load reaches the next row, which another rank may own.
fn sums_at_the_ghosts_of_a_profile_see_other_ranks(tested: Tested) -> Verdict {
    let model = "auxiliary Field F
        Field G
        Profile<X> P
        Stencil west { [0][0][-1] = 1.0 }
        Kernel fill() { write(F, 1.0) }
        Kernel add() { reduce_sum(F[vertexIdx + int3(1, 1, 0)], P) }
        Kernel look() { write(G, west(P)) }
        BoundConds none { }
        ComputeSteps init(none) { fill() }
        ComputeSteps step(none) { add() look() }";
    let conf = "AC_ngrid = {3,4,1}\nAC_periodic_grid = {false,false,true}";
    let subject = Subject::new(&format!("{OPENING}{model}"), conf, 1);
    let state = everywhere(&subject, tested, &[[1, 2, 1]])?;
    assert_close(&state.get("G")[..3], &[3.0; 3]);
    Ok(())
}
