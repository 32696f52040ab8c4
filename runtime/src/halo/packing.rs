//! The copies between fields and packets.
//!
//! A packet holds field after field, piece after piece, x fastest. The copies number their buffers:
//! first the fields of the exchange, then one box for each link.

use super::{Halo, plan};
use crate::backend::{BoxCopy, Strided};
use crate::transport::Load;
use alfven_ir::{Box3, FieldId};
use alfven_step::Reach;
use alfven_step::plan::Supply;

pub(super) struct Packing {
    /// Also copies the rank's own periodic images.
    pub pack: Vec<BoxCopy>,
    pub unpack: Vec<BoxCopy>,
    /// By link.
    pub loads: Vec<Load>,
}

impl Halo {
    pub(super) fn packing(&self, needs: &[(FieldId, Reach)], sources: Supply) -> Packing {
        let rank = self.cluster.comm.rank();
        let (mut pack, mut unpack) = (Vec::new(), Vec::new());
        let mut loads = vec![Load::default(); self.links.len()];
        for (field, (_, reach)) in needs.iter().enumerate() {
            let pieces = |from, to, travels: bool| {
                let pieces = plan::pieces(&self.decomposition, sources, reach, from, to);
                pieces
                    .into_iter()
                    .filter(move |piece| piece.travels == travels)
            };
            let in_field = |part: Box3| Strided::in_field(field, &self.layout, part.start);
            for image in pieces(rank, rank, false) {
                pack.push(copy(in_field(image.from), in_field(image.to), image.to));
            }
            for (link, load) in loads.iter_mut().enumerate() {
                let (peer, packet) = (self.links.peer(link), needs.len() + link);
                for piece in pieces(rank, peer, true) {
                    let place = self.append(packet, &mut load.send, piece.from);
                    pack.push(copy(in_field(piece.from), place, piece.from));
                }
                for piece in pieces(peer, rank, true) {
                    let place = self.append(packet, &mut load.receive, piece.to);
                    unpack.push(copy(place, in_field(piece.to), piece.to));
                }
            }
        }
        Packing {
            pack,
            unpack,
            loads,
        }
    }

    /// Gives a box the place at the end of a packet that has `bytes` so far.
    fn append(&self, packet: usize, bytes: &mut usize, part: Box3) -> Strided {
        let start = *bytes / self.element_bytes;
        *bytes += part.volume() * self.element_bytes;
        Strided::packed(packet, start, size(part))
    }
}

fn copy(from: Strided, to: Strided, part: Box3) -> BoxCopy {
    BoxCopy {
        from,
        to,
        size: size(part),
    }
}

fn size(part: Box3) -> [usize; 3] {
    part.size().map(|points| points as usize)
}
