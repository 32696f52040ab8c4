//! Small models, and the comparison of their runs with those of one rank.

use super::on_ranks;
use crate::api::Dynamic;
use crate::{Builder, Communicator, Device, Distribution, ProcessGrid, Result, Simulation};
use alfven_frontend::{Input, Options, compile};
use alfven_ir::{ArrayId, ArrayKind, Side};
use std::path::{Path, PathBuf};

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

pub(super) fn cases_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/cases")
}

/// One of the models in `tests/cases`.
pub(super) fn case(name: &str) -> Builder<Dynamic> {
    let folder = cases_folder().join(name);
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
            let values = sim.engine().arrays().read(array, Side::In)?;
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
