//! Scans along rays. The values are worked out here, apart from the judge.

use super::engine::{advance, read, set_up};
use super::lattice::{Lattice, in_some_ways, variations_agree};
use super::{Check, Verdict};
use crate::steps::{Dice, Subject, Tested};
use alfven::Device;
use alfven_ir::Precision;
use std::array::from_fn;

const OPENING: &str = r#"
hostdefine STENCIL_ORDER (2)
#include "stdlib/bc.h"
#include "stdlib/radiation_ray.h"
label(int shift) {
    at = globalVertexIdx - AC_nmin
    return 0.125 * ((at.x + 3 * at.y + 7 * at.z + shift) % 11)
}
"#;
const SIZE: [i32; 3] = [5, 4, 3];
/// The first cuts every axis, and the second leaves subdomains one vertex thin.
const SPLITS: [[usize; 3]; 2] = [[2, 2, 2], [4, 1, 1]];
const WALL: f64 = 2.0;

pub fn checks(device: Device) -> Vec<Check> {
    let mut checks = checks![
        transfer_is_exact_for_a_source_that_is_a_parabola,
        rays_that_cannot_be_followed_are_refused
    ];
    let everywhere = on_each_back_end![
        a_vertex_sees_new_values_upstream_and_old_ones_elsewhere,
        rays_that_cross_seams_both_ways_feed_each_other,
        the_inflow_comes_from_the_boundary_of_the_whole_grid,
        random_models_with_rays_agree,
    ];
    checks.extend(everywhere(device));
    checks
}

/// A model's text and `.conf`, where the fields are [`WALL`] beyond the axes that are not periodic.
fn subject(text: &str, fields: &[&str], periodic: [bool; 3], steps: u64) -> Subject {
    let mut bounds = String::new();
    for (axis, wraps) in ["X", "Y", "Z"].into_iter().zip(periodic) {
        let wall = |field| format!("ac_const_bc(BOUNDARY_{axis}, {field}, {WALL:?})\n");
        match wraps {
            true => bounds += &format!("periodic(BOUNDARY_{axis})\n"),
            false => bounds.extend(fields.iter().map(wall)),
        }
    }
    let fills = fields.iter().enumerate();
    let fills = String::from_iter(fills.map(|(nth, it)| format!("write({it}, label({nth}))\n")));
    let source = format!(
        "{OPENING}{text}\nKernel fill() {{ {fills} }}
        BoundConds sides {{ {bounds} }}
        ComputeSteps init(sides) {{ fill() }}"
    );
    let ([x, y, z], [a, b, c]) = (SIZE, periodic);
    let conf = format!("AC_ngrid = {{{x},{y},{z}}}\nAC_periodic_grid = {{{a},{b},{c}}}");
    Subject::new(&source, &conf, steps)
}

/// The nth field of a [`subject`] after `init`.
fn labels(nth: i32) -> Lattice {
    Lattice::new(SIZE, |[x, y, z]| {
        0.125 * f64::from((x + 3 * y + 7 * z + nth) % 11)
    })
}

fn along(vertex: [i32; 3], ray: [i32; 3], steps: i32) -> [i32; 3] {
    from_fn(|axis| vertex[axis] + steps * ray[axis])
}

/// A field as a refresh leaves it, at a vertex or a ghost.
fn refreshed(field: &Lattice, vertex: [i32; 3], periodic: [bool; 3]) -> f64 {
    match (0..3).all(|axis| periodic[axis] || (0..SIZE[axis]).contains(&vertex[axis])) {
        true => field.wrapped(vertex),
        false => WALL,
    }
}

fn a_vertex_sees_new_values_upstream_and_old_ones_elsewhere(tested: Tested) -> Verdict {
    const RAYS: [[i32; 3]; 4] = [[-1, 0, 0], [1, -1, 0], [0, 0, 1], [-1, 1, -1]];
    let text = "Field FOG, A, B
        communicated auxiliary Field C, D
        Kernel shine(Field f, int3 ray) {
            write(f, 0.5 * incoming_ray(f, ray) + 0.25 * outgoing_ray(f, ray) + 0.125 * f + incoming_ray(FOG, ray))
        }
        ComputeSteps step(sides) {
            shine(A, int3(-1, 0, 0)) shine(B, int3(1, -1, 0)) shine(C, int3(0, 0, 1)) shine(D, int3(-1, 1, -1))
        }";
    for (periodic, precision) in [
        ([false, true, false], Precision::F64),
        ([true, false, true], Precision::F32),
    ] {
        let mut subject = subject(text, &["FOG", "A", "B", "C", "D"], periodic, 2);
        subject.precision = precision;
        let state = in_some_ways(&subject, tested, &SPLITS)?;
        for ((nth, name), ray) in (1..).zip(["A", "B", "C", "D"]).zip(RAYS) {
            let (fog, mut field) = (labels(0), labels(nth));
            for _ in 0..subject.steps {
                let old = field;
                // Each vertex follows its own ray from the ghost at which that enters.
                field = Lattice::new(SIZE, |vertex| {
                    let at =
                        |field, back: i32| refreshed(field, along(vertex, ray, -back), periodic);
                    let length = (1..).find(|&back| !old.contains(along(vertex, ray, -back)));
                    let length = length.expect("the grid ends");
                    (0..length).rev().fold(at(&old, length), |incoming, back| {
                        let own = 0.25 * at(&old, back - 1) + 0.125 * at(&old, back);
                        0.5 * incoming + own + at(&fog, back + 1)
                    })
                });
            }
            field.require(&state, name, precision)?;
        }
    }
    Ok(())
}

