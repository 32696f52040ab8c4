//! The random force has the divergence, the helicity and the waves that it claims.

use super::{PERIODIC, Run, assert_near, assert_refused};
use std::collections::BTreeMap;
use std::f64::consts::TAU;

/// Each step draws a wave, and measures its force with differences over a very short way.
fn model(shell: &str, helicity: f64) -> String {
    format!(
        "#include \"forcing.h\"\n#include \"operators.h\"
        global output real kx, ky, kz, square, twist, source, upward, kick
        slope(HelicalWave wave, real3 way) {{
            r = grid_position()
            return (helical_force(wave, r + 1e-5 * way) - helical_force(wave, r - 1e-5 * way)) / 2e-5
        }}
        Kernel measure(HelicalWave wave) {{
            f = helical_force(wave)
            m = Matrix(slope(wave, real3(1.0, 0.0, 0.0)), slope(wave, real3(0.0, 1.0, 0.0)), slope(wave, real3(0.0, 0.0, 1.0)))
            reduce_average(norm2(f), square)
            // Here the first index is the axis, which turns the curl round.
            reduce_average(-dot(f, curl(m)) / length(wave.k), twist)
            reduce_max(abs(divergence(m)), source)
            reduce_max(abs(f.z), upward)
            reduce_average(0.5 * norm2(helical_kick(wave, 3.0, 0.1)), kick)
        }}
        {PERIODIC}
        ComputeSteps step(sides) {{
            wave = draw_helical_wave({shell}, {helicity:?})
            kx = wave.k.x  ky = wave.k.y  kz = wave.k.z
            measure(wave)
        }}"
    )
}

fn conf(size: &str) -> String {
    format!(
        "AC_ngrid = {size}\nAC_len = {{{TAU}, {TAU}, {}}}",
        TAU / 2.0
    )
}

#[test]
fn the_force_has_no_divergence_a_mean_square_of_1_and_the_given_helicity() {
    for helicity in [1.0, 0.4, 0.0, -1.0] {
        let mut run = Run::new(&model("1.5, 2.5", helicity), &conf("{5, 5, 3}"), &[]);
        for _ in 0..10 {
            run.advance(1);
            assert_near("divergence", run.output("source"), 0.0, 1e-8);
            assert_near("mean square", run.output("square"), 1.0, 1e-12);
            assert_near("helicity", run.output("twist"), helicity, 1e-8);
            assert_near("energy of a kick", run.output("kick"), 0.3, 1e-12);
        }
    }
}

#[test]
fn each_wave_of_the_shell_is_as_likely_and_a_flat_force_stays_in_its_plane() {
    const DRAWS: usize = 600;
    let mut run = Run::new(&model("2.0, 2.5", 0.0), &conf("{5, 5, 1}"), &[]);
    let mut counts = BTreeMap::new();
    for _ in 0..DRAWS {
        run.advance(1);
        let k = ["kx", "ky", "kz"].map(|member| run.output(member).round() as i32);
        assert!([4, 5].contains(&(k[0] * k[0] + k[1] * k[1])) && k[2] == 0);
        assert_eq!(run.output("upward"), 0.0);
        *counts.entry(k).or_insert(0.0) += 1.0;
    }
    // Four standard deviations.
    assert_eq!(counts.len(), 12);
    for (k, count) in counts {
        assert_near(&format!("{k:?}"), count, DRAWS as f64 / 12.0, 27.0);
    }
}

#[test]
fn a_force_that_cannot_be_made_is_refused() {
    for (shell, helicity, reason) in [
        ("1.1, 1.3", 0.0, "no wave that fits the box"),
        ("0.0, 0.5", 0.0, "no wave that fits the box"),
        ("2.0, 1.0", 0.0, "k_low <= k_high"),
        ("1.0, 3.0", 0.0, "more than two cells"),
        ("1.0, 2.0", 1.5, "from -1 to 1"),
    ] {
        assert_refused(&model(shell, helicity), &conf("{6, 6, 1}"), reason);
    }
}
