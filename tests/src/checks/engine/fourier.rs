//! Fourier transforms, judged by the sums that define them.

use super::{
    Check, Sim, Verdict, advance, assert_refused, on_ranks, read, set_up, set_up_in, tabulate,
};
use crate::simulated::Simulated;
use alfven::__private::Dynamic;
use alfven::ndarray::{Array3, Axis};
use alfven::{Builder, Device, Region, Run};
use alfven_codegen::ptx::Preference;
use alfven_ir::Precision;
use std::f64::consts::TAU;

pub fn checks() -> Vec<Check> {
    checks![
        transforms_of_any_size_match_their_definition,
        planes_are_transformed_each_by_itself,
        single_precision_is_as_accurate_as_it_can_be,
        the_bits_are_the_same_on_any_back_end_and_ranks,
        a_field_may_hold_its_own_modes_and_gets_fresh_ghosts,
        complex_fields_hold_complex_numbers,
        the_library_solves_and_diffuses_modes,
        potential_conditions_continue_each_mode_beyond_the_wall,
        a_spectrum_sums_the_modes_of_each_shell_with_the_same_bits_everywhere,
        misuse_is_refused,
    ]
}

const MODEL: &str = "
Field F, RE, IM, A, B, BACK
BoundConds sides { periodic(BOUNDARY_XYZ) }
Kernel fill() { write(F, rand_uniform() - 0.4)  write(A, rand_uniform() - 0.5)  write(B, rand_uniform() - 0.5) }
ComputeSteps both(sides) { fill()  fft_forward(RE, IM, F)  fft_backward(BACK, A, B) }
ComputeSteps planes(sides) { fill()  fft_forward_xy(RE, IM, F)  fft_backward_xy(BACK, A, B) }
ComputeSteps of_zeros(sides) { fft_forward(RE, IM, F)  fft_backward(BACK, A, B) }";

fn grid([x, y, z]: [usize; 3]) -> String {
    format!("AC_ngrid = {{{x}, {y}, {z}}}\nAC_len = {{2.0, 3.0, 5.0}}")
}

/// The sums of `(re + i im) exp(sign 2 pi i j k / n)` along the first `axes` of x, y and z.
fn by_definition(mut parts: [Array3<f64>; 2], sign: f64, axes: usize) -> [Array3<f64>; 2] {
    for axis in [2, 1, 0].map(Axis).into_iter().take(axes) {
        let [re, im] = &mut parts;
        let n = re.len_of(axis);
        let turns = Vec::from_iter((0..n).map(|k| (sign * TAU * k as f64 / n as f64).sin_cos()));
        for (mut re, mut im) in re.lanes_mut(axis).into_iter().zip(im.lanes_mut(axis)) {
            let line = Vec::from_iter(re.iter().copied().zip(im.iter().copied()));
            for k in 0..n {
                (re[k], im[k]) = line
                    .iter()
                    .enumerate()
                    .fold((0.0, 0.0), |sum, (j, (a, b))| {
                        let (sin, cos) = turns[j * k % n];
                        (sum.0 + a * cos - b * sin, sum.1 + a * sin + b * cos)
                    });
            }
        }
    }
    parts
}

#[track_caller]
fn assert_near(found: &Array3<f64>, expected: &Array3<f64>, tolerance: f64) {
    let errors = found.iter().zip(expected).map(|(a, b)| (a - b).abs());
    let worst = errors.fold(0.0, |worst: f64, error| {
        if error > worst || error.is_nan() {
            error
        } else {
            worst
        }
    });
    assert!(worst <= tolerance, "off by {worst:e} on {:?}", found.dim());
}

fn require_definition(
    builder: Builder<Dynamic>,
    (steps, axes): (&str, usize),
    epsilon: f64,
) -> Verdict {
    let mut sim = builder.build()?;
    advance(&mut sim, steps, 1)?;
    let [f, re, im, a, b, back] =
        ["F", "RE", "IM", "A", "B", "BACK"].map(|name| read(&mut sim, name).unwrap());
    let points = f.shape().iter().rev().take(axes).product::<usize>() as f64;
    let zeros = Array3::zeros(f.dim());
    for (found, sums) in [re, im].iter().zip(by_definition([f, zeros], -1.0, axes)) {
        assert_near(
            &(found * points),
            &sums,
            8.0 * epsilon * points.max(8.0 * points.sqrt()),
        );
    }
    assert_near(
        &back,
        &by_definition([a, b], 1.0, axes)[0],
        32.0 * epsilon * points.sqrt(),
    );
    Ok(())
}

