//! Boxes that move between the buffers of ranks.

use super::{every_transport, on_ranks};
use crate::backend::{Backend, Stream, Strided, reference::Reference};
use crate::cluster::Cluster;
use crate::transport::{Moves, Shuffle};
use crate::{Communicator, Distribution, Result};

/// Ranks 0 to 2 each hold three rows of six. In set 0, rank r gets columns 2r and 2r + 1 of all, side by side.
/// In set 1, rank 0 alone gives rank 2 its first row. Any further rank has nothing to do.
pub(super) fn check(
    comm: &Communicator,
    choices: &Distribution,
    backend: &mut dyn Backend,
) -> Result<()> {
    let (cluster, rank) = (Cluster::join(comm, choices)?, comm.rank());
    let at = |buffer, offset| Strided {
        buffer,
        offset,
        pitch: [6, 18],
    };
    let mut sets = [Moves::default(), Moves::default()];
    for peer in (0..3).filter(|_| rank < 3) {
        sets[0].send(peer, at(0, 2 * peer), [2, 3, 1]);
        sets[0].receive(peer, at(1, 2 * peer), [2, 3, 1]);
    }
    sets[1].send(2, at(0, 0), [6, usize::from(rank == 0), 1]);
    sets[1].receive(0, at(1, 0), [6, usize::from(rank == 2), 1]);
    let mut shuffle = Shuffle::new(&cluster, backend, &sets, 4)?;

    let label = |round: usize, rank: usize, cell: usize| (1000 * round + 100 * rank + cell) as u32;
    let (from, mut results) = (backend.allocate(72)?, Vec::new());
    for round in 0..5 {
        let cells = Vec::from_iter((0..18).map(|cell| label(round, rank, cell)));
        backend.upload(Stream::MAIN, bytemuck::cast_slice(&cells), &from)?;
        let to = backend.allocate(72)?;
        shuffle.run(backend, 0, &[&from, &to])?;
        shuffle.run(backend, 1, &[&from, &to])?;
        results.push(to);
    }
    for (round, result) in results.iter().enumerate() {
        let mut cells = [0u32; 18];
        backend.download(Stream::MAIN, result, bytemuck::cast_slice_mut(&mut cells))?;
        let expected = std::array::from_fn(|cell| match rank {
            3.. => 0,
            2 if cell < 6 => label(round, 0, cell),
            _ => label(round, cell % 6 / 2, cell / 6 * 6 + 2 * rank + cell % 2),
        });
        assert_eq!(cells, expected, "rank {rank}, round {round}");
    }
    Ok(())
}

#[test]
fn boxes_reach_their_places_on_every_tier() {
    for choices in every_transport() {
        on_ranks(4, |comm| check(&comm, &choices, &mut Reference::default()));
    }
}
