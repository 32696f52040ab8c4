//! Turns a call whose vertices wait for those upstream into a [`Scan`].
//!
//! ```text
//!                                     for z in first..stop {
//! write I, upstream I [0, 0, -1]  =>      I.out[x, y, z] = z - 1 is a ghost ? I.in[x, y, z - 1] : I.out[x, y, z - 1]
//!                                     }
//! ```
//!
//! A thread stands for a vertex of a plane, and reaches fields by index. If the kernel's rays all have one
//! direction, each thread follows a ray through many planes, and needs nothing that another thread makes. One
//! that leaves through a side takes up the ray that enters opposite. Otherwise each plane is a launch.
//!
//! Ranks take turns in the order of the rays, and exchange what they have made after each turn. Where rays cross
//! a seam both ways there is no such order, and a turn is one plane. Nothing waits for a ray that wraps around
//! a periodic axis, since a ghost holds what it did before the call.

use std::array::from_fn;
use std::collections::{BTreeMap, BTreeSet};

use alfven_ir::{
    Binary, Body, Box3, Builder, Compare, FieldId, Footprint, Location, Offset, Op, Place, Side,
    Source, Type, Value, passes,
};

use super::Planner;
use crate::plan::{Launch, Scan, ScanPart};
use crate::{Grid, Reach, body_tools};

/// On a CPU a launch takes enough planes to outweigh the waking of its threads, and at least a few. With many more, the
/// cache lines would be evicted before the next vector used them.
const LEAST_OF_A_LAUNCH: (usize, usize) = (1 << 15, 4);

/// Whether any vertex reads along a ray.
pub(crate) fn follows_rays(body: &Body) -> bool {
    (body.insts.iter()).any(|inst| matches!(inst.op, Op::Upstream { .. }))
}

/// Makes a plain tap of each incoming value that the body does not change, since no vertex need wait for that.
pub(crate) fn tap_unchanged(body: Body) -> Body {
    if !follows_rays(&body) {
        return body;
    }
    let footprint = Footprint::of(&body);
    let is_changed = |field| {
        let used = &footprint.fields[footprint.field_position(field)];
        used.write.is_some() || used.indexed.iter().any(|side| !side.stores.is_empty())
    };
    passes::rewrite(&body, |b, value, op| match *op {
        Op::Upstream {
            field,
            offset,
            to_ghost: false,
        } if !is_changed(field) => Some(b.tap(field, offset, body[value].ty)),
        _ => None,
    })
}

/// What a body reads upstream: at the next vertex, or else as far as the ghosts.
pub(super) fn reads_upstream(body: &Body, as_far_as_ghosts: bool) -> BTreeSet<(FieldId, Offset)> {
    let reads = body.insts.iter().filter_map(|inst| match inst.op {
        Op::Upstream {
            field,
            offset,
            to_ghost,
        } if to_ghost == as_far_as_ghosts => Some((field, offset)),
        _ => None,
    });
    reads.collect()
}

/// The code that gives each vertex the value of the ghost from which its ray has come.
pub(super) fn inflow(field: FieldId, offset: Offset, real: Type) -> Body {
    let mut b = Builder::new();
    let incoming = Op::Upstream {
        field,
        offset,
        to_ghost: false,
    };
    let (value, guard) = (b.push(incoming, real), b.constant(true));
    b.effect(Op::Write {
        field,
        value,
        guard,
    });
    b.finish(Vec::new())
}

/// The order in which the planes of a body's rays can be computed.
pub(super) struct RayOrder {
    axis: usize,
    /// 1 or -1.
    sense: i32,
    directions: BTreeSet<[i32; 3]>,
}

impl RayOrder {
    /// None if no axis has all the rays go the same way.
    pub fn of(body: &Body) -> Option<Self> {
        let offsets = reads_upstream(body, false).into_iter();
        let directions = BTreeSet::from_iter(offsets.map(|(_, it)| it.map(|it| -i32::from(it))));
        let mut ways = (0..3).rev().flat_map(|axis| [(axis, 1), (axis, -1)]);
        let (axis, sense) =
            ways.find(|&(axis, sense)| directions.iter().all(|ray| ray[axis] == sense))?;
        Some(RayOrder {
            axis,
            sense,
            directions,
        })
    }

    /// Whether some ray goes down an axis, and whether some ray goes up it.
    fn senses(&self, axis: usize) -> [bool; 2] {
        [-1, 1].map(|sense| self.directions.iter().any(|ray| ray[axis] == sense))
    }