fn transforms_of_any_size_match_their_definition(device: Device) -> Verdict {
    // One to three passes, odd and even, the largest prime butterfly, convolutions, and axes that are missing.
    for size in [
        [1, 1, 1],
        [2, 1, 1],
        [16, 9, 5],
        [35, 2, 32],
        [31, 37, 1],
        [1, 12, 7],
        [1, 1, 74],
        [625, 1, 1],
        [211, 3, 1],
    ] {
        require_definition(
            set_up(MODEL, &grid(size), device)?,
            ("both", 3),
            f64::EPSILON,
        )?;
    }
    Ok(())
}

fn planes_are_transformed_each_by_itself(device: Device) -> Verdict {
    for size in [[6, 5, 4], [1, 1, 3]] {
        require_definition(
            set_up(MODEL, &grid(size), device)?,
            ("planes", 2),
            f64::EPSILON,
        )?;
    }
    Ok(())
}

fn single_precision_is_as_accurate_as_it_can_be(device: Device) -> Verdict {
    let builder = set_up_in(Precision::F32, MODEL, &grid([40, 41, 3]), device)?;
    require_definition(builder, ("both", 3), f32::EPSILON.into())
}

fn simulated(builder: Builder<Dynamic>) -> Builder<Dynamic> {
    builder.custom_backend(|| Box::new(Simulated::new(90, Preference::Tuned, 0)))
}

/// The results of some steps in turn. Zeros come first, since their signs show any change of the arithmetic.
fn bits_after(sim: &mut Sim, steps: &str) -> Verdict<Vec<Array3<u64>>> {
    let mut bits = Vec::new();
    for steps in ["of_zeros", steps] {
        advance(sim, steps, 1)?;
        for field in ["RE", "IM", "BACK"] {
            bits.push(read(sim, field)?.mapv(f64::to_bits));
        }
    }
    Ok(bits)
}

fn the_bits_are_the_same_on_any_back_end_and_ranks(device: Device) -> Verdict {
    // Slabs, pencils, planes, and lines that are too few for the ranks.
    for (size, steps, counts) in [
        ([10, 7, 6], "both", &[1, 2, 8][..]),
        ([6, 5, 4], "planes", &[6]),
        ([37, 1, 1], "both", &[1, 5]),
        ([2, 50, 1], "both", &[3]),
    ] {
        let builder = set_up(MODEL, &grid(size), device)?;
        let expected = bits_after(
            &mut builder.clone().device(Device::Reference).build()?,
            steps,
        )?;
        let agrees = |sim: &mut Sim| {
            assert!(bits_after(sim, steps)? == expected, "{size:?}");
            Ok(())
        };
        on_ranks(&builder, counts, agrees)?;
        if counts[0] == 1 {
            agrees(&mut simulated(builder).build()?)?;
        }
    }
    Ok(())
}

fn a_field_may_hold_its_own_modes_and_gets_fresh_ghosts(device: Device) -> Verdict {
    let model = "Field F, G, IM, SEEN
        BoundConds sides { periodic(BOUNDARY_XYZ) }
        Kernel fill() { const real r = rand_uniform()  write(F, r)  write(G, r) }
        Kernel look() { write(SEEN, neighbour(F, 1, 1, 0) - 2.0 * neighbour(G, 1, 1, 0)) }
        Kernel twice() { write(F, 2.0 * F)  write(IM, 2.0 * IM) }
        ComputeSteps step(sides) { fill()  fft_forward(F, IM, F)  twice()  look()  fft_backward(F, F, IM)  look() }";
    for size in [[6, 5, 1], [8, 1, 1]] {
        on_ranks(&set_up(model, &grid(size), device)?, &[1, 2], |sim| {
            advance(sim, "step", 3)?;
            let seen = read(sim, "SEEN")?;
            assert_near(&seen, &Array3::zeros(seen.dim()), 1e-14);
            Ok(())
        })?;
    }
    Ok(())
}

