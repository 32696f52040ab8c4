//! Heat, Burgers, Gray-Scott and Poisson.

use super::{Check, Device, Verdict, example, require};
use std::f64::consts::{PI, TAU};

pub fn checks() -> Vec<Check> {
    checks![
        heat_follows_its_series,
        burgers_follows_cole_and_hopf,
        gray_scott_grows_at_the_turing_rate,
        one_solve_finds_the_potential
    ]
}

fn heat_follows_its_series(device: Device) -> Verdict {
    const TIME: f64 = 0.05;
    let bar = |x: f64, length: f64| -> f64 {
        let term = |n: f64| {
            32.0 / (n * PI).powi(3)
                * (n * PI * x / length).sin()
                * (-(n * PI / length).powi(2) * TIME).exp()
        };
        (1..99).step_by(2).map(f64::from).map(term).sum()
    };
    let mut plate = example!("heat-walls", device, "");
    plate.advance_by(TIME)?;
    require(
        "heat, greatest error",
        plate.error("T", |[x, y, _]| bar(x, 2.0) * bar(y, 1.0))?,
        0.0..1e-7,
    )
}

fn burgers_follows_cole_and_hopf(device: Device) -> Verdict {
    const TIME: f64 = 2.0;
    let mut line = example!("burgers", device, "");
    let viscosity = line.parameter("viscosity")?;
    // The mean speed of the paths that end at x, each weighted by its action.
    let exact = |[x, _, _]: [f64; 3]| {
        let speeds = (-400..=400).map(|step| f64::from(step) * 0.01);
        let weight = |speed: f64| {
            (-(0.5 * speed * speed * TIME - (x - speed * TIME).cos()) / (2.0 * viscosity)).exp()
        };
        speeds
            .clone()
            .map(|speed| speed * weight(speed))
            .sum::<f64>()
            / speeds.map(weight).sum::<f64>()
    };
    line.advance_by(TIME)?;
    require(
        "Burgers, greatest error",
        line.error("U", exact)?,
        0.0..1e-6,
    )
}

/// A faint ripple on the uniform steady state grows as the linearised equations say.
fn gray_scott_grows_at_the_turing_rate(device: Device) -> Verdict {
    const TIME: f64 = 200.0;
    const FAINT: f64 = 1e-9;
    let mut dish = example!(
        "gray-scott",
        device,
        "AC_ngrid = {32, 4, 1}\nAC_len = {32, 4, 1}\ndecay = 0.0595"
    );
    let (feed, spread_u, spread_v) = (
        dish.parameter("feed")?,
        dish.parameter("spread_u")?,
        dish.parameter("spread_v")?,
    );
    let loss = feed + dish.parameter("decay")?;
    let v = (feed + (feed * feed - 4.0 * feed * loss * loss).sqrt()) / (2.0 * loss);
    let q = 2.0 * TAU / 32.0;
    let [[uu, uv], [vu, vv]] = [
        [-v * v - feed - spread_u * q * q, -2.0 * loss],
        [v * v, loss - spread_v * q * q],
    ];
    let rate = 0.5 * (uu + vv) + (0.25 * (uu - vv).powi(2) + uv * vu).sqrt();
    for (name, steady, ripple) in [("U", loss / v, FAINT * uv / (rate - uu)), ("V", v, FAINT)] {
        let start = dish.sample(|[x, _, _]| steady + ripple * (q * x).cos())?;
        dish.0.write(dish.0.field(name)?, &start)?;
    }
    dish.advance_by(TIME)?;
    let grown = FAINT * (rate * TIME).exp();
    require("Gray-Scott, growth of the ripple", grown / FAINT, 2.0..1e4)?;
    require(
        "Gray-Scott, relative error",
        dish.error("V", |[x, _, _]| v + grown * (q * x).cos())? / grown,
        0.0..1e-4,
    )
}

fn one_solve_finds_the_potential(device: Device) -> Verdict {
    let mut grounded = example!("poisson", device, "");
    let (width, half) = (
        grounded.parameter("width")?,
        0.5 * grounded.parameter("separation")?,
    );
    let gaussian =
        |x: f64, y: f64| (-((x - 0.5).powi(2) + (y - 0.5).powi(2)) / (width * width)).exp();
    // The second look shows that it stays there.
    for steps in [1, 3] {
        grounded.0.advance(grounded.0.steps("step")?, steps)?;
        let error = grounded.error("POTENTIAL", |[x, y, _]| {
            gaussian(x - half, y) - gaussian(x + half, y)
        })?;
        require("Poisson, greatest error", error, 0.0..1e-5)?;
    }
    Ok(())
}
