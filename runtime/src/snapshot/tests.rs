//! Fields that take several pieces to write and to read. The command's tests cover all else.

use super::parts::PIECE_BYTES;
use crate::api::Dynamic;
use crate::{Device, Distribution, ProcessGrid, Result, Run, Simulation, Snapshot, run_ranks};
use alfven_frontend::{Input, Options, compile};
use alfven_ir::Precision;
use ndarray::Array3;
use std::path::Path;

/// Odd along each axis, so that no two ranks have parts of one size and no piece ends with a row.
const SHAPE: [usize; 3] = [61, 67, 71];

/// `previous` makes the out buffer a part of the state.
const MODEL: &str = "hostdefine STENCIL_ORDER (2)
    Field U
    Kernel leap() { write(U, previous(U)) }";

/// Whole numbers that differ between all vertices, and that `f32` holds too.
fn numbered(sign: f64) -> Array3<f64> {
    Array3::from_shape_fn(SHAPE, |(z, y, x)| {
        sign * (1 + x + 100 * y + 10_000 * z) as f64
    })
}

fn on_grid(
    precision: Precision,
    extent: [usize; 3],
    program: impl Fn(&mut Simulation<Dynamic>) -> Result<()> + Sync,
) -> Result<()> {
    let options = Options {
        precision,
        ..Options::default()
    };
    let model = compile(&Input::text(MODEL), &options).unwrap().model;
    let [nz, ny, nx] = SHAPE;
    let distribution = Distribution {
        process_grid: ProcessGrid::Exactly(extent),
        ..Default::default()
    };
    let builder = crate::__private::builder(model.into())
        .conf_text(format!("AC_ngrid = {{{nx},{ny},{nz}}}"))
        .device(Device::Reference)
        .distribution(distribution);
    let ranks = run_ranks(extent.iter().product(), |comm| {
        let mut sim = builder.clone().communicator(&comm).build()?;
        let part: usize = sim.subdomain().shape().iter().product();
        assert!(part * precision.bytes() > PIECE_BYTES);
        program(&mut sim)
    });
    ranks.map(drop)
}

fn save(precision: Precision, extent: [usize; 3], out: &Path) -> Result<Snapshot> {
    on_grid(precision, extent, |sim| {
        let u = sim.field("U")?;
        for sign in [-1.0, 1.0] {
            sim.swap(u)?;
            sim.write(u, &numbered(sign))?;
        }
        Run::new().step("").steps(0).out(out).execute(sim).map(drop)
    })?;
    Snapshot::open(out)
}

fn restore(precision: Precision, extent: [usize; 3], snapshot: &Snapshot) -> Result<()> {
    on_grid(precision, extent, |sim| {
        let run = Run::new().step("").steps(0).restart(snapshot.clone());
        run.execute(sim)?;
        let u = sim.field("U")?;
        for sign in [1.0, -1.0] {
            assert!(sim.read(u)? == numbered(sign), "on {extent:?} ranks");
            sim.swap(u)?;
        }
        Ok(())
    })
}

#[test]
fn a_field_of_several_pieces_comes_back_on_other_uneven_ranks() -> Result<()> {
    for (precision, writers, readers) in [
        (Precision::F64, [3, 1, 1], [1, 1, 2]),
        (Precision::F64, [1, 2, 1], [2, 1, 1]),
        (Precision::F32, [1, 1, 2], [1, 2, 1]),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let snapshot = save(precision, writers, folder.path())?;
        let everywhere = snapshot.size().map(|points| 0..points);
        assert!(snapshot.read("U", everywhere)? == numbered(1.0));
        restore(precision, readers, &snapshot)?;
    }
    Ok(())
}

#[test]
fn a_changed_bit_in_the_last_piece_is_noticed() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let snapshot = save(Precision::F64, [1; 3], folder.path())?;
    let file = snapshot.path().join("U.npy");
    let mut bytes = std::fs::read(&file).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    std::fs::write(&file, bytes).unwrap();
    let refusal = restore(Precision::F64, [1, 1, 2], &snapshot).unwrap_err();
    assert!(
        refusal.to_string().contains("U.npy is damaged"),
        "{refusal}"
    );
    Ok(())
}
