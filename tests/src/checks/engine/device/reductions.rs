//! Reductions that the model does not declare.

use super::on_one_and_four_ranks;
use crate::checks::engine::{assert_refused, label, tabulate};
use crate::checks::{Check, Verdict};
use alfven::ndarray::Array3;
use alfven::{Device, Quantity, Statistic};
use std::array::from_fn;

pub fn checks() -> Vec<Check> {
    checks![every_reduction_covers_the_interior]
}

fn every_reduction_covers_the_interior(device: Device) -> Verdict {
    on_one_and_four_ranks(device, |sim| {
        let fields = [
            sim.field("U")?,
            sim.field("V")?,
            sim.field("W")?,
            sim.field("R")?,
        ];
        let data: [Array3<f64>; 4] = from_fn(|nth| {
            tabulate(sim.interior(), |vertex| {
                (label(vertex) + nth as f64).sin() - 0.25
            })
        });
        for (field, data) in fields.into_iter().zip(&data) {
            sim.write_part(field, sim.padded(), &tabulate(sim.padded(), |_| 1e9))?;
            sim.write(field, data)?;
        }
        let [u, v, w, r] = &data;
        let length = (u.pow2() + v.pow2() + w.pow2()).sqrt();
        let length_of_exponentials = (u.exp().pow2() + v.exp().pow2() + w.exp().pow2()).sqrt();
        let speed = &length / (4.0 * std::f64::consts::PI * r.exp()).sqrt();
        let vector = [fields[0], fields[1], fields[2]];
        let cases = [
            (Quantity::Scalar(fields[0]), u, Some(u.exp())),
            (
                Quantity::Vector(vector),
                &length,
                Some(length_of_exponentials),
            ),
            (Quantity::AlfvenSpeed(vector, fields[3]), &speed, None),
        ];
        let rms = |values: &Array3<f64>| (values.pow2().sum() / 210.0).sqrt();
        for (quantity, values, exponentials) in cases {
            let expected = [
                (
                    Statistic::Max,
                    Some(values.iter().copied().fold(f64::MIN, f64::max)),
                ),
                (
                    Statistic::Min,
                    Some(values.iter().copied().fold(f64::MAX, f64::min)),
                ),
                (Statistic::Sum, Some(values.sum())),
                (Statistic::Rms, Some(rms(values))),
                (Statistic::RmsExp, exponentials.as_ref().map(rms)),
            ];
            for (statistic, expected) in expected {
                match (sim.reduce(statistic, quantity), expected) {
                    (found, Some(expected)) => {
                        assert!((found? / expected - 1.0).abs() < 1e-13, "{statistic:?}")
                    }
                    (found, None) => assert_refused(found, &["RmsExp"]),
                }
            }
        }
        Ok(())
    })
}
