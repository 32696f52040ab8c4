//! Convection and gravitational collapse.

use super::{Check, Device, Example, Verdict, example, require};

pub fn checks() -> Vec<Check> {
    checks![
        convection_sets_in_at_1708,
        rolls_carry_the_published_heat,
        a_long_ripple_grows_at_the_jeans_rate
    ]
}

/// The limit of a figure for a layer of ever more cells, from two grids and an error of second order.
fn extrapolated(
    device: Device,
    settings: &str,
    figure: impl Fn(&mut Example) -> Verdict<f64>,
) -> Verdict<f64> {
    let on = |cells: u32| -> Verdict<f64> {
        let grid = format!("AC_ngrid = {{{}, 1, {}}}", 2 * cells, cells + 1);
        figure(&mut example!(
            "convection",
            device,
            &format!("{grid}\n{settings}")
        ))
    };
    Ok((4.0 * on(24)? - on(12)?) / 3.0)
}

fn convection_sets_in_at_1708(device: Device) -> Verdict {
    let rate = |rayleigh: f64| {
        let settings = format!("rayleigh = {rayleigh}\ndt = 0.01\nripple = 1e-3");
        extrapolated(device, &settings, |layer| {
            layer.advance_by(0.2)?;
            let before = layer.output("energy")?;
            layer.advance_by(0.1)?;
            Ok((layer.output("energy")? / before).ln())
        })
    };
    let (below, above) = (rate(1690.0)?, rate(1730.0)?);
    let onset = 1690.0 + 40.0 * below / (below - above);
    require(
        "convection, Rayleigh number of the onset",
        onset,
        1705.0..1711.0,
    )
}

/// Clever and Busse (1974) give 2.116.
fn rolls_carry_the_published_heat(device: Device) -> Verdict {
    let nusselt = extrapolated(
        device,
        "rayleigh = 5000\ndt = 0.004\nripple = 0.4",
        |layer| {
            layer.advance_by(0.36)?;
            layer.output("nusselt")
        },
    )?;
    require("convection at 5000, Nusselt number", nusselt, 2.105..2.127)
}

fn a_long_ripple_grows_at_the_jeans_rate(device: Device) -> Verdict {
    const TIME: f64 = 2.0;
    let settings = "AC_ngrid = {16, 16, 1}\ndt = 0.1\nripple = 1e-5\nviscosity = 0";
    let mut gas = example!("jeans-collapse", device, settings);
    let exact = (gas.parameter("gravity")? - gas.parameter("sound_speed")?.powi(2)).sqrt();
    let before = gas.output("contrast")?;
    gas.advance_by(TIME)?;
    let rate = (gas.output("contrast")? / before).ln() / TIME;
    require(
        "Jeans, error of the growth rate",
        (rate / exact - 1.0).abs(),
        0.0..1e-4,
    )
}
