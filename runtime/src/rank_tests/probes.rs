//! Point probes, point sources and projections.

use super::simulations::{Sim, WALLS, on_grid, start, walled};
use super::{assert_refused, on_ranks, posing};
use crate::{Communicator, Distribution, Result, Wire};
use ndarray::{Array3, Axis, array};

/// Where four subdomains of 2x2x1 meet, across the periodic edge, on a vertex, and anywhere.
const POSITIONS: [[f64; 3]; 5] = [
    [3.5, 2.5, 1.25],
    [7.75, 5.5, 0.0],
    [4.0, 3.0, 3.0],
    [0.3, 4.9, 2.2],
    [3.1, 2.7, 1.9],
];

fn simulation(comm: &Communicator, choices: &Distribution) -> Result<Sim> {
    start(&walled(1, [8, 6, 4], ["", "", WALLS[0]]), comm, choices)
}

#[test]
fn a_unit_source_on_a_seam_deposits_exactly_one_and_an_outside_point_is_refused() {
    on_ranks(4, |comm| {
        let mut sim = simulation(&comm, &on_grid([2, 2, 1]).1)?;
        let field = sim.field("A")?;
        for (position, first_corner, weight) in [
            (POSITIONS[0], [1, 2, 3], 0.1875),
            (POSITIONS[1], [0, 0, 0], 0.375),
        ] {
            sim.write(field, &Array3::zeros([4, 6, 8]))?;
            let mut source = sim.probes(&[field], &[position], Wire::Exact)?;
            sim.deposit(&mut source, &array![[1.0]])?;
            let deposited = sim.read(field)?;
            assert_eq!((deposited.sum(), deposited[first_corner]), (1.0, weight));
            assert_refused(
                sim.deposit(&mut source, &array![[1.0, 2.0]]),
                &["[1, 1]", "[1, 2]"],
            );
        }
        for outside in [
            [8.0, 0.0, 0.0],
            [0.0, -0.1, 0.0],
            [0.0, 0.0, 3.5],
            [f64::NAN, 0.0, 0.0],
        ] {
            assert_refused(
                sim.probes(&[field], &[POSITIONS[0], outside], Wire::Exact),
                &["point 1", "outside"],
            );
        }
        assert_refused(
            sim.probes(&[field], &POSITIONS[comm.rank()..], Wire::Exact),
            &["ranks disagree"],
        );
        let mut nowhere = sim.probes(&[field], &[], Wire::Exact)?;
        assert_eq!(sim.sample(&mut nowhere)?.shape(), [0, 1]);
        Ok(())
    });
}

#[test]
fn a_probe_reads_a_linear_field_exactly() {
    on_ranks(6, |comm| {
        let mut sim = simulation(&comm, &Distribution::default())?;
        let field = sim.field("B")?;
        sim.write(
            field,
            &Array3::from_shape_fn([4, 6, 8], |(z, y, x)| (x + 10 * y + 100 * z) as f64),
        )?;
        let mut probes = sim.probes(&[field], &[POSITIONS[0], POSITIONS[2]], Wire::Exact)?;
        assert_eq!(sim.sample(&mut probes)?, array![[153.5], [334.0]]);
        Ok(())
    });
}

#[test]
fn sources_probes_and_images_have_the_bits_of_one_rank() {
    let observe = |comm: &Communicator, choices: &Distribution| -> Result<_> {
        let mut sim = simulation(comm, choices)?;
        let fields = [sim.field("A")?, sim.field("B")?];
        let mut probes = sim.probes(&fields, &POSITIONS, Wire::Exact)?;
        let mut projection = sim.projection(&fields, [0.4, -1.0, 0.7], Wire::Exact)?;
        for _ in 0..2 {
            let samples = sim.sample(&mut probes)?;
            sim.deposit(&mut probes, &samples)?;
            sim.run(sim.steps("step")?)?;
        }
        Ok((sim.sample(&mut probes)?, sim.project(&mut projection)?))
    };
    let expected = observe(&Communicator::alone(), &Distribution::default()).unwrap();
    for (ranks, choices) in [on_grid([2, 2, 1]), on_grid([7, 1, 1]), (8, posing("2x2"))] {
        on_ranks(ranks, |comm| {
            observe(&comm, &choices).map(|found| assert_eq!(found, expected))
        });
    }
}

#[test]
fn an_image_sums_each_vertex_once_though_a_rank_adds_nothing_to_most_pixels() {
    on_ranks(6, |comm| {
        let mut sim = simulation(&comm, &posing("2"))?;
        let (field, values) = (
            sim.field("A")?,
            Array3::from_shape_fn([4, 6, 8], |(z, y, x)| (x * x + 7 * y * z) as f64),
        );
        sim.write(field, &values)?;
        let mut image = |direction| -> Result<_> {
            let mut projection = sim.projection(&[field], direction, Wire::Exact)?;
            Ok(sim.project(&mut projection)?.index_axis_move(Axis(0), 0))
        };
        for (direction, axis) in [
            ([1.0, 0.0, 0.0], 2),
            ([0.0, -3.0, 0.0], 1),
            ([0.0, 0.0, 1.0], 0),
        ] {
            assert_eq!(image(direction)?, values.sum_axis(Axis(axis)));
        }
        let slanted = image([1.0, 0.0, 1.0])?;
        assert_eq!(
            (slanted.shape(), slanted.sum()),
            (&[6, 11][..], values.sum())
        );
        assert_eq!(
            slanted[[5, 4]],
            (0..4).map(|z| values[[z, 5, z + 1]]).sum::<f64>()
        );
        assert_refused(image([0.0; 3]), &["line of sight"]);
        Ok(())
    });
}