    /// The planes of a box, in order.
    fn planes(&self, of: Box3) -> Vec<i32> {
        let mut planes = Vec::from_iter(of.start[self.axis]..of.end[self.axis]);
        planes.sort_by_key(|plane| self.sense * plane);
        planes
    }

    /// This rank's work, with up to `depth` planes in a launch.
    fn parts(&self, grid: &Grid, depth: usize) -> Vec<ScanPart> {
        let (share, own) = (&grid.share, grid.layout.interior_box());
        let part =
            |planes: &[i32]| ScanPart::Planes([planes[0], planes[planes.len() - 1] + self.sense]);
        let split = || (0..3).filter(|&axis| share.processes[axis] > 1);
        let mut turns: Vec<Vec<ScanPart>> = vec![Vec::new()];
        if split().any(|axis| self.senses(axis) == [true; 2]) {
            let is_own = |plane: &i32| (own.start[self.axis]..own.end[self.axis]).contains(plane);
            let turn = |plane| Vec::from_iter(is_own(&plane).then(|| part(&[plane])));
            turns = Vec::from_iter(self.planes(whole_grid(grid)).into_iter().map(turn));
        } else {
            let mut own_turn = 0;
            for axis in split().filter(|&axis| self.senses(axis) != [false; 2]) {
                let (below, others) = (share.coordinate[axis], share.processes[axis] - 1);
                let goes_up = self.senses(axis)[1];
                own_turn += if goes_up { below } else { others - below };
                turns.resize(turns.len() + others, Vec::new());
            }
            turns[own_turn] = self.planes(own).chunks(depth).map(part).collect();
        }
        turns.join(&ScanPart::Exchange)
    }
}

/// The interior of the whole grid, in local indices.
fn whole_grid(grid: &Grid) -> Box3 {
    grid.interior().shifted(grid.offset.map(|offset| -offset))
}

/// Makes a launch a scan, if its vertices wait for each other.
pub(super) fn scanned(planner: &Planner, launch: Launch) -> Launch {
    let reads = reads_upstream(&launch.body, false);
    if reads.is_empty() {
        return launch;
    }
    let heading = RayOrder::of(&launch.body).expect("rays that disagree have been refused");
    let (region, target) = (launch.region, &planner.target);
    // Threads lie in rows along the first of these axes.
    let mut across = [[1, 2], [0, 2], [0, 1]][heading.axis];
    across.sort_by_key(|&axis| region.size()[axis] == 1);
    let corner = |corner: [i32; 3], last| [corner[across[0]], corner[across[1]], last];
    let threads = Box3::new(corner(region.start, 0), corner(region.end, 1));

    // A reduction cannot stand in a loop. The interpreter goes plane by plane, and so judges the others.
    let has_loop = Footprint::of(&launch.body).reductions.is_empty() && !target.is_literal;
    let depth = match has_loop && heading.directions.len() == 1 {
        false => 1,
        true if target.launches_are_dear || heading.axis == 0 => usize::MAX,
        true => (LEAST_OF_A_LAUNCH.0 / threads.volume()).max(LEAST_OF_A_LAUNCH.1),
    };
    let mut seams = BTreeMap::<FieldId, Reach>::new();
    for (field, offset) in reads {
        let reach = seams.entry(field).or_default();
        *reach = reach.union(&Reach::of_offsets([offset]));
    }
    let newest = |(field, reach): (FieldId, Reach)| {
        let operand = launch.operands[field.index()];
        (operand.write.unwrap_or(operand.sides()[0]), reach)
    };
    let scan = Scan {
        body: code(planner, &launch, &heading, across, has_loop),
        threads,
        parts: heading.parts(&planner.grid, depth),
        seams: seams.into_iter().map(newest).collect(),
    };
    Launch {
        scan: Some(Box::new(scan)),
        ..launch
    }
}

