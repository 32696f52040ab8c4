//! The step IR: what the device does for one stretch of a step.
//!
//! # The rules
//!
//! - **A plan is a list of nodes, which run in order.** The loops and conditions of a step are the host's,
//!   and lie between plans.
//! - **A field's data are [`Version`]s.** A write makes a new version, and `previous` is an older one.
//!   Nodes name versions and never buffers, so a pass may move or drop a write as long as every reader
//!   still finds its version.
//! - **Ghosts belong to their version, and are filled in place**, by exchanges and by launches of shifts and
//!   conditions. A condition may also change the version's wall vertices. No pass moves a reader across them.
//! - **A launch numbers its own operands.** In its code, field `n` is `operands[n]` and argument `n` is the
//!   value of the stretch at `inputs[n]`.
//! - **A write shares the buffer of its operand's `previous`**, if there is one. That is how the vertices
//!   which it skips, and the ghosts which are state, keep what they held. It may also share the buffer of
//!   its operand's `read`, if that is read only at the centre. No other two operands of a launch share a
//!   buffer that is written.
//! - **The reductions of a launch end with it**, except those at ghost vertices, which wait for their call.
//! - **When a plan ends**, each field's newest version is in its first buffer, and the one that `previous`
//!   reads, if it has one, in its second.
//! - **A field without a buffer is only read**, by launches. It is bound to zeros that all such fields share.
//! - **All ranks make the same exchanges**, in the same order.
//!
//! [`verify()`] checks those rules that a pass could break.

mod code;
mod text;
mod verify;

use alfven_ir::{ArrayId, Body, Box3, FieldId, KernelId, Op, Place};

pub use code::{ArrayOperand, LaunchCode, routines};
pub use text::PlanText;
pub use verify::verify;

use crate::{Reach, State};

/// The work of one stretch.
#[derive(Clone, Debug)]
pub struct Plan {
    /// In order.
    pub nodes: Vec<Node>,
    /// By [`Version`].
    pub versions: Vec<Holding>,
    /// The fields that it touches, by rising id.
    pub fields: Vec<Passage>,
    /// The state that it leaves.
    pub exit: State,
}

/// A field's data between two writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version(pub u32);

/// What a version is, and where it lies.
#[derive(Clone, Copy, Debug)]
pub struct Holding {
    /// The field of which it is a version.
    pub field: FieldId,
    /// The position among the field's buffers, once they have grown as its [`Passage`] says.
    pub buffer: u8,
    /// The version whose buffer it would take if every call were a launch of its own.
    pub(crate) successor_of: Option<Version>,
}

impl std::ops::Index<Version> for Plan {
    type Output = Holding;

    fn index(&self, version: Version) -> &Holding {
        &self.versions[version.0 as usize]
    }
}

/// What a plan does to the buffers of one field: which it adds, and which it swaps at the end.
#[derive(Clone, Debug)]
pub struct Passage {
    /// The field.
    pub field: FieldId,
    /// Whether the field gets its in buffer, full of zeros, before the plan starts.
    pub gains_in: bool,
    /// Whether it gets an out buffer, full of zeros, as its second.
    pub gains_out: bool,
    /// How many spare buffers it gets, at the end of its list.
    pub gains_spares: u8,
    /// The versions in its in and its out buffer at the start.
    pub first: (Version, Option<Version>),
    /// The versions in those buffers at the end.
    pub last: (Version, Option<Version>),
    /// For the in and the out buffer, whether the next plan is known to replace its last version without reading it.
    /// This plan then need not store that version.
    pub is_spent: [bool; 2],
    /// The pairs of buffers that trade places at the end, in this order.
    pub trades: Vec<[u8; 2]>,
}

/// One piece of work.
#[derive(Clone, Debug)]
pub enum Node {
    /// Fills ghosts with the vertices whose images they are, on this rank or another.
    Exchange(Exchange),
    /// Copies a version's periodic images along these axes, those of its other ghosts included.
    Wrap(Version, [bool; 3]),
    /// Completes the [`Lines`](crate::Lines) of so many fields with the parts of the other ranks along y.
    ShareLines(usize),
    /// Makes a second version that equals the first, ghosts and all.
    Copy(Version, Version),
    /// Runs code on a box.
    Launch(Launch),
    /// An element of an output takes the value of the stretch at this position.
    Set(ArrayId, u32, u32),
}

