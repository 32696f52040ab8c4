//! The Taylor-Green vortex, the ABC dynamo and forced turbulence.

use super::{Check, Device, Verdict, example, require};

pub fn checks(device: Device) -> Vec<Check> {
    let mut checks = checks![
        the_flat_vortex_fades_by_viscosity,
        the_dynamo_grows_at_12_and_fades_at_22,
        viscosity_takes_out_what_a_random_force_puts_in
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

/// In a slow flow each forced wave is a random walk that viscosity pulls back. It holds the energy
/// power / (2 viscosity k²), and is parallel to its curl, so its helicity is 2 k times that.
fn viscosity_takes_out_what_a_random_force_puts_in(device: Device) -> Verdict {
    const SAMPLES: u32 = 150;
    const POWER: f64 = 1e-4;
    const VISCOSITY: f64 = 0.02;
    let k = 3f64.sqrt();
    let mut flow = example!(
        "forced-turbulence",
        device,
        &format!(
            "AC_ngrid = {{6, 6, 6}}; power = {POWER}; viscosity = {VISCOSITY}; k_low = 1.7; k_high = 1.8; sound_speed = 0.5"
        )
    );
    let step = flow.0.steps("step")?;
    flow.0.advance(step, 100)?;
    let mut means = [0.0; 3];
    for _ in 0..SAMPLES {
        flow.0.advance(step, 10)?;
        for (mean, name) in means.iter_mut().zip(["dissipation", "energy", "helicity"]) {
            *mean += flow.output(name)? / f64::from(SAMPLES);
        }
    }
    let [dissipation, energy, helicity] = means;
    // The means of so short a run scatter by several per cent.
    require(
        "forced flow, dissipation over power",
        dissipation / POWER,
        0.8..1.2,
    )?;
    require(
        "forced flow, energy over that of the theory",
        energy / (POWER / (2.0 * VISCOSITY * k * k)),
        0.8..1.2,
    )?;
    require(
        "forced flow, relative helicity",
        helicity / (2.0 * k * energy),
        0.95..1.0,
    )
}
