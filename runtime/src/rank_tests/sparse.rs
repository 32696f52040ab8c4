//! The sparse scatter-add and its gather.

use super::{assert_refused, every_transport, on_ranks, posing};
use crate::{Communicator, Distribution, Result, SparseOptions, SparsePlan, Wire};
use alfven_ir::{Reduction, Type, accumulator};

const BATCH: usize = 3;

/// A rank's items, with repeats, and a batch of values for each. Rank 1 adds nothing.
fn contributions(rank: usize, decades: i32) -> (Vec<u64>, Vec<f64>) {
    let mut random = fastrand::Rng::with_seed(rank as u64);
    let items: Vec<u64> = (0..if rank == 1 { 0 } else { 40 })
        .map(|_| random.u64(..30) << 40)
        .collect();
    let values = (0..items.len() * BATCH)
        .map(|_| (random.f64() - 0.5) * 10f64.powi(random.i32(-decades..=decades)));
    let values = values.collect();
    (items, values)
}

/// The exact totals of the items that a plan owns.
fn totals(plan: &SparsePlan, ranks: usize, decades: i32) -> Vec<f64> {
    let all: Vec<_> = (0..ranks)
        .map(|rank| contributions(rank, decades))
        .collect();
    let total = |item: u64, lane: usize| {
        let mut sum = vec![0; accumulator::words(Reduction::Sum, Type::F64)];
        let batches = all
            .iter()
            .flat_map(|(items, values)| items.iter().zip(values.chunks(BATCH)));
        batches
            .filter(|(other, _)| **other == item)
            .for_each(|(_, batch)| accumulator::add_float(&mut sum, batch[lane]));
        accumulator::total(Reduction::Sum, Type::F64, &sum).as_f64()
    };
    plan.owned()
        .iter()
        .flat_map(|&item| (0..BATCH).map(move |lane| total(item, lane)))
        .collect()
}

fn plan(
    comm: &Communicator,
    items: &[u64],
    distribution: Distribution,
    wire: Wire,
) -> Result<SparsePlan> {
    let owner = |item: u64| (item >> 40) as usize % comm.size();
    SparsePlan::new(
        comm,
        items,
        owner,
        &SparseOptions {
            batch: BATCH,
            wire,
            distribution: Some(distribution),
        },
    )
}

#[test]
fn totals_are_exact_on_any_ranks_and_tiers() {
    for (ranks, distribution) in [1, 7, 3, 4, 2].into_iter().zip(every_transport()) {
        on_ranks(ranks, |comm| {
            let (items, values) = contributions(comm.rank(), 100);
            let mut plan = plan(&comm, &items, distribution.clone(), Wire::Exact)?;
            assert!(!plan.owned().is_empty());
            assert_eq!(plan.scatter_add(&values)?, totals(&plan, ranks, 100));
            Ok(())
        });
    }
}

#[test]
fn the_gather_is_the_transpose_of_the_scatter_add() {
    on_ranks(6, |comm| {
        let (items, values) = contributions(comm.rank(), 0);
        let x: Vec<f64> = values
            .iter()
            .map(|value| (value * 1000.0).round())
            .collect();
        let mut plan = plan(
            &comm,
            &items,
            posing("0.0,1.0,0.1,1.0,0.0,2.0"),
            Wire::Exact,
        )?;
        let label = |items: &[u64]| {
            Vec::from_iter(
                items
                    .iter()
                    .flat_map(|item| [1, 2, 3].map(|lane| ((item >> 40) * lane) as f64)),
            )
        };
        let y = label(plan.owned());
        let (forward, backward) = (plan.scatter_add(&x)?, plan.gather(&y)?);
        assert_eq!(backward, label(&items));
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum();
        let mut products = [dot(&forward, &y), dot(&x, &backward)];
        comm.sum(&mut products)?;
        assert!(products[0] == products[1] && products[0] != 0.0);
        Ok(())
    });
}

#[test]
fn a_narrow_wire_rounds_to_its_precision_at_any_scale() {
    on_ranks(4, |comm| {
        let (items, values) = contributions(comm.rank(), 0);
        for (wire, scale, least, most) in [
            (Wire::F64, 1.0, 0.0, 1e-14),
            (Wire::F32, 1.0, 1e-10, 1e-6),
            (Wire::F16, 1e30, 1e-6, 1e-2),
            (Wire::F16, 1e-30, 1e-6, 1e-2),
        ] {
            let mut plan = plan(&comm, &items, posing("2"), wire)?;
            let found =
                plan.scatter_add(&values.iter().map(|value| value * scale).collect::<Vec<_>>())?;
            let errors = found
                .iter()
                .zip(totals(&plan, 4, 0))
                .map(|(found, exact)| (found / scale - exact).abs());
            let mut worst = [errors.max_by(f64::total_cmp).unwrap()];
            comm.max(&mut worst)?;
            assert!(
                (least..most).contains(&worst[0]),
                "{wire:?} is off by {worst:?}"
            );
        }
        Ok(())
    });
}

#[test]
fn one_value_leaves_each_rank_socket_and_node() {
    on_ranks(8, |comm| {
        let options = SparseOptions {
            distribution: Some(posing("2x2")),
            ..Default::default()
        };
        let mut plan = SparsePlan::new(&comm, &[0], |_| 5, &options)?;
        assert_eq!(plan.traffic().entries, [4, 2, 1]);
        assert!(
            plan.traffic()
                .warm_up
                .as_flattened()
                .iter()
                .all(|time| !time.is_zero())
        );
        let total = plan.scatter_add(&[comm.rank() as f64 + 1.0])?;
        assert_eq!(plan.gather(&total)?, [36.0]);
        let total = plan.scatter_add(&[if comm.rank() == 3 { f64::NAN } else { 1.0 }])?;
        assert!(plan.gather(&total)?[0].is_nan());
        Ok(())
    });
}

#[test]
fn one_ranks_mistake_is_refused_on_all() {
    on_ranks(2, |comm| {
        let options = SparseOptions::default();
        assert_refused(
            SparsePlan::new(
                &comm,
                &[comm.rank() as u64],
                |item| 2 * item as usize,
                &options,
            ),
            &["rank 2"],
        );
        let mut plan = SparsePlan::new(&comm, &[0], |_| 0, &options)?;
        assert_refused(
            plan.scatter_add(&vec![1.0; 1 + comm.rank()]),
            &["1 values, not 2"],
        );
        Ok(())
    });
}