/// A filling of ghosts by copies.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// The ghosts of each version.
    pub ghosts: Vec<(Version, Reach)>,
    /// Where they come from.
    pub from: Supply,
    /// Set if the next call may start while the exchange is under way. Only the rim of its box then waits, for these
    /// ghosts.
    pub rim: Option<Reach>,
}

/// The vertices that an exchange copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Supply {
    /// Interior vertices, also across the ends of the periodic axes.
    Interiors {
        /// The periodic axes.
        periodic: [bool; 3],
    },
    /// The vertices on and beyond walls, from the ranks whose conditions have set them.
    Walls {
        /// The axes without a wall.
        periodic: [bool; 3],
    },
    /// Any vertices as their owners hold them, those beyond walls too, and as far out as the margin.
    Deep {
        /// The axes that go round.
        periodic: [bool; 3],
    },
}

/// Code on a box.
#[derive(Clone, Debug)]
pub struct Launch {
    /// What it is for.
    pub purpose: Purpose,
    /// What each vertex does.
    pub body: Body,
    /// The versions behind each field of its code.
    pub operands: Vec<FieldOperand>,
    /// The position of each of its arguments among the values of the stretch.
    pub inputs: Vec<u32>,
    /// In local indices. It may be empty on this rank.
    pub region: Box3,
    /// The periodic axes whose ghosts the back end looks after.
    pub wrap: [bool; 3],
    /// Set if this rank could also compute the vertices of other ranks, after a deep exchange. It has the axes that are
    /// periodic for that purpose.
    pub cyclic: Option<[bool; 3]>,
    /// The profiles whose buffers trade places after it.
    pub swapped_profiles: Vec<ArrayId>,
    /// Why this call is not fused with the call before it.
    pub apart_because: Option<&'static str>,
    /// How it runs, if its vertices wait for those upstream on rays.
    pub scan: Option<Box<Scan>>,
}

/// The way in which a launch goes through the planes of its box, on all ranks together.
#[derive(Clone, Debug)]
pub struct Scan {
    /// What each thread does. It has two more arguments than the launch, which are those of [`ScanPart::Planes`].
    /// Each is a slot by itself, and no other slot depends on them.
    pub body: Body,
    /// One for each vertex of a plane.
    pub threads: Box3,
    /// In order.
    pub parts: Vec<ScanPart>,
    /// What an exchange fills, from the interiors of other ranks and never around a periodic axis.
    pub seams: Vec<(Version, Reach)>,
}

/// A part of a scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanPart {
    /// The threads go from the first of these planes to just before the second.
    Planes([i32; 2]),
    /// The ranks pass on what they have made.
    Exchange,
}

/// Why a launch is made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Calls of a step.
    Calls {
        /// In order. Several are fused.
        kernels: Vec<KernelId>,
        /// Whether it does only their reductions, ahead of the rest.
        is_lifted: bool,
    },
    /// A host program's launch, on a box and a stream of its own choice.
    ByHand(KernelId),
    /// A call's reductions into a profile, at ghost vertices.
    GhostSums(KernelId),
    /// Boundary conditions.
    Conditions(Vec<Application>),
    /// A part of a shearing boundary or of the shift of coordinates, by name.
    Shift(&'static str),
    /// Carries the ghosts of a field along a ray, for the call of this kernel that follows.
    Inflow(KernelId),
}

/// One condition on one plane.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Application {
    /// The condition.
    pub condition: KernelId,
    /// The outward normal.
    pub normal: [i32; 3],
    /// What it sets.
    pub versions: Vec<Version>,
}

/// The versions behind one field of a launch's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldOperand {
    /// What taps, loads and stores by index find.
    pub read: Option<Version>,
    /// What `previous` finds, and what a write leaves wherever it does not write.
    pub previous: Option<Version>,
    /// What a write makes.
    pub write: Option<Version>,
}

impl FieldOperand {
    /// One that is only read, or stored to by index.
    pub(crate) fn reading(version: Version) -> Self {
        FieldOperand {
            read: Some(version),
            previous: None,
            write: None,
        }
    }

    /// The versions whose buffers the two sides of the field are bound to.
    pub fn sides(&self) -> [Version; 2] {
        let out = self.write.or(self.previous);
        [self.read.or(out), out.or(self.read)].map(|side| side.expect("an operand has a version"))
    }
}

