//! The Taylor-Green vortex and the ABC dynamo.

use super::{Check, Device, Verdict, example, require};

pub fn checks(device: Device) -> Vec<Check> {
    let mut checks = checks![
        the_flat_vortex_fades_by_viscosity,
        the_dynamo_grows_at_12_and_fades_at_22
    ];
    if device == Device::Cuda {
        checks.extend(checks![slow_turbulence_dissipates_most_near_time_9]);
    }
    checks
}

fn the_flat_vortex_fades_by_viscosity(device: Device) -> Verdict {
    const TIME: f64 = 2.0;
    let mut vortex = example!("taylor-green", device, "sound_speed = 40\ndt = 0.00125");
    let fading = (-2.0 * vortex.parameter("viscosity")? * TIME).exp();
    vortex.advance_by(TIME)?;
    require(
        "flat vortex, error of the energy",
        (vortex.output("energy")? / (0.25 * fading * fading) - 1.0).abs(),
        0.0..1e-4,
    )?;
    require(
        "flat vortex, greatest error of the velocity",
        vortex.error("U_X", |[x, y, _]| fading * x.sin() * y.cos())?,
        0.0..1e-3,
    )
}

fn slow_turbulence_dissipates_most_near_time_9(device: Device) -> Verdict {
    const INTERVAL: f64 = 0.05;
    let mut vortex = example!(
        "taylor-green",
        device,
        include_str!("../../../gallery/taylor-green/turbulent.conf")
    );
    let (mut peak, mut peak_time) = (0.0, 0.0);
    for sample in 1..=200 {
        vortex.advance_by(INTERVAL)?;
        let dissipation = vortex.output("dissipation")?;
        if dissipation > peak {
            (peak, peak_time) = (dissipation, f64::from(sample) * INTERVAL);
        }
    }
    require("turbulence, greatest dissipation", peak, 0.0124..0.0132)?;
    require(
        "turbulence, time of the greatest dissipation",
        peak_time,
        8.7..9.3,
    )
}

fn the_dynamo_grows_at_12_and_fades_at_22(device: Device) -> Verdict {
    let (n, dt, duration) = if device == Device::Cuda {
        (48, 0.0125, 800)
    } else {
        (24, 0.0625, 300)
    };
    for (reynolds, rates) in [(12, 0.007..0.009), (22, -0.007..-0.003)] {
        let mut dynamo = example!(
            "abc-dynamo",
            device,
            &format!("AC_ngrid = {{{n}, {n}, {n}}}\ndt = {dt}\nmagnetic_reynolds = {reynolds}")
        );
        // The field oscillates as it grows, so its rate is a least-squares slope over the later half.
        dynamo.advance_by(f64::from(duration / 2))?;
        let (mut covariance, mut variance) = (0.0, 0.0);
        for time in (-duration / 4..=duration / 4).map(f64::from) {
            covariance += time * 0.5 * dynamo.output("magnetic_energy")?.ln();
            variance += time * time;
            dynamo.advance_by(1.0)?;
        }
        require(
            &format!("dynamo at {reynolds} on {n}³, growth rate"),
            covariance / variance,
            rates,
        )?;
    }
    Ok(())
}
