//! The buffer in which shearing boundaries interpolate.
//!
//! A ghost beyond a shearing boundary may come from anywhere along y. So the buffer holds whole lines along y, and the
//! ranks that split such a line send each other their parts.

use crate::Result;
use crate::backend::{Backend, Buffer, Strided};
use crate::rank::Rank;
use crate::transport::{Moves, Shuffle};
use alfven_step::Lines;

/// A rank's [`Lines`].
pub(crate) struct SharedLines {
    pub buffer: Buffer,
    /// It has a set of moves for each number of fields. There is none unless y is split.
    shuffle: Option<Shuffle>,
}

impl SharedLines {
    /// None unless the grid shears. Collective.
    pub fn new(rank: &mut Rank) -> Result<Option<Self>> {
        let Some(lines) = Lines::of(&rank.model, &rank.grid) else {
            return Ok(None);
        };
        let element_bytes = rank.grid.element_bytes;
        let bytes = (lines.fields * lines.volume()).max(1) * element_bytes;
        let buffer = (rank.budget)
            .commit(1, bytes, || "the shearing boundaries".to_owned())
            .and_then(|()| rank.backend.allocate(bytes));
        let buffer = rank.cluster.comm.agree(buffer)?;
        let is_split = rank.grid.own_part().size()[1] < rank.grid.size[1];
        let shuffle = is_split.then(|| {
            let sets = Vec::from_iter((1..=lines.fields).map(|it| moves(rank, &lines, it)));
            Shuffle::new(&rank.cluster, &mut *rank.backend, &sets, element_bytes)
        });
        Ok(Some(SharedLines {
            buffer,
            shuffle: shuffle.transpose()?,
        }))
    }

    /// Completes the lines of so many fields, of which each rank has filled its own part.
    pub fn share(&mut self, backend: &mut dyn Backend, fields: usize) -> Result<()> {
        match &mut self.shuffle {
            Some(shuffle) => shuffle.run(backend, fields - 1, &[&self.buffer]),
            None => Ok(()),
        }
    }
}

/// Each rank sends its part to all the others that have the same x and z.
fn moves(rank: &Rank, lines: &Lines, fields: usize) -> Moves {
    let (decomposition, own) = (&rank.decomposition, rank.cluster.comm.rank());
    let [length, planes, layers] = lines.size;
    let part = |owner: usize| {
        let subdomain = decomposition.subdomain(owner);
        (
            Strided::packed(0, subdomain.start[1] as usize, lines.size),
            [subdomain.size()[1] as usize, planes, layers * fields],
        )
    };
    let ([x, _, z], mut moves) = (decomposition.coordinate(own), Moves::default());
    let slabs = 0..=decomposition.slab_of(1, length as i32 - 1);
    let peers = slabs.map(|y| decomposition.arrangement.rank_at([x, y, z]));
    for peer in peers.filter(|&peer| peer != own) {
        let ((from, sent), (to, received)) = (part(own), part(peer));
        moves.send(peer, from, sent);
        moves.receive(peer, to, received);
    }
    moves
}
