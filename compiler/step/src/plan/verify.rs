//! Checks that a plan keeps the rules of the step IR. A flaw is always a bug in Alfven.

use alfven_ir::{FieldId, Footprint, Side};
use rustc_hash::FxHashMap;

use super::{Launch, Node, Plan, Version};

/// Follows the buffers through a plan, and names the first rule that is broken.
pub fn verify(plan: &Plan) -> Result<(), String> {
    let mut buffers = Buffers {
        plan,
        contents: FxHashMap::default(),
    };
    for passage in &plan.fields {
        [Some(passage.first.0), passage.first.1]
            .into_iter()
            .flatten()
            .for_each(|version| buffers.put(version));
    }
    for (position, node) in plan.nodes.iter().enumerate() {
        buffers
            .run(node)
            .map_err(|rule| format!("node {position} {rule}"))?;
    }
    for passage in &plan.fields {
        let mut order: Vec<u8> = (0..plan.exit.fields[passage.field.index()].buffers).collect();
        passage
            .trades
            .iter()
            .for_each(|&[a, b]| order.swap(a.into(), b.into()));
        for (version, buffer) in passage
            .outliving()
            .into_iter()
            .zip(order)
            .filter_map(|(version, buffer)| Some((version?, buffer)))
        {
            require(
                buffers.has(version) && plan[version].buffer == buffer,
                "a field ends in the wrong buffer",
            )?;
        }
    }
    Ok(())
}

fn require(holds: bool, rule: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(rule)
}

struct Buffers<'a> {
    plan: &'a Plan,
    contents: FxHashMap<(FieldId, u8), Version>,
}

impl Buffers<'_> {
    fn of(&self, version: Version) -> (FieldId, u8) {
        (self.plan[version].field, self.plan[version].buffer)
    }

    fn put(&mut self, version: Version) {
        self.contents.insert(self.of(version), version);
    }

    fn has(&self, version: Version) -> bool {
        self.contents.get(&self.of(version)) == Some(&version)
    }

    fn run(&mut self, node: &Node) -> Result<(), &'static str> {
        require(
            node.uses().into_iter().all(|version| self.has(version)),
            "reads a version that is not there",
        )?;
        match node {
            Node::Copy(from, to) => {
                require(self.of(*from) != self.of(*to), "copies a buffer to itself")?;
                self.put(*to);
            }
            Node::Launch(launch) => {
                self.check_operands(launch)?;
                let has_buffer = |version| self.plan.exit.is_filled(self.of(version).0);
                require(launch.changed().all(has_buffer), "changes the shared zeros")?;
                launch
                    .operands
                    .iter()
                    .filter_map(|operand| operand.write)
                    .for_each(|version| self.put(version));
            }
            Node::Exchange(_) | Node::Wrap(..) | Node::Set(..) | Node::ShareLines(_) => {}
        }
        Ok(())
    }

    fn check_operands(&self, launch: &Launch) -> Result<(), &'static str> {
        require(alfven_ir::verify(&launch.body).is_ok(), "has flawed code")?;
        for used in Footprint::of(&launch.body).fields {
            let operand = launch
                .operands
                .get(used.field.index())
                .ok_or("lacks an operand")?;
            let writes =
                used.write.is_some() || !used.indexed[Side::Out as usize].stores.is_empty();
            require(
                operand.read.is_some() || !used.touches(Side::In),
                "reads no version",
            )?;
            require(
                operand.previous.is_some() || !used.previous,
                "has no version for `previous`",
            )?;
            require(
                operand.write.is_some() == writes,
                "does not write what it says",
            )?;
            let Some(written) = operand.write.map(|version| self.of(version)) else {
                continue;
            };
            let is_there = |version: Version| self.of(version) == written;
            require(
                operand.previous.is_none_or(is_there),
                "writes beside its `previous`",
            )?;
            require(
                !(operand.read.is_some_and(is_there) && used.reads_off_centre()),
                "overwrites neighbours",
            )?;
            let mut others = launch
                .operands
                .iter()
                .enumerate()
                .filter(|&(number, _)| number != used.field.index());
            require(
                !others.any(|(_, other)| other.sides().into_iter().any(is_there)),
                "binds a written buffer twice",
            )?;
        }
        Ok(())
    }
}
