//! The accuracy of the elementary functions, and the quality of the random numbers.

use alfven_ir::{Builder, Function, Scalar, Type, math};
use alfven_tests::values;
use astro_float_num::{BigFloat, Consts, RoundingMode};
use fastrand::Rng;

const REALS: [Type; 2] = [Type::F32, Type::F64];

fn evaluate(function: Function, real: Type, arguments: [f64; 2]) -> f64 {
    let arguments = arguments.map(|x| Scalar::from(x).convert(real));
    math::evaluate(function, &arguments[..function.arity()]).as_f64()
}

/// The platform's `f64` function: the judge of special values, and of `f32` accuracy.
fn platform(function: Function, [x, y]: [f64; 2]) -> f64 {
    match function {
        Function::Exp => x.exp(),
        Function::Log => x.ln(),
        Function::Log10 => x.log10(),
        Function::Sin => x.sin(),
        Function::Cos => x.cos(),
        Function::Tan => x.tan(),
        Function::Asin => x.asin(),
        Function::Acos => x.acos(),
        Function::Atan => x.atan(),
        Function::Sinh => x.sinh(),
        Function::Cosh => x.cosh(),
        Function::Tanh => x.tanh(),
        Function::Round => x.round(),
        Function::Atan2 => x.atan2(y),
        Function::Pow => x.powf(y),
    }
}

/// Goes through normal numbers, since the crate misreads subnormal ones.
fn big(x: f64) -> BigFloat {
    let scale = if x.abs() < 1.0 { f64::EPSILON } else { 1.0 };
    BigFloat::from_f64(x / scale, 64).mul(&BigFloat::from_f64(scale, 64), 64, RoundingMode::ToEven)
}

/// The error of `result` in units of `ulp`, against 128-bit arithmetic.
fn precise_error(
    function: Function,
    [x, y]: [f64; 2],
    result: f64,
    ulp: f64,
    cache: &mut Consts,
) -> f64 {
    let (p, mode) = (128, RoundingMode::None);
    let exact = match function {
        Function::Exp => big(x).exp(p, mode, cache),
        Function::Log => big(x).ln(p, mode, cache),
        Function::Log10 => big(x)
            .ln(p, mode, cache)
            .div(&cache.ln_10(p, mode), p, mode),
        Function::Sin => big(x).sin(p, mode, cache),
        Function::Cos => big(x).cos(p, mode, cache),
        Function::Tan => big(x).tan(p, mode, cache),
        Function::Asin => big(x).asin(p, mode, cache),
        Function::Acos => big(x).acos(p, mode, cache),
        Function::Atan => big(x).atan(p, mode, cache),
        Function::Sinh => big(x).sinh(p, mode, cache),
        Function::Cosh => big(x).cosh(p, mode, cache),
        Function::Tanh => big(x.clamp(-50.0, 50.0)).tanh(p, mode, cache),
        Function::Round => big(x.round()),
        Function::Atan2 => {
            let half_turns = big(if y < 0.0 { x.signum() } else { 0.0 });
            let principal = big(x).div(&big(y), p, mode).atan(p, mode, cache);
            principal.add(&cache.pi(p, mode).mul(&half_turns, p, mode), p, mode)
        }
        Function::Pow => {
            let log = big(x.abs()).ln(p, mode, cache).mul(&big(y), p, mode);
            log.exp(p, mode, cache)
                .mul(&big(x.powf(y).signum()), p, mode)
        }
    };
    let error = big(result)
        .sub(&exact, p, mode)
        .div(&big(ulp), p, mode)
        .abs();
    error.to_string().parse().unwrap()
}

fn ulp(x: f64, real: Type) -> f64 {
    let x = x.abs();
    match real {
        Type::F32 => ((x as f32) - (x as f32).next_down()).into(),
        _ => x - x.next_down(),
    }
}

fn arguments(function: Function, real: Type, samples: usize) -> Vec<[f64; 2]> {
    let edges: Vec<f64> = values::edges(real)
        .into_iter()
        .map(Scalar::as_f64)
        .collect();
    let seconds = &edges[..if function.arity() == 2 {
        edges.len()
    } else {
        1
    }];
    let mut all: Vec<_> = edges
        .iter()
        .flat_map(|&x| seconds.iter().map(move |&y| [x, y]))
        .collect();
    if real == Type::F64 {
        // The f64 that is nearest to a multiple of π/2.
        all.push([6381956970095103.0 * 2f64.powi(797), 1.0]);
    }
    let mut rng = Rng::with_seed(function as u64);
    for sample in 0..samples {
        let [x, mut y] = [(); 2].map(|()| values::argument(&mut rng, real).as_f64());
        if function == Function::Pow && sample % 2 == 0 {
            // The logarithm's error matters most in results near the ends of the range.
            y = Scalar::from(y / x.abs().ln()).convert(real).as_f64();
        }
        all.push([x, y]);
    }
    all
}

