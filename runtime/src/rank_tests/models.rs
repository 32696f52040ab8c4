//! Whole models, which must give the bits of one rank.

use super::{assert_refused, every_transport, on_ranks, posing};
use crate::api::Dynamic;
use crate::{
    Builder, Communicator, Device, Distribution, ProcessGrid, Result, Simulation, Tier, Transport,
};
use alfven_frontend::{Input, Options, compile};
use alfven_ir::{ArrayId, ArrayKind, Side};
use std::path::Path;

pub(super) type Sim = Simulation<Dynamic>;

fn compiled(input: &Input) -> Builder<Dynamic> {
    let model = compile(input, &Options::default())
        .unwrap_or_else(|report| panic!("{report}"))
        .model;
    crate::__private::builder(model.into()).device(Device::Reference)
}

/// A model on a grid of this size.
pub(super) fn model(text: &str, [x, y, z]: [usize; 3]) -> Builder<Dynamic> {
    compiled(&Input::text(text)).conf_text(format!("AC_ngrid = {{{x},{y},{z}}}"))
}

/// One of the models in `tests/cases`.
pub(super) fn case(name: &str) -> Builder<Dynamic> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../tests/cases")
        .join(name);
    compiled(&Input::Path(folder.join("model.ac"))).conf_file(folder.join("run.conf"))
}

pub(super) fn start(
    builder: &Builder<Dynamic>,
    comm: &Communicator,
    choices: &Distribution,
) -> Result<Sim> {
    let mut sim = builder
        .clone()
        .communicator(comm)
        .distribution(choices.clone())
        .build()?;
    sim.run(sim.steps("init")?)?;
    Ok(sim)
}

/// The bits of every field, global output and profile after some steps, each with its name.
pub(super) fn state_after(mut sim: Sim, steps: u64) -> Result<Vec<(String, Vec<u64>)>> {
    sim.advance(sim.steps("step")?, steps)?;
    let mut state = Vec::new();
    for (name, field) in sim.fields() {
        let values = sim.read(field)?;
        assert!(
            values.iter().all(|value| value.is_finite()),
            "{name} is not finite"
        );
        state.push((name, values.iter().map(|value| value.to_bits()).collect()));
    }
    let model = sim.engine().model.clone();
    for array in ArrayId::all(&model) {
        if matches!(
            model[array].kind,
            ArrayKind::Profile(_) | ArrayKind::Output { global: true }
        ) {
            let values = sim.engine().read_array(array, Side::In)?;
            state.push((
                model[array].name.clone(),
                values.into_iter().map(|value| value.bits()).collect(),
            ));
        }
    }
    Ok(state)
}

/// Compares runs on so many ranks, each with its choices, with a plain run on one.
pub(super) fn assert_same(
    builder: &Builder<Dynamic>,
    steps: u64,
    runs: impl IntoIterator<Item = (usize, Distribution)>,
) {
    let state = |comm: &Communicator, choices: &Distribution| {
        state_after(start(builder, comm, choices)?, steps)
    };
    let expected = state(&Communicator::alone(), &Distribution::default()).unwrap();
    assert!(
        expected
            .iter()
            .any(|(_, bits)| bits.iter().any(|&other| other != bits[0])),
        "the state is uniform"
    );
    for (ranks, choices) in runs {
        on_ranks(ranks, |comm| {
            for (found, expected) in state(&comm, &choices)?.iter().zip(&expected) {
                assert!(
                    found == expected,
                    "{} differs on {ranks} ranks with {choices:?}",
                    found.0
                );
            }
            Ok(())
        });
    }
}

pub(super) fn on_grid(extent: [usize; 3]) -> (usize, Distribution) {
    (
        extent.iter().product(),
        Distribution {
            process_grid: ProcessGrid::Exactly(extent),
            ..Default::default()
        },
    )
}

/// Starts `A` and `B` from the global index.
pub(super) const FIELDS: &str = "
    Field A, B
    Kernel seed() {
        at = globalVertexIdx
        write(A, (at.x * 7 + at.y * 13 + at.z * 29) % 11 / 7.0 + at.z / (1.0 * AC_ngrid.z))
        write(B, (at.x * at.y + at.z) % 5 / 3.0)
    }
    ComputeSteps init(bounds) { seed() }
";

/// Reads faces, edges and corners out to `R`, and adds to what its output cell held.
const MIXING: &str = "
    Stencil wide {
        [0][0][-R] = 0.1, [0][0][R] = 0.2, [0][-R][0] = 0.15, [0][R][0] = 0.05,
        [-R][0][0] = 0.12, [R][0][0] = 0.07, [0][R][R] = 0.03, [0][-R][1] = 0.02,
        [-1][0][R] = 0.04, [R][-R][0] = 0.06, [-R][-R][-R] = 0.01, [1][R][-1] = 0.08
    }
    Kernel mix() {
        write(A, wide(A) + 0.25 * wide(B))
        write(B, previous(B) + 1.0 + wide(A))
    }
    ComputeSteps step(bounds) { mix() }
";

