//! One deep exchange in place of those between fused stages. Each rank then also computes, from its
//! neighbours' data, the vertices beyond its seams that its later stages read.
//!
//! ```text
//! exchange T.0 (z-1+1), launch, exchange T.1 (z-1+1), launch     =>     exchange T.0 (z-2+2), launch
//! ```

use super::CutReason;
use crate::Reach;
use crate::passes::Planner;
use crate::passes::draft::DraftPiece;
use crate::plan::{Exchange, Launch, Node, Supply};
use alfven_ir::Footprint;
use std::array::from_fn;

/// The exchanges that must come right before a launch that crosses seams.
pub(super) fn exchanges(planner: &Planner, launch: &Launch) -> Result<Vec<Exchange>, CutReason> {
    let (layout, travels) = (&planner.grid.layout, planner.grid.share.is_partitioned);
    let periodic = launch.cyclic.expect("no other launch crosses seams");
    let mut ghosts = Vec::new();
    for used in Footprint::of(&launch.body).fields {
        // What lies further beyond a wall than its ghosts feeds no result.
        let clamped = used.taps.iter().map(|tap| {
            from_fn(|axis| match layout.ghosts[axis] as i8 {
                _ if travels[axis] => tap[axis],
                layers => tap[axis].clamp(-layers, layers),
            })
        });
        let reach = Reach::of_offsets(clamped).wrapped(launch.wrap);
        let depth = |axis: usize| reach.depth(axis).into_iter().fold(0, i32::max);
        if (0..3).any(|axis| depth(axis) > layout.ghosts[axis] + layout.margin[axis]) {
            return Err("together they reach too far into other ranks");
        }
        if (0..3).any(|axis| travels[axis] && depth(axis) > 0) {
            ghosts.extend(
                launch.operands[used.field.index()]
                    .read
                    .map(|read| (read, reach)),
            );
        }
    }
    let exchange = |ghosts: &[_]| Exchange {
        ghosts: ghosts.to_vec(),
        from: Supply::Deep { periodic },
        rim: None,
    };
    Ok(ghosts.chunks(planner.packet_room).map(exchange).collect())
}

/// Adds deep exchanges, which take over what they can from an exchange right before them.
pub(super) fn push(pieces: &mut Vec<DraftPiece>, deep: Vec<Exchange>) {
    if let Some(DraftPiece::Node(Node::Exchange(last))) = pieces.last_mut() {
        let all = || deep.iter().flat_map(|exchange| &exchange.ghosts);
        last.ghosts.retain(|(version, reach)| {
            !all().any(|(other, deeper)| other == version && deeper.covers(reach))
        });
        if last.ghosts.is_empty() {
            pieces.pop();
        }
    }
    pieces.extend(deep.into_iter().map(Node::Exchange).map(DraftPiece::Node));
}