/// What one thread does. Its index numbers the vertices along the axes `across`.
fn code(
    planner: &Planner,
    launch: &Launch,
    heading: &RayOrder,
    across: [usize; 2],
    has_loop: bool,
) -> Body {
    let (mut b, real) = (Builder::new(), planner.model.precision.real());
    let [first, stop] = [0, 1].map(|nth| {
        let argument = Source::Argument(launch.inputs.len() as u32 + nth);
        b.push(Op::Source(argument), Type::Int)
    });
    let mut vertex = [first; 3];
    // The thread's last index is always 0. Adding it keeps what depends on the plane from being moved to the host.
    let nothing = b.push(Op::Vertex(2), Type::Int);
    vertex[heading.axis] = b.add(nothing, first);
    for (number, axis) in (0..).zip(across) {
        vertex[axis] = b.push(Op::Vertex(number), Type::Int);
    }
    let next = has_loop.then(|| open_loop(&mut b, &mut vertex, stop, heading, launch.region));

    let near = |b: &mut Builder, offset: Offset| {
        from_fn(|axis| {
            let step = b.constant(i32::from(offset[axis]));
            b.add(vertex[axis], step)
        })
    };
    let (mut tapped, mut incoming) = (BTreeMap::new(), BTreeMap::new());
    for inst in &launch.body.insts {
        if let Op::Tap { offset, .. } = inst.op {
            tapped.insert(offset, near(&mut b, offset));
        }
    }
    for (field, offset) in reads_upstream(&launch.body, false) {
        let index = near(&mut b, offset);
        let load = |b: &mut Builder, side| b.load(Place::Field(field, side, index), real);
        let value = if launch.operands[field.index()].write.is_some() {
            let is_ghost = is_beyond(&mut b, index, offset, whole_grid(&planner.grid));
            let new = load(&mut b, Side::Out);
            b.rarely(is_ghost, &[new], |b| vec![load(b, Side::In)])[0]
        } else {
            // The kernel assigns it in place.
            load(&mut b, Side::In)
        };
        incoming.insert((field, offset), value);
    }

    let mut body = b.finish(Vec::new());
    body_tools::append(&mut body, &launch.body, |op| match op {
        Op::Vertex(axis) => body_tools::same_as(vertex[usize::from(axis)]),
        Op::Upstream { field, offset, .. } => body_tools::same_as(incoming[&(field, offset)]),
        Op::Tap { field, offset } => Op::Load(Place::Field(field, Side::In, tapped[&offset])),
        Op::Previous(field) => Op::Load(Place::Field(field, Side::Out, vertex)),
        Op::Write {
            field,
            value,
            guard,
        } => Op::Store {
            place: Place::Field(field, Side::Out, vertex),
            value,
            guard,
        },
        op => op,
    });
    if let Some(next) = next {
        body_tools::push(&mut body, Op::Repeat(next), Type::Bool, Location::default());
    }
    body_tools::tidy(&body)
}

/// Opens the loop over planes, in which `vertex` moves along a ray. It returns the values that close it.
fn open_loop(
    b: &mut Builder,
    vertex: &mut [Value; 3],
    stop: Value,
    heading: &RayOrder,
    region: Box3,
) -> Vec<Value> {
    let ray: [i32; 3] = from_fn(|axis| match heading.senses(axis) {
        _ if axis != heading.axis && heading.directions.len() > 1 => 0,
        [down, up] => i32::from(up) - i32::from(down),
    });
    let moving = Vec::from_iter((0..3).filter(|&axis| ray[axis] != 0));
    let mut next = vec![b.constant(true)];
    next.extend(moving.iter().map(|&axis| vertex[axis]));
    let carried = b.begin_loop(&next);
    for (position, axis) in (1..).zip(moving) {
        vertex[axis] = carried[position];
        let step = b.constant(ray[axis]);
        next[position] = b.add(vertex[axis], step);
        if axis == heading.axis {
            next[0] = b.compare(Compare::Ne, next[position], stop);
        } else {
            let (low, high) = (region.start[axis], region.end[axis] - 1);
            let ends = if ray[axis] > 0 {
                [high, low]
            } else {
                [low, high]
            };
            let [exit, entrance] = ends.map(|end| b.constant(end));
            let leaves = b.compare(Compare::Eq, vertex[axis], exit);
            next[position] = b.select(leaves, entrance, next[position]);
        }
    }
    next
}

/// Whether `index`, which lies at `offset` from a vertex of a box, is outside that box.
fn is_beyond(b: &mut Builder, index: [Value; 3], offset: Offset, of: Box3) -> Value {
    let axes = (0..3).filter(|&axis| offset[axis] != 0);
    axes.fold(b.constant(false), |any, axis| {
        let ghost = match offset[axis] < 0 {
            true => b.constant(of.start[axis] - 1),
            false => b.constant(of.end[axis]),
        };
        let is_there = b.compare(Compare::Eq, index[axis], ghost);
        b.binary(Binary::Or, any, is_there)
    })
}