fn complex_fields_hold_complex_numbers(device: Device) -> Verdict {
    let model = "ComplexField Z, W[2]
        Field COUNT, PART
        BoundConds sides { periodic(BOUNDARY_XYZ) }
        conjugate(complex z) { return complex(z.x, -z.y) }
        Kernel fill() { write(Z, complex(1.0, 2.0))  write(W[0], 3.0)  write(COUNT, NUM_FIELDS + 10 * int(PART)) }
        Kernel square(ComplexField to) { write(to, value(Z) * Z + W[0]) }
        Kernel index() { Z[vertexIdx.x][vertexIdx.y][vertexIdx.z] = W[1][vertexIdx.x][vertexIdx.y][vertexIdx.z] * complex(0.0, 1.0) }
        Kernel pass() { write(PART, conjugate(W[1]).y + value(W[0]).y) }
        ComputeSteps step(sides) { fill()  square(W[1])  index()  pass() }";
    let mut sim = set_up(model, &grid([2, 1, 1]), device)?.build()?;
    advance(&mut sim, "step", 1)?;
    let found = ["W_1_RE", "W_1_IM", "Z_RE", "Z_IM", "PART", "COUNT"]
        .map(|name| read(&mut sim, name).unwrap()[[0, 0, 1]]);
    assert_eq!(found, [0.0, 4.0, -4.0, 0.0, -4.0, 12.0]);
    Ok(())
}

fn the_library_solves_and_diffuses_modes(device: Device) -> Verdict {
    let model = "Field F, PHI, LATER, K
        ComplexField MODES, SOLVED
        BoundConds sides { periodic(BOUNDARY_XYZ) }
        Kernel solve() { poisson_fft_solve(SOLVED, MODES)  write(K, get_wavevector_x()) }
        Kernel diffuse() { split_diffusion_update(MODES, MODES, 0.5, 0.02) }
        ComputeSteps step(sides) {
            fft_forward(MODES, F)
            solve()  fft_backward(PHI, SOLVED)
            diffuse()  fft_backward(LATER, MODES)
        }";
    let region = Region {
        start: [0; 3],
        end: [4, 6, 5],
    };
    let wave = tabulate(region, |[x, y, z]| {
        (TAU * (x as f64 / 4.0 - y as f64 / 3.0 + z as f64 / 5.0)).sin()
    });
    let k2 = TAU * TAU * (1.0 / 4.0 + 4.0 / 9.0 + 1.0 / 25.0);
    on_ranks(&set_up(model, &grid([4, 6, 5]), device)?, &[1, 2], |sim| {
        sim.write(sim.field("F")?, &(&wave + 3.0))?;
        advance(sim, "step", 1)?;
        assert_near(&read(sim, "PHI")?, &(&wave / -k2), 1e-15);
        assert_near(
            &read(sim, "LATER")?,
            &(&wave * (-0.01 * k2).exp() + 3.0),
            1e-14,
        );
        let wavenumbers = tabulate(region, |[x, ..]| TAU / 2.0 * [0.0, 1.0, 2.0, -1.0][x]);
        assert_near(&read(sim, "K")?, &wavenumbers, 0.0);
        Ok(())
    })
}