/// [`MIXING`] between walls. In a kind, `@` stands for the faces and the field; no kind is periodic.
pub(super) fn walled(reach: usize, grid: [usize; 3], kinds: [&str; 3]) -> Builder<Dynamic> {
    let call = |(kind, axis): (&str, &str)| match kind {
        "" => format!("periodic(BOUNDARY_{axis})\n"),
        kind => ["A", "B"]
            .map(|field| kind.replace('@', &format!("BOUNDARY_{axis}, {field}")) + "\n")
            .concat(),
    };
    let bounds: String = kinds.into_iter().zip(["X", "Y", "Z"]).map(call).collect();
    let text = format!(
        "hostdefine STENCIL_ORDER ({})\n#define R {reach}\n#include \"bc.h\"
        {SLANTED} {FIELDS} {MIXING} BoundConds bounds {{ {bounds} }}",
        2 * reach
    );
    let [x, y, z] = kinds.map(str::is_empty);
    model(&text, grid).conf_text(format!("AC_periodic_grid = {{{x},{y},{z}}}"))
}

/// A user's condition that depends on where it is.
const SLANTED: &str = "
    slanted(AcBoundary faces, Field f) {
        normal = get_normal(faces)
        b = get_boundary(normal)
        here = b + AC_multigpu_offset
        for k in 1:NGHOST + 1 {
            f[b.x + k * normal.x][b.y + k * normal.y][b.z + k * normal.z] =
                0.5 * f[b.x - k * normal.x][b.y - k * normal.y][b.z - k * normal.z] + 0.01 * (here.x + 3 * here.y + 5 * here.z)
        }
    }
";

pub(super) const WALLS: [&str; 6] = [
    "ac_bc_sym(@, 1)",
    "ac_bc_sym(@, -1)",
    "ac_bc_a2(@)",
    "ac_const_bc(@, 0.5)",
    "ac_flow_bc(@, 1)",
    "slanted(@)",
];

#[test]
fn kind_1_subdomains_thinner_than_the_halo_work_and_an_empty_one_is_refused() {
    for along_z in ["", WALLS[1], WALLS[2]] {
        assert_same(
            &walled(3, [5, 4, 8], ["", "", along_z]),
            3,
            [on_grid([1, 1, 4]), on_grid([1, 1, 8])],
        );
    }
    on_ranks(8, |comm| {
        assert_refused(
            start(
                &walled(3, [16, 16, 7], [""; 3]),
                &comm,
                &on_grid([1, 1, 8]).1,
            ),
            &["along z", "size 0"],
        );
        Ok(())
    });
}

#[test]
fn a19_kind_2_overlap_updates_each_cell_once() {
    for local in [3, 5, 6, 7] {
        let with_overlap = |overlap| {
            (
                4,
                Distribution {
                    overlap,
                    ..on_grid([1, 2, 2]).1
                },
            )
        };
        assert_same(
            &walled(3, [4, 2 * local, 2 * local], ["", WALLS[0], ""]),
            10,
            [Some(true), Some(false), None].map(with_overlap),
        );
    }
}

#[test]
fn kind_3_awkward_rank_counts_give_the_same() {
    let builder = walled(3, [23, 17, 29], ["", WALLS[2], ""]);
    let plain = [3, 6, 7].map(|ranks| (ranks, Distribution::default()));
    assert_same(&builder, 1, plain.into_iter().chain([(5, posing("2"))]));
    on_ranks(6, |comm| {
        assert_refused(
            start(&builder, &comm, &on_grid([2, 2, 1]).1),
            &["2x2x1", "needs 4", "has 6"],
        );
        Ok(())
    });
}

#[test]
fn kind_5_edges_and_corners_beside_walls_never_show_what_the_ghosts_held() {
    for periodic_axis in 0..3 {
        let builder = walled(
            2,
            [6, 7, 8],
            std::array::from_fn(|axis| if axis == periodic_axis { "" } else { WALLS[0] }),
        );
        let state = |comm: &Communicator, choices: &Distribution| {
            let mut sim = start(&builder, comm, choices)?;
            for (_, field) in sim.fields() {
                let interior = sim.read(field)?;
                sim.write_part(
                    field,
                    sim.padded(),
                    &ndarray::Array3::from_elem(sim.padded().shape(), f64::NAN),
                )?;
                sim.write(field, &interior)?;
            }
            state_after(sim, 1)
        };
        let expected = state(&Communicator::alone(), &Distribution::default()).unwrap();
        for (ranks, choices) in [[2, 2, 1], [1, 2, 2]].map(on_grid) {
            on_ranks(ranks, |comm| {
                state(&comm, &choices).map(|found| assert!(found == expected))
            });
        }
    }
}