impl Node {
    /// The versions that must be there when it starts.
    pub(crate) fn uses(&self) -> Vec<Version> {
        match self {
            Node::Exchange(exchange) => exchange
                .ghosts
                .iter()
                .map(|&(version, _)| version)
                .collect(),
            Node::Wrap(version, _) | Node::Copy(version, _) => vec![*version],
            Node::Launch(launch) => launch
                .operands
                .iter()
                .flat_map(|operand| [operand.read, operand.previous])
                .flatten()
                .collect(),
            Node::Set(..) | Node::ShareLines(_) => Vec::new(),
        }
    }

    /// The launch, if it is one that does calls of a step.
    pub fn calls(&self) -> Option<&Launch> {
        match self {
            Node::Launch(
                launch @ Launch {
                    purpose: Purpose::Calls { .. },
                    ..
                },
            ) => Some(launch),
            _ => None,
        }
    }
}

impl Plan {
    /// Its launches, in order.
    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        self.nodes.iter().filter_map(|node| match node {
            Node::Launch(launch) => Some(launch),
            _ => None,
        })
    }

    /// The fields that it reads although they have no buffer.
    pub fn unfilled(&self) -> impl Iterator<Item = FieldId> {
        let fields = self.fields.iter().map(|passage| passage.field);
        fields.filter(|&field| !self.exit.is_filled(field))
    }

    /// For each version, the position of the last node that needs it; past the end if it outlives the plan,
    /// and none if nothing needs it.
    pub(crate) fn last_uses(&self) -> Vec<Option<usize>> {
        self.last_uses_by(self.nodes.iter().map(Node::uses))
    }

    /// As [`Plan::last_uses`], with a list of versions in place of each node.
    pub(crate) fn last_uses_by(
        &self,
        uses: impl ExactSizeIterator<Item = Vec<Version>>,
    ) -> Vec<Option<usize>> {
        let (mut last, end) = (vec![None; self.versions.len()], uses.len());
        for (position, versions) in uses.enumerate() {
            versions
                .into_iter()
                .for_each(|version| last[version.0 as usize] = Some(position));
        }
        for version in self.fields.iter().flat_map(Passage::outliving).flatten() {
            last[version.0 as usize] = Some(end);
        }
        last
    }
}

impl Passage {
    /// How many buffers it gets.
    pub fn gained(&self) -> usize {
        usize::from(self.gains_in) + usize::from(self.gains_out) + usize::from(self.gains_spares)
    }

    /// The versions that its in and its out buffer must hold at the end.
    pub(crate) fn outliving(&self) -> [Option<Version>; 2] {
        [
            Some(self.last.0).filter(|_| !self.is_spent[0]),
            self.last.1.filter(|_| !self.is_spent[1]),
        ]
    }
}

impl Launch {
    /// The calls of a step that it does, if it does more than their reductions.
    pub fn kernels(&self) -> &[KernelId] {
        match &self.purpose {
            Purpose::Calls {
                kernels,
                is_lifted: false,
            } => kernels,
            _ => &[],
        }
    }

    /// The versions that it makes, or stores to by index. Some come several times.
    pub(crate) fn changed(&self) -> impl Iterator<Item = Version> {
        let stored = self.body.insts.iter().filter_map(|inst| match inst.op {
            Op::Store {
                place: Place::Field(field, side, _),
                ..
            } => Some(self.operands[field.index()].sides()[side as usize]),
            _ => None,
        });
        stored.chain(self.operands.iter().filter_map(|operand| operand.write))
    }

    /// Whether its stages read each other at other vertices. It then covers the whole subdomain at once.
    pub fn is_staged(&self) -> bool {
        self.body.is_staged()
    }

    /// Drops what the code does not use, and numbers the other operands anew.
    pub(crate) fn without_idle_operands(mut self) -> Self {
        let used = alfven_ir::Footprint::of(&self.body).fields;
        for field in self
            .body
            .insts
            .iter_mut()
            .filter_map(|inst| inst.op.field_mut())
        {
            *field = FieldId(used.partition_point(|other| other.field < *field) as u32);
        }
        let operands = used.iter().map(|used| {
            let FieldOperand {
                read,
                previous,
                write,
            } = self.operands[used.field.index()];
            let write = write.filter(|_| used.write.is_some());
            FieldOperand {
                read: read.filter(|_| !used.taps.is_empty()),
                previous: previous.filter(|_| used.previous || write.is_some()),
                write,
            }
        });
        Launch {
            operands: operands.collect(),
            ..self
        }
    }
}