/// The first kernel also reduces, and the second writes only some vertices and assigns by index.
fn rays_that_cross_seams_both_ways_feed_each_other(tested: Tested) -> Verdict {
    let text = "Field P, Q, R, S
        Profile<Z> LAYERS
        global output real total
        Raytrace (1, 0, -1) east
        Raytrace (-1, 1, -1) west
        Kernel mix() {
            p = 0.5 * incoming_east(P) + 0.25 * incoming_west(Q)
            write(P, p)
            write(Q, 0.5 * incoming_west(Q) - 0.25 * incoming_east(P) + Q)
            reduce_sum(p, total)
            reduce_sum(p, LAYERS)
        }
        Kernel patchy() {
            if (globalVertexIdx.x + globalVertexIdx.z) % 3 != 0 { write(R, incoming_east(R) + previous(R)) }
            S[vertexIdx] = 0.5 * incoming_west(S) + S
        }
        ComputeSteps step(sides) { mix() patchy() }";
    let periodic = [true, false, false];
    let subject = subject(text, &["P", "Q", "R", "S"], periodic, 2);
    let state = in_some_ways(&subject, tested, &SPLITS)?;

    let mut fields = [0, 1, 2, 3].map(labels);
    let mut previous_r = Lattice::new(SIZE, |_| 0.0);
    for _ in 0..subject.steps {
        let old = fields.clone();
        for vertex in old[0].vertices().collect::<Vec<_>>().into_iter().rev() {
            let incoming = |nth: usize, ray| match along(vertex, ray, -1) {
                before if old[nth].contains(before) => fields[nth][before],
                ghost => refreshed(&old[nth], ghost, periodic),
            };
            let [p, r] = [0, 2].map(|nth| incoming(nth, [1, 0, -1]));
            let [q, s] = [1, 3].map(|nth| incoming(nth, [-1, 1, -1]));
            let is_written = (vertex[0] + vertex[2] + 2) % 3 != 0;
            fields[0][vertex] = 0.5 * p + 0.25 * q;
            fields[1][vertex] += 0.5 * q - 0.25 * p;
            fields[2][vertex] = previous_r[vertex] + if is_written { r } else { 0.0 };
            fields[3][vertex] += 0.5 * s;
        }
        previous_r = old[2].clone();
    }
    for (field, name) in fields.iter().zip(["P", "Q", "R", "S"]) {
        field.require(&state, name, Precision::F64)?;
    }
    // All these numbers have few bits, so their sums are exact.
    let layer = |z| fields[0].vertices().filter(move |vertex| vertex[2] == z);
    let layers = [0, 1, 2].map(|z| layer(z).map(|vertex| fields[0][vertex]).sum::<f64>());
    assert_eq!(state.get("total"), [layers.iter().sum::<f64>()]);
    assert!(state.get("LAYERS").windows(3).any(|sums| sums == layers));
    Ok(())
}

fn the_inflow_comes_from_the_boundary_of_the_whole_grid(tested: Tested) -> Verdict {
    let text = "Field Q, TAU
        Kernel correct() { write(Q, extrinsic_ray_update(int3(1, 0, -1), Q, TAU)) }
        ComputeSteps step(sides) { correct() }";
    let periodic = [true, true, false];
    let state = in_some_ways(&subject(text, &["Q", "TAU"], periodic, 1), tested, &SPLITS)?;
    let (q, tau) = (labels(0), labels(1));
    let expected = Lattice::new(SIZE, |vertex| {
        let mut upstream = (1..).map(|back| along(vertex, [1, 0, -1], -back));
        let ghost = upstream.find(|&it| !q.contains(it)).expect("the grid ends");
        q[vertex] + refreshed(&q, ghost, periodic) * (-tau[vertex]).exp()
    });
    expected.require(&state, "Q", Precision::F64)
}

