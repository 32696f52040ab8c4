//! Reductions, profiles and tables of whole simulations.

use super::simulations::{FIELDS, assert_same, model, on_grid, start};
use super::{every_transport, forcing, on_ranks, posing};
use crate::Tier;
use ndarray::Array3;

const EXTREMES: &str = "
    Field A
    global output real least, greatest, total
    output real own_total
    Kernel measure() {
        reduce_min(A, least)
        reduce_max(A, greatest)
        reduce_sum(A, total)
        reduce_sum(A, own_total)
    }
    BoundConds bounds { periodic(BOUNDARY_XYZ) }
    ComputeSteps init(bounds) { measure() }
";

#[test]
fn results_reach_every_rank_with_nan_and_no_false_start() {
    let builder = model(EXTREMES, [5, 3, 7]);
    on_ranks(4, |comm| {
        let mut sim = start(&builder, &comm, &posing("2"))?;
        let (field, own_points) = (
            sim.field("A")?,
            sim.subdomain().shape().iter().product::<usize>(),
        );
        sim.write_part(
            field,
            sim.padded(),
            &Array3::from_elem(sim.padded().shape(), f64::NAN),
        )?;
        let mut measure = |values: &Array3<f64>| -> crate::Result<Vec<f64>> {
            sim.write(field, values)?;
            sim.run(sim.steps("init")?)?;
            ["least", "greatest", "total", "own_total"]
                .iter()
                .map(|name| sim.get(sim.output::<f64>(name)?))
                .collect()
        };
        for value in [-5.0, 7.0, 1.0] {
            let found = measure(&Array3::from_elem([7, 3, 5], value))?;
            assert_eq!(
                found,
                [value, value, 105.0 * value, own_points as f64 * value]
            );
        }
        for corner in [[0, 0, 0], [0, 2, 0], [6, 0, 4], [6, 2, 4]] {
            let mut ones = Array3::ones([7, 3, 5]);
            ones[corner] = f64::NAN;
            assert!(measure(&ones)?[..3].iter().all(|result| result.is_nan()));
        }
        Ok(())
    });
}

#[test]
fn a_time_step_taken_from_a_wide_sum_is_the_same() {
    let text = format!(
        "{FIELDS}
        global output real total
        Kernel add_up() {{ reduce_sum(pow(10.0, 8.0 * cos(9.0 * A)) * (B - 0.6), total) }}
        Kernel march() {{ write(A, A + 1e8 * B / total) }}
        BoundConds bounds {{ periodic(BOUNDARY_XYZ) }}
        ComputeSteps step(bounds) {{ add_up() march() }}"
    );
    assert_same(&model(&text, [7, 6, 5]), 4, (3..).zip(every_transport()));
}

#[test]
fn profiles_of_every_kind_are_the_same_at_seams_and_in_their_ghosts() {
    let text = format!(
        "{FIELDS}
        Profile<X> ALONG_X
        Profile<Z> ALONG_Z
        Profile<XY> FLOOR
        Profile<ZY> SIDE
        Stencil across {{ [-3][0][0] = 0.5, [2][0][0] = 0.25 }}
        Kernel add_up() {{
            reduce_sum(A, ALONG_X)
            reduce_sum(A * B, ALONG_Z)
            reduce_sum(A - B, FLOOR)
            reduce_sum(B, SIDE)
        }}
        Kernel feed_back() {{ write(A, A + 0.01 * (ALONG_X + across(ALONG_Z) + FLOOR * SIDE)) }}
        BoundConds bounds {{ periodic(BOUNDARY_XYZ) }}
        ComputeSteps step(bounds) {{ add_up() feed_back() }}"
    );
    let runs = [[2, 2, 2], [1, 1, 7], [3, 1, 2], [1, 5, 1]].map(on_grid);
    assert_same(
        &model(&text, [5, 6, 7]),
        2,
        runs.into_iter().chain([(8, posing("2x2"))]),
    );
}

const TABLES: &str = "
    Field A
    gmem real given[3]
    gmem real table[4]
    gmem real notes[1]
    Kernel look_up() {
        write(A, given[globalVertexIdx.x % 3] + table[globalVertexIdx.z % 4] + notes[0])
    }
    Kernel note() { notes[0] = 1.0 }
    BoundConds bounds { periodic(BOUNDARY_XYZ) }
    ComputeSteps init(bounds) { }
    ComputeSteps step(bounds) { look_up() }
";

#[test]
fn read_only_arrays_are_uploaded_once_and_leave_the_shared_memory_to_change() {
    let builder = model(TABLES, [3, 2, 4]).conf_text("given = [10, 20, 30]");
    on_ranks(4, |comm| {
        let mut sim = start(&builder, &comm, &forcing(Tier::Ipc))?;
        let (table, field) = (sim.array::<f64>("table")?, sim.field("A")?);
        sim.write_array(table, &[1.0, 2.0, 3.0, 4.0])?;
        sim.write_array(sim.array::<f64>("notes")?, &[0.0])?;
        let uploads = sim
            .engine()
            .arrays()
            .arrays
            .table_group
            .as_ref()
            .unwrap()
            .uploads;
        assert_eq!(uploads, if comm.rank() == 0 { 2 } else { 0 });
        sim.run(sim.steps("step")?)?;
        assert_eq!(
            sim.read(field)?,
            Array3::from_shape_fn([4, 2, 3], |(z, _, x)| (10 * (x + 1) + (z + 3) % 4 + 1)
                as f64)
        );
        sim.write_array_from(table, 1, &[comm.rank() as f64])?;
        comm.barrier()?;
        assert_eq!(
            sim.read_array(table)?.as_slice(),
            Some(&[1.0, comm.rank() as f64, 3.0, 4.0][..])
        );
        Ok(())
    });
}
