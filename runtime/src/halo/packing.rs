//! The copies between fields and packets.
//!
//! A packet holds field after field, piece after piece, x fastest. The copies number their buffers:
//! first the fields of the exchange, then one box for each link.

use super::{Halo, pieces};
use crate::backend::{BoxCopy, Strided};
use crate::transport::LinkLoad;
use alfven_ir::{Box3, FieldId};
use alfven_step::Reach;
use alfven_step::plan::Supply;

pub(super) struct Packing {
    /// Also copies the rank's own periodic images.
    pub pack: Vec<BoxCopy>,
    pub unpack: Vec<BoxCopy>,
    /// By link.
    pub loads: Vec<LinkLoad>,
    /// The bytes of the copies' elements, which are those of the narrowest field.
    pub unit: usize,
}

impl Halo {
    pub(super) fn packing(&self, needs: &[(FieldId, Reach)], sources: Supply) -> Packing {
        let rank = self.cluster.comm.rank();
        let (mut pack, mut unpack) = (Vec::new(), Vec::new());
        let mut loads = vec![LinkLoad::default(); self.links.len()];
        let widths = needs.iter().map(|(id, _)| self.element_bytes[id.index()]);
        let unit = widths.min().unwrap_or(size_of::<f64>());
        for (field, (id, reach)) in needs.iter().enumerate() {
            let parts = self.element_bytes[id.index()] / unit;
            let pieces = |from, to, travels: bool| {
                let pieces = pieces::pieces(&self.decomposition, sources, reach, from, to);
                pieces
                    .into_iter()
                    .filter(move |piece| piece.travels == travels)
            };
            let in_field =
                |part: Box3| Strided::in_field(field, &self.layout, part.start).in_parts(parts);
            let size = |part: Box3| {
                let [x, y, z] = part.size().map(|points| points as usize);
                [x * parts, y, z]
            };
            let copy = |from, to, part| BoxCopy {
                from,
                to,
                size: size(part),
            };
            for image in pieces(rank, rank, false) {
                pack.push(copy(in_field(image.from), in_field(image.to), image.to));
            }
            for (link, load) in loads.iter_mut().enumerate() {
                let (peer, packet) = (self.links.peer(link), needs.len() + link);
                for piece in pieces(rank, peer, true) {
                    let place = append(packet, &mut load.send, size(piece.from), unit);
                    pack.push(copy(in_field(piece.from), place, piece.from));
                }
                for piece in pieces(peer, rank, true) {
                    let place = append(packet, &mut load.receive, size(piece.to), unit);
                    unpack.push(copy(place, in_field(piece.to), piece.to));
                }
            }
        }
        Packing {
            pack,
            unpack,
            loads,
            unit,
        }
    }
}

/// Gives a box of elements of `unit` bytes the place at the end of a packet that has `bytes` so far.
fn append(packet: usize, bytes: &mut usize, size: [usize; 3], unit: usize) -> Strided {
    let start = *bytes / unit;
    *bytes += size.iter().product::<usize>() * unit;
    Strided::packed(packet, start, size)
}