fn potential_conditions_continue_each_mode_beyond_the_wall(device: Device) -> Verdict {
    let model = "#include \"bc.h\"
        Field F, RE, IM, A, B, ABOVE, BELOW
        BoundConds sides {
            periodic(BOUNDARY_XY)
            ac_potential_pot_bc(BOUNDARY_Z_TOP, RE, IM)
            ac_potential_pwd_bc(BOUNDARY_Z_BOT, RE, IM)
        }
        Kernel shift(int sign) {
            write(A, sign > 0 ? neighbour(RE, 0, 0, 2) : neighbour(RE, 0, 0, -2))
            write(B, sign > 0 ? neighbour(IM, 0, 0, 2) : neighbour(IM, 0, 0, -2))
        }
        ComputeSteps step(sides) {
            fft_forward_xy(RE, IM, F)
            shift(1)  fft_backward_xy(ABOVE, A, B)
            shift(-1)  fft_backward_xy(BELOW, A, B)
        }";
    let conf = grid([4, 6, 6]) + "\nAC_periodic_grid = {true, true, false}";
    let (region, k) = (
        Region {
            start: [0; 3],
            end: [4, 6, 6],
        },
        TAU * 0.5_f64.hypot(1.0 / 3.0),
    );
    // It decays towards both walls, as far as each condition looks.
    let harmonic = |shift: f64| {
        tabulate(region, |[x, y, z]| {
            let height = (z as f64 + shift - 2.5).abs();
            (TAU * (x as f64 / 4.0 - y as f64 / 6.0) + 0.3).cos() * (-k * height).exp()
        })
    };
    on_ranks(&set_up(model, &conf, device)?, &[1, 2], |sim| {
        sim.write(sim.field("F")?, &harmonic(0.0))?;
        advance(sim, "step", 1)?;
        assert_near(&read(sim, "ABOVE")?, &harmonic(2.0), 1e-15);
        assert_near(&read(sim, "BELOW")?, &harmonic(-2.0), 1e-15);
        Ok(())
    })
}

/// The bytes of the one sample of `U` that a run of no steps takes, once `both` has run.
fn spectrum(builder: &Builder<Dynamic>, ranks: usize) -> Verdict<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let run = Run::new().init("both").step("of_zeros").steps(0);
    let run = run.out(folder.path()).spectrum("U");
    on_ranks(builder, &[ranks], |sim| Ok(run.execute(sim).map(drop)?))?;
    super::samples::data(&folder.path().join("spectra/U.npy"))
}

fn a_spectrum_sums_the_modes_of_each_shell_with_the_same_bits_everywhere(
    device: Device,
) -> Verdict {
    let model = format!("{MODEL}\nconst Field3 U = {{F, A, B}}");
    // The longest side is that of the last axis with several vertices.
    for (size, longest) in [([6, 7, 4], 5.0), ([5, 8, 1], 3.0), ([50, 1, 1], 2.0)] {
        let builder = set_up(&model, &grid(size), device)?;
        let (mut sim, mut expected) = (builder.clone().build()?, Vec::new());
        advance(&mut sim, "both", 1)?;
        for member in ["F", "A", "B"] {
            let field = read(&mut sim, member)?;
            let (points, zeros) = (field.len() as f64, Array3::zeros(field.dim()));
            let [re, im] = by_definition([field / points, zeros], -1.0, 3);
            for ((z, y, x), energy) in (0.5 * (&re * &re + &im * &im)).indexed_iter() {
                let along = [(x, size[0], 2.0), (y, size[1], 3.0), (z, size[2], 5.0)];
                let [x, y, z] = along.map(|(j, n, side)| j.min(n - j) as f64 * (longest / side));
                let shell = (x * x + y * y + z * z).sqrt().round_ties_even() as usize;
                expected.resize(expected.len().max(shell + 1), 0.0);
                expected[shell] += energy;
            }
        }
        let found = spectrum(&builder, 1)?;
        assert_eq!(found.len(), 8 * expected.len());
        for (&found, expected) in found.as_chunks().0.iter().zip(expected) {
            assert!(
                (f64::from_le_bytes(found) - expected).abs() < 1e-16,
                "{size:?}"
            );
        }
        assert_eq!(spectrum(&builder, 3)?, found);
        assert_eq!(
            spectrum(&builder.clone().device(Device::Reference), 1)?,
            found
        );
        assert_eq!(spectrum(&simulated(builder), 1)?, found);
    }
    Ok(())
}

fn misuse_is_refused(device: Device) -> Verdict {
    let attempt = |text: &str| {
        let model = format!("Field F, G\nBoundConds sides {{ periodic(BOUNDARY_XYZ) }}\n{text}");
        set_up(&model, &grid([4, 1, 1]), device)
    };
    let mut sim = attempt("ComputeSteps step(sides) { fft_forward(G, G, F) }")?.build()?;
    assert_refused(advance(&mut sim, "step", 1), &[":3", "`G`", "two fields"]);
    let in_kernel = attempt("Kernel k() { fft_forward(F, G, F) }").err();
    assert!(in_kernel.is_some_and(|error| error.to_string().contains("only a `ComputeSteps`")));
    Ok(())
}
