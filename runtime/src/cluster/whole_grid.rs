//! Scattering and gathering a grid that rank 0 holds whole.

use super::Decomposition;
use crate::comm::{Flow, tags};
use crate::{Communicator, Result};
use alfven_ir::Box3;
use std::ops::Range;

impl Decomposition {
    /// Hands each rank its interior, x fastest, out of the whole grid that rank 0 passes. Collective.
    pub(crate) fn scatter(
        &self,
        comm: &Communicator,
        whole: &[u8],
        element_bytes: usize,
    ) -> Result<Vec<u8>> {
        if comm.rank() != 0 {
            let part = vec![0; self.subdomain(comm.rank()).volume() * element_bytes];
            return comm.start(Flow::Receive, 0, tags::SET_UP, part)?.wait();
        }
        let part = |rank| {
            self.rows(rank, element_bytes)
                .map(|row| &whole[row])
                .collect::<Vec<_>>()
                .concat()
        };
        for rank in 1..comm.size() {
            comm.start(Flow::Send, rank, tags::SET_UP, part(rank))?
                .wait()?;
        }
        Ok(part(0))
    }

    /// Rebuilds the whole grid on rank 0 from each rank's interior. Collective.
    pub(crate) fn gather(
        &self,
        comm: &Communicator,
        mut part: Vec<u8>,
        element_bytes: usize,
    ) -> Result<Option<Vec<u8>>> {
        if comm.rank() != 0 {
            return comm
                .start(Flow::Send, 0, tags::SET_UP, part)?
                .wait()
                .map(|_| None);
        }
        if comm.size() == 1 {
            return Ok(Some(part));
        }
        let mut whole = vec![0; Box3::new([0; 3], self.grid).volume() * element_bytes];
        for rank in 0..comm.size() {
            let subdomain = self.subdomain(rank);
            if rank != 0 {
                part.resize(subdomain.volume() * element_bytes, 0);
                part = comm
                    .start(Flow::Receive, rank, tags::SET_UP, part)?
                    .wait()?;
            }
            let rows = part.chunks(subdomain.size()[0] as usize * element_bytes);
            self.rows(rank, element_bytes)
                .zip(rows)
                .for_each(|(place, row)| whole[place].copy_from_slice(row));
        }
        Ok(Some(whole))
    }

    /// Where the rows of a rank's interior lie in the bytes of the whole grid.
    fn rows(&self, rank: usize, element_bytes: usize) -> impl Iterator<Item = Range<usize>> {
        let ([xs, ys, zs], [nx, ny, _]) =
            (self.points(rank), self.grid.map(|points| points as usize));
        let starts = zs.flat_map(move |z| ys.clone().map(move |y| (z * ny + y) * nx));
        starts.map(move |row| (row + xs.start) * element_bytes..(row + xs.end) * element_bytes)
    }
}

#[cfg(test)]
mod tests {
    use crate::cluster::decomposition::tests::decompose;
    use crate::run_ranks;

    #[test]
    fn offsets_pass_32_bits() {
        let last_row = decompose([1300; 3], 512).rows(511, 8).last().unwrap();
        assert_eq!(last_row.end, 8 * 2_197_000_000);
    }

    #[test]
    fn gathering_undoes_scattering() {
        let indices: Vec<u16> = (0..7 * 5 * 6).collect();
        let gathered = run_ranks(6, |comm| {
            let decomposition = decompose([7, 5, 6], 6);
            let whole = if comm.rank() == 0 {
                bytemuck::cast_slice(&indices)
            } else {
                &[][..]
            };
            let part = decomposition.scatter(&comm, whole, 2)?;
            let points = decomposition.subdomain(comm.rank()).points();
            let expected =
                points.flat_map(|[x, y, z]| (((z * 5 + y) * 7 + x) as u16).to_ne_bytes());
            assert_eq!(part, expected.collect::<Vec<_>>());
            decomposition.gather(&comm, part, 2)
        });
        let gathered = gathered.unwrap();
        assert_eq!(gathered[0].as_deref(), Some(bytemuck::cast_slice(&indices)));
        assert!(gathered[1..].iter().all(Option::is_none));
    }
}
