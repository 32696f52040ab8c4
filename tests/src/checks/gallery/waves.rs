//! The Alfvén wave and the seismic shot.

use super::{Check, Device, Verdict, example, require};
use std::f64::consts::PI;

pub fn checks() -> Vec<Check> {
    checks![
        the_alfven_wave_converges_at_orders_six_and_three,
        the_shot_arrives_on_time_and_in_strength
    ]
}

fn the_alfven_wave_converges_at_orders_six_and_three(device: Device) -> Verdict {
    // The wave runs along the diagonal of the cube.
    let error = |n: u32, dt: f64, time: f64| -> Verdict<f64> {
        let mut wave = example!(
            "alfven-wave",
            device,
            &format!("AC_ngrid = {{{n}, {n}, {n}}}\nmode = {{1, 1, 1}}\ndt = {dt}")
        );
        let amplitude = wave.parameter("amplitude")?;
        wave.advance_by(time)?;
        let root = 3f64.sqrt();
        wave.error("B_Z", |[x, y, z]| {
            1.0 / root + amplitude * (2f64 / 3.0).sqrt() * (x + y + z - root * time).sin()
        })
    };
    require(
        "Alfvén wave, order in space",
        (error(16, 1e-3, 0.05)? / error(32, 1e-3, 0.05)?).log2(),
        5.9..6.1,
    )?;
    require(
        "Alfvén wave, order in time",
        (error(32, 0.06, 1.2)? / error(32, 0.03, 1.2)?).log2(),
        2.9..3.1,
    )
}

/// The direct wave is the wavelet, delayed by r / c and divided by 4π c² r.
fn the_shot_arrives_on_time_and_in_strength(device: Device) -> Verdict {
    let mut rock = example!("seismic-shot", device, "");
    let (speed, delay, dt) = (
        rock.parameter("upper_speed")?,
        1.5 / rock.parameter("frequency")?,
        rock.parameter("dt")?,
    );
    let (time, step, trace) = (
        rock.0.parameter::<f64>("time")?,
        rock.0.steps("step")?,
        rock.0.array::<f64>("trace")?,
    );
    let mut records = Vec::new();
    for number in 0..270 {
        rock.0.set(time, f64::from(number) * dt)?;
        rock.0.run(step)?;
        records.push(rock.0.read_array(trace)?);
    }
    for (receiver, distance) in [100.0, 200.0, 300.0].into_iter().enumerate() {
        let samples: Vec<f64> = records.iter().map(|record| record[receiver]).collect();
        let peak = (1..samples.len() - 1)
            .max_by(|&a, &b| samples[a].total_cmp(&samples[b]))
            .ok_or("nothing was recorded")?;
        let [before, at, after] = [peak - 1, peak, peak + 1].map(|sample| samples[sample]);
        let between = 0.5 * (before - after) / (before - 2.0 * at + after);
        let lateness = (peak as f64 + between + 1.0) * dt - (delay + distance / speed);
        require(
            &format!("shot at {distance} m, seconds late"),
            lateness,
            -2e-4..2e-4,
        )?;
        require(
            &format!("shot at {distance} m, share of the amplitude"),
            at * 4.0 * PI * speed * speed * distance,
            0.995..1.005,
        )?;
    }
    Ok(())
}