#[test]
fn any_grid_halo_width_rank_count_boundary_and_tier_gives_the_same() {
    let (mut random, transports) = (fastrand::Rng::with_seed(1), every_transport());
    let cases = std::env::var("ALFVEN_RANK_CASES").map_or(30, |cases| cases.parse().unwrap());
    for case in 0..cases {
        let reach = random.usize(1..=4);
        let kinds = [(); 3].map(|()| {
            if random.bool() {
                ""
            } else {
                WALLS[random.usize(..WALLS.len())]
            }
        });
        // A mirror needs as many interior points as it has ghosts, and the wall's own.
        let grid = kinds.map(|kind| random.usize(if kind.is_empty() { 2 } else { reach + 1 }..10));
        let extents = std::iter::repeat_with(|| grid.map(|points| random.usize(1..=points)));
        let extent = { extents }
            .find(|extent| extent.iter().product::<usize>() <= 8)
            .unwrap();
        let choices = Distribution {
            process_grid: ProcessGrid::Exactly(extent),
            forced_axes: [(); 3].map(|()| random.u8(..4) == 0),
            overlap: Some(random.bool()),
            ..transports[case % transports.len()].clone()
        };
        println!("case {case}: reach {reach}, grid {grid:?}, walls {kinds:?}");
        assert_same(
            &walled(reach, grid, kinds),
            3,
            [(extent.iter().product(), choices)],
        );
    }
}

#[test]
fn kind_6_a_kernel_gets_the_ghosts_of_what_the_one_before_wrote() {
    let text = format!(
        "{FIELDS}
        Stencil diagonal {{ [0][1][1] = 1 }}
        Stencil upwind {{ [0][0][-2] = 0.5, [0][0][-1] = 0.25 }}
        Kernel first() {{ write(B, 2.0 * A + 1.0) }}
        Kernel second() {{ write(A, diagonal(B)) }}
        Kernel third() {{ write(A, upwind(A) + upwind(B)) }}
        BoundConds bounds {{ periodic(BOUNDARY_XYZ) }}
        ComputeSteps step(bounds) {{ first() second() third() }}"
    );
    assert_same(
        &model(&text, [6, 5, 4]),
        3,
        [on_grid([2, 2, 1]), on_grid([4, 1, 1])],
    );
}

#[test]
fn kind_8_indices_sizes_and_noise_are_those_of_the_whole_grid() {
    let text = format!(
        "{FIELDS}
        Kernel shake() {{ write(B, rand_uniform()) }}
        BoundConds bounds {{ periodic(BOUNDARY_XYZ) }}
        ComputeSteps step(bounds) {{ shake() }}"
    );
    let builder = model(&text, [4, 6, 6]).seed(8);
    assert_same(
        &builder,
        2,
        [2, 6].map(|ranks| (ranks, Distribution::default())),
    );
    on_ranks(6, |comm| {
        let (_, noise) =
            state_after(start(&builder, &comm, &Distribution::default())?, 1)?.swap_remove(1);
        assert_eq!(
            std::collections::BTreeSet::from_iter(noise).len(),
            4 * 6 * 6
        );
        Ok(())
    });
}

#[test]
fn every_case_gives_the_same_on_1_to_8_ranks() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/cases");
    let entries = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut names: Vec<_> = entries
        .filter(|path| path.is_dir())
        .map(|path| path.file_name().unwrap().to_string_lossy().into_owned())
        .collect();
    names.sort();
    assert!(names.len() >= 12);
    // Each case meets every rank count and every tier, and the cases together meet every pair.
    for (turn, name) in names.iter().enumerate() {
        let transports = every_transport().into_iter().cycle().skip(turn);
        let runs = (1..=8).zip(transports).map(|(ranks, choices)| {
            (
                ranks,
                Distribution {
                    forced_axes: [ranks == 1; 3],
                    ..choices
                },
            )
        });
        println!("{name}");
        let depth = if name.ends_with("2d") { 1 } else { 5 };
        let small = case(name).conf_text(format!("AC_ngrid = {{4,7,{depth}}}"));
        assert_same(&small, 2, runs);
    }
}

#[test]
fn a22_timing_the_parts_changes_no_result_and_either_half_can_be_switched_off() {
    let builder = walled(1, [4, 4, 6], [""; 3]);
    let time_parts =
        |sim: &mut Sim, steps| sim.time_parts(steps, |sim| sim.advance(sim.steps("step")?, steps));
    on_ranks(2, |comm| {
        let start = || {
            start(
                &builder,
                &comm,
                &Distribution {
                    transport: Transport::only(Tier::Staged),
                    ..Default::default()
                },
            )
        };
        let mut timed = start()?;
        let times = time_parts(&mut timed, 2)?;
        assert!(
            [times.compute, times.pack, times.transfer, times.wait]
                .iter()
                .all(|time| !time.is_zero())
        );
        assert_eq!(times.bytes_sent, 2 * 2 * 4 * 4 * 8);
        assert_eq!(state_after(timed, 0)?, state_after(start()?, 2)?);

        let mut halved = start()?;
        halved.restrict_to(Some(crate::Activity::Computation));
        assert_eq!(time_parts(&mut halved, 1)?.bytes_sent, 0);
        let mut halved = start()?;
        halved.restrict_to(Some(crate::Activity::Communication));
        assert_eq!(time_parts(&mut halved, 1)?.bytes_sent, times.bytes_sent);
        assert!(
            halved
                .read(halved.field("B")?)?
                .iter()
                .all(|&value| value == 0.0)
        );
        Ok(())
    });
}
