//! Complex arithmetic and butterflies, written as IR. A *butterfly* is the Fourier transform of a few values.
//!
//! Operations on the constants 0 and 1 are left out as the IR is built. So a real input, whose imaginary parts are zero, and
//! the factors 1, -1, i and -i need no special code.

use super::roots::{least_factor, root};
use alfven_ir::{Builder, Value};

/// The real and the imaginary part.
pub type Complex = [Value; 2];

fn is(b: &Builder, value: Value, number: f64) -> bool {
    b.as_constant(value)
        .is_some_and(|constant| constant.as_f64() == number)
}

fn plus(b: &mut Builder, x: Value, y: Value) -> Value {
    match (is(b, x, 0.0), is(b, y, 0.0)) {
        (_, true) => x,
        (true, _) => y,
        _ => b.add(x, y),
    }
}

fn minus(b: &mut Builder, x: Value, y: Value) -> Value {
    match (is(b, x, 0.0), is(b, y, 0.0)) {
        (_, true) => x,
        (true, _) => b.neg(y),
        _ => b.sub(x, y),
    }
}

/// `x * factor + sum`.
fn multiply_add(b: &mut Builder, x: Value, factor: Value, sum: Value) -> Value {
    if is(b, x, 0.0) || is(b, factor, 0.0) {
        sum
    } else if is(b, factor, -1.0) {
        minus(b, sum, x)
    } else if is(b, sum, 0.0) {
        b.mul(x, factor)
    } else {
        b.fma(x, factor, sum)
    }
}

pub fn add(b: &mut Builder, x: Complex, y: Complex) -> Complex {
    [0, 1].map(|part| plus(b, x[part], y[part]))
}

fn subtract(b: &mut Builder, x: Complex, y: Complex) -> Complex {
    [0, 1].map(|part| minus(b, x[part], y[part]))
}

pub fn multiply(b: &mut Builder, [x, y]: Complex, [re, im]: Complex) -> Complex {
    let (zero, negated) = (b.number(b.ty(x), 0), b.neg(im));
    let cross = [(y, negated), (x, im)].map(|(part, factor)| multiply_add(b, part, factor, zero));
    [
        multiply_add(b, x, re, cross[0]),
        multiply_add(b, y, re, cross[1]),
    ]
}

fn constant_root(b: &mut Builder, like: Value, k: usize, n: usize) -> Complex {
    root(k as u64, n as u64).map(|part| b.number(b.ty(like), part))
}

/// The forward transform of a few values.
pub fn transform(b: &mut Builder, values: &[Complex]) -> Vec<Complex> {
    let n = values.len();
    let factor = if n > 4 && n.is_multiple_of(4) {
        4
    } else {
        least_factor(n)
    };
    match *values {
        [x, y] => return vec![add(b, x, y), subtract(b, x, y)],
        _ if factor == n => return of_odd_length(b, values),
        _ => {}
    }
    let parts = Vec::from_iter((0..factor).map(|first| {
        let part = Vec::from_iter(values[first..].iter().step_by(factor).copied());
        transform(b, &part)
    }));
    let mut results = values.to_vec();
    for k in 0..n / factor {
        let column = Vec::from_iter(parts.iter().enumerate().map(|(first, part)| {
            let twiddle = constant_root(b, values[0][0], first * k, n);
            multiply(b, part[k], twiddle)
        }));
        for (row, result) in transform(b, &column).into_iter().enumerate() {
            results[k + row * (n / factor)] = result;
        }
    }
    results
}

/// The transform as a direct sum. Inputs `j` and `n - j` share their products, and so do results `k` and `n - k`.
fn of_odd_length(b: &mut Builder, values: &[Complex]) -> Vec<Complex> {
    let (n, first) = (values.len(), values[0]);
    let pairs = Vec::from_iter((1..=n / 2).map(|j| {
        let (x, y) = (values[j], values[n - j]);
        (j, add(b, x, y), subtract(b, x, y))
    }));
    let total = pairs
        .iter()
        .fold(first, |total, &(_, sum, _)| add(b, total, sum));
    let mut results = vec![total; n];
    for k in 1..=n / 2 {
        let (mut even, mut odd) = (first, [b.number(b.ty(first[0]), 0); 2]);
        for &(j, sum, difference) in &pairs {
            let [re, im] = constant_root(b, first[0], j * k, n);
            even = [0, 1].map(|part| multiply_add(b, sum[part], re, even[part]));
            odd = [0, 1].map(|part| multiply_add(b, difference[part], im, odd[part]));
        }
        results[k] = [minus(b, even[0], odd[1]), plus(b, even[1], odd[0])];
        results[n - k] = [plus(b, even[0], odd[1]), minus(b, even[1], odd[0])];
    }
    results
}
