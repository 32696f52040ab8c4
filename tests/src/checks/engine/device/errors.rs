//! What a host program can get wrong.

use super::{GRID, MODEL, put_labels};
use crate::checks::engine::{assert_refused, label, set_up, tabulate};
use crate::checks::{Check, Verdict};
use alfven::ndarray::Array3;
use alfven::{Device, Part};

pub fn checks() -> Vec<Check> {
    checks![errors_name_the_thing_and_leave_the_device_usable]
}

fn errors_name_the_thing_and_leave_the_device_usable(device: Device) -> Verdict {
    let builder = set_up(MODEL, GRID, device)?;
    let (mut sim, mut other) = (builder.clone().build()?, builder.build()?);
    let (u, scale, careless) = (
        put_labels(&mut sim, "U")?,
        sim.kernel("scale")?,
        sim.kernel("careless")?,
    );
    assert_refused(
        sim.write(u, &Array3::zeros([7, 5, 6])),
        &["`U`", "[6, 5, 7]", "[7, 5, 6]"],
    );
    assert_refused(
        sim.launch(scale, (), [2..12, 2..7, 2..8]),
        &["[12, 7, 8]", "[11, 9, 10]"],
    );
    assert_refused(
        sim.read_part(u, [0..usize::MAX, 0..1, 0..1]),
        &["does not lie in the grid"],
    );
    assert_refused(
        sim.read_part(
            u,
            Part::Run {
                start: [10, 8, 9],
                count: 2,
            },
        ),
        &["2 vertices"],
    );
    assert_refused(
        sim.copy(u, [0..2, 0..2, 0..2], u, [0..3, 0..1, 0..1]),
        &["8 vertices", "`U`"],
    );
    assert_refused(
        sim.launch(sim.kernel("gather")?, (), sim.padded()),
        &["`gather`", "beyond the ghosts"],
    );
    assert_refused(
        sim.launch(careless, (), sim.interior()),
        &["`careless`", "`missing`", "not set"],
    );
    assert_refused(sim.get(sim.parameter::<f64>("missing")?), &["`missing`"]);
    assert_refused(
        sim.set(sim.parameter("order")?, 2),
        &["`order`", "run_const"],
    );
    assert_refused(sim.set(sim.parameter("AC_ngrid")?, [8; 3]), &["`AC_ngrid`"]);
    assert_refused(sim.parameter::<i32>("gain"), &["`gain`", "f64", "i32"]);
    assert_refused(
        sim.on(other.create_stream()?).synchronize(),
        &["another simulation"],
    );
    sim.set(sim.parameter("missing")?, 3.0)?;
    sim.launch(careless, (), sim.interior())?;
    sim.swap(u)?;
    assert_eq!(sim.read(u)?, 3.0 * tabulate(sim.interior(), label));
    assert_refused(set_up(MODEL, "", device)?.build(), &["AC_ngrid"]);
    assert_refused(
        set_up(MODEL, "AC_ngrid = {4,0,4}", device)?.build(),
        &["AC_ngrid", "4 x 0 x 4"],
    );
    Ok(())
}