/// The worst error in ulp. Precise arithmetic is slow, so it judges only the `f64` results that
/// differ from the platform's: all that differ by over one ulp, and a share of the others.
fn worst_error(function: Function, real: Type, samples: usize) -> f64 {
    let mut cache = Consts::new().unwrap();
    let mut budget = samples / 100;
    let mut worst = 0f64;
    for arguments in arguments(function, real, samples) {
        let (result, expected) = (
            evaluate(function, real, arguments),
            platform(function, arguments),
        );
        let rounded = Scalar::from(expected).convert(real).as_f64();
        let context =
            || format!("{function:?}{arguments:?} in {real} gave {result:e}, not {expected:e}");
        let is_special = |x: f64| !x.is_finite() || x == 0.0;
        if is_special(rounded) || (function == Function::Round) {
            assert_eq!(Scalar::from(result), Scalar::from(rounded), "{}", context());
            continue;
        }
        let ulp = ulp(expected, real);
        let mut error = (result - expected).abs() / ulp;
        let is_ordinary = !arguments[..function.arity()]
            .iter()
            .copied()
            .any(is_special);
        if real == Type::F64 && is_ordinary && (error > 1.0 || (error > 0.0 && budget > 0)) {
            budget = budget.saturating_sub(1);
            error = precise_error(function, arguments, result, ulp, &mut cache);
        }
        assert!(error <= 2.0, "{}: {error} ulp", context());
        worst = worst.max(error);
    }
    worst
}

/// `ALFVEN_MATH_SAMPLES` sets the number of random arguments, for a longer search.
#[test]
fn functions_are_within_two_ulp_and_have_the_special_values_of_c() {
    let samples = std::env::var("ALFVEN_MATH_SAMPLES").map_or(5000, |text| text.parse().unwrap());
    for function in Function::ALL {
        let [single, double] = REALS.map(|real| worst_error(function, real, samples));
        println!("{function:?}: {single:.2} ulp in f32, {double:.2} in f64");
    }
}

#[test]
fn exact_powers_and_their_logarithms_are_exact() {
    for real in REALS {
        let fits = |x: u64| Scalar::from(x as i64).convert(real).as_i64() == x as i64;
        for base in 2..100u64 {
            let powers =
                (0..).map_while(|n| base.checked_pow(n).filter(|&x| x < 1 << 62 && fits(x)));
            for (n, power) in powers.enumerate() {
                let (base, n, power) = (base as f64, n as f64, power as f64);
                assert_eq!(
                    evaluate(Function::Pow, real, [base, n]),
                    power,
                    "{base}^{n}"
                );
                if n == 2.0 {
                    assert_eq!(evaluate(Function::Pow, real, [power, 0.5]), base);
                }
                if base == 10.0 {
                    assert_eq!(evaluate(Function::Log10, real, [power, 0.0]), n);
                }
            }
        }
    }
}

fn random(key: i64, draw: i32, vertex: i64, real: Type) -> f64 {
    let mut b = Builder::new();
    let (key, draw, vertex) = (b.constant(key), b.constant(draw), b.constant(vertex));
    let number = math::random(&mut b, key, draw, vertex, real);
    b.as_constant(number).unwrap().as_f64()
}

#[test]
fn random_numbers_are_those_of_philox() {
    // The first two words that Philox 4×32-10 is known to give for a zero key and counter.
    let fraction = (0x6627_e8d5_e169_c58d_u64 >> 12) as f64 * f64::EPSILON;
    assert_eq!(random(0, 0, 0, Type::F64), 1.0 - fraction);
    assert!((random(0, 0, 0, Type::F32) - (1.0 - fraction)).abs() < f32::EPSILON.into());
}

#[test]
fn random_numbers_are_uniform_along_every_input() {
    let streams: [fn(i64) -> f64; 5] = [
        |n| random(n, 0, 0, Type::F64),
        |n| random(n << 32, 0, 0, Type::F64),
        |n| random(7, n as i32, 0, Type::F64),
        |n| random(7, 0, n, Type::F32),
        |n| random(7, 0, n << 32, Type::F64),
    ];
    for stream in streams {
        // Neighbouring pairs in 4 × 4 cells, which also shows correlation.
        let mut cells = [0.0; 16];
        for n in 0..800 {
            let [a, b] = [2 * n, 2 * n + 1].map(|n| (4.0 * stream(n)).ceil() as usize - 1);
            cells[4 * a + b] += 1.0;
        }
        let chi_square: f64 = cells
            .iter()
            .map(|count: &f64| (count - 50.0).powi(2) / 50.0)
            .sum();
        assert!(chi_square < 40.0, "{cells:?}");
    }
}
