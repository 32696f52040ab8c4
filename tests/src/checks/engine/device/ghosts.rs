//! Ghosts that the host fills.

use super::{on_one_and_four_ranks, put_labels};
use crate::checks::engine::{label, tabulate};
use crate::checks::{Check, Verdict};
use alfven::{Device, Faces, Parity, Region};
use std::array::from_fn;

pub fn checks() -> Vec<Check> {
    checks![
        periodic_ghosts_are_filled_in_a_box,
        walls_mirror_at_either_end
    ]
}

fn periodic_ghosts_are_filled_in_a_box(device: Device) -> Verdict {
    on_one_and_four_ranks(device, |sim| {
        let image = |vertex: [usize; 3]| {
            from_fn(|axis| (vertex[axis] + [7, 5, 6][axis] - 2) % [7, 5, 6][axis] + 2)
        };
        for region in [sim.padded(), [0..4, 1..9, 3..10].into()] {
            let fields = [put_labels(sim, "U")?, put_labels(sim, "V")?];
            sim.fill_periodic(&fields, region)?;
            let expected = tabulate(sim.padded(), |vertex| {
                label(if holds(region, vertex) {
                    image(vertex)
                } else {
                    vertex
                })
            });
            for field in fields {
                assert_eq!(sim.read_part(field, sim.padded())?, expected);
            }
        }
        Ok(())
    })
}

fn walls_mirror_at_either_end(device: Device) -> Verdict {
    on_one_and_four_ranks(device, |sim| {
        let (u, all) = (put_labels(sim, "U")?, sim.padded());
        sim.fill_mirrored(&[u], Faces::X | Faces::Z_TOP, Parity::Antisymmetric, all)?;
        let expected = tabulate(all, |[x, y, z]| {
            let (mirror_x, mirror_z) = (if x < 2 { 4 - x } else { x.min(16 - x) }, z.min(14 - z));
            label([mirror_x, y, mirror_z])
                * if (mirror_x == x) == (mirror_z == z) {
                    1.0
                } else {
                    -1.0
                }
        });
        assert_eq!(sim.read_part(u, all)?, expected);

        let (u, region) = (put_labels(sim, "U")?, [3..6, 1..9, 0..10].into());
        sim.fill_mirrored(&[u], Faces::Y_BOT, Parity::Symmetric, region)?;
        let expected = tabulate(all, |[x, y, z]| {
            label([
                x,
                if y < 2 && holds(region, [x, y, z]) {
                    4 - y
                } else {
                    y
                },
                z,
            ])
        });
        assert_eq!(sim.read_part(u, all)?, expected);
        Ok(())
    })
}

fn holds(region: Region, vertex: [usize; 3]) -> bool {
    (0..3).all(|axis| (region.start[axis]..region.end[axis]).contains(&vertex[axis]))
}