/// Each write gains what comes in along one of two rays.
fn random_models_with_rays_agree(tested: Tested) -> Verdict {
    variations_agree(tested, |subject, dice: &Dice| {
        let (axis, sense) = (dice.below(3), dice.pick(&[-1, 1]));
        let ray = || {
            from_fn(|it| {
                if it == axis {
                    sense
                } else {
                    dice.within(-1..=1)
                }
            })
        };
        let rays: [[i32; 3]; 2] = [ray(), ray()];
        let mut parts = subject.source.split("write(");
        let mut source = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (name, rest) = part.split_once(", ").expect("a write has two arguments");
            let [x, y, z] = dice.pick(&rays);
            source += &match name == "Q" || dice.one_in(3) {
                true => format!("write({part}"),
                false => {
                    format!(
                        "write({name}, 0.25 * incoming_ray({name}, int3({x}, {y}, {z})) + {rest}"
                    )
                }
            };
        }
        subject.source = source + "\n#include \"stdlib/radiation_ray.h\"\n";
    })
}

/// With S = tau^2 / 2 and Q = 1 at tau = 0, dQ/dtau = -Q - tau has the solution Q = 1 - tau.
fn transfer_is_exact_for_a_source_that_is_a_parabola(device: Device) -> Verdict {
    let model = format!(
        "{OPENING}
        Field KAPPA, S, Q, TAU, STEPS
        real opacity
        source_at(int z) {{
            tau = opacity * AC_ds.z * (AC_ngrid_max.z - z)
            return 0.5 * tau * tau
        }}
        parabola(AcBoundary faces) {{ S[vertexIdx] = source_at(vertexIdx.z) }}
        Kernel fill() {{
            write(KAPPA, opacity)
            write(S, source_at(vertexIdx.z))
            write(STEPS, get_incoming_boundary_ray_point(int3(0, 0, -1)).z - vertexIdx.z)
        }}
        Kernel transfer() {{ ac_ray_func(int3(0, 0, -1), KAPPA, S, Q, TAU) }}
        BoundConds sides {{
            parabola(BOUNDARY_Z)
            ac_const_bc(BOUNDARY_Z, KAPPA, opacity)
            ac_const_bc(BOUNDARY_Z, Q, 1.0)
            ac_const_bc(BOUNDARY_Z, TAU, 0.0)
        }}
        ComputeSteps step(sides) {{ fill() transfer() }}"
    );
    let conf = "AC_ngrid = {1,1,6}\nAC_ds = {1.0,1.0,0.5}\nAC_periodic_grid = {true,true,false}";
    let mut sim = set_up(&model, conf, device)?.build()?;
    // The layers are thin enough for the series, ordinary, and opaque.
    for opacity in [3e-4, 0.7, 2000.0] {
        sim.set(sim.parameter("opacity")?, opacity)?;
        advance(&mut sim, "step", 1)?;
        let [q, tau, steps] = ["Q", "TAU", "STEPS"].map(|name| read(&mut sim, name));
        for (z, ((q, tau), steps)) in (0..).zip(q?.iter().zip(&tau?).zip(&steps?)) {
            assert_eq!(*steps, f64::from(6 - z));
            let depth = opacity * 0.5 * steps;
            assert!((tau - depth).abs() <= 1e-14 * depth, "{tau} is not {depth}");
            let error = (q - (1.0 - depth)).abs();
            assert!(error <= 1e-13 * (1.0 + depth), "Q is {q} at {depth}");
        }
    }
    Ok(())
}

fn rays_that_cannot_be_followed_are_refused(device: Device) -> Verdict {
    let refusal = |value: &str, is_by_hand: bool| {
        let text = format!(
            "Field F  int3 aim = {{0, 2, 0}}  Raytrace (0, 0, 0) still
            Kernel shine() {{ write(F, {value}) }}
            ComputeSteps step(sides) {{ shine() }}"
        );
        let Subject { source, conf, .. } = subject(&text, &["F"], [true; 3], 1);
        let attempt = || -> Verdict {
            let mut sim = set_up(&source, &conf, device)?.build()?;
            Ok(match is_by_hand {
                true => sim.launch(sim.kernel("shine")?, (), sim.interior()),
                false => advance(&mut sim, "step", 1),
            }?)
        };
        attempt().map_or_else(|error| error.to_string(), |()| "it runs".to_owned())
    };
    for (value, is_by_hand, words) in [
        (
            "incoming_up_ray(F) + incoming_down_ray(F)",
            false,
            "the same way",
        ),
        ("incoming_up_ray(F)", true, "only a `ComputeSteps`"),
        ("incoming_still(F)", false, "must be -1, 0 or 1"),
        ("incoming_ray(F, aim)", false, "must be -1, 0 or 1"),
        ("incoming_ray(F, vertexIdx)", false, "cannot vary"),
    ] {
        let refusal = refusal(value, is_by_hand);
        assert!(refusal.contains(words), "{value}: {refusal}");
    }
    Ok(())
}
