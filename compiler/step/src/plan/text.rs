//! The text form of a plan, for `alfven emit plan`, snapshots and bug reports.
//!
//! `T.1` is version 1 of the field `T`, and `T.1@0` says that it is put in the field's buffer 0.

use std::fmt::{self, Display, Formatter};

use alfven_ir::{Footprint, Model};

use super::{Application, Exchange, Launch, Node, Plan, Purpose, Scan, ScanPart, Supply, Version};
use crate::{Reach, axis_of};

/// A plan with the model that names its parts.
pub struct PlanText<'a>(pub &'a Plan, pub &'a Model);

fn list(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

fn axes(axes: [bool; 3]) -> String {
    "xyz"
        .chars()
        .zip(axes)
        .filter(|&(_, is_on)| is_on)
        .map(|(name, _)| name)
        .collect()
}

/// Such as `x-1+1 y+2`: the layers below and above the interior.
fn layers(reach: &Reach) -> String {
    let along = |(axis, name): (usize, char)| {
        let sides = reach
            .depth(axis)
            .into_iter()
            .zip(['-', '+'])
            .filter(|&(depth, _)| depth > 0);
        let sides: String = sides
            .map(|(depth, sign)| format!("{sign}{depth}"))
            .collect();
        (!sides.is_empty()).then(|| format!("{name}{sides}"))
    };
    Vec::from_iter("xyz".chars().enumerate().filter_map(along)).join(" ")
}

/// The counts of a scan's launches and exchanges.
fn parts(scan: &Scan) -> Vec<String> {
    let exchanges = scan
        .parts
        .iter()
        .filter(|&&part| part == ScanPart::Exchange)
        .count();
    let counts = [
        (scan.parts.len() - exchanges, "launch", "es"),
        (exchanges, "exchange", "s"),
    ];
    let spell =
        |(count, noun, plural)| format!("{count} {noun}{}", if count == 1 { "" } else { plural });
    counts
        .into_iter()
        .filter(|it| it.0 > 0)
        .map(spell)
        .collect()
}

impl PlanText<'_> {
    fn version(&self, version: Version) -> String {
        let PlanText(plan, model) = self;
        let field = plan[version].field;
        let older = plan.versions[..version.0 as usize]
            .iter()
            .filter(|other| other.field == field);
        format!("{}.{}", model[field].name, older.count())
    }

    fn placed(&self, version: Version) -> String {
        format!("{}@{}", self.version(version), self.0[version].buffer)
    }

    fn exchange(&self, f: &mut Formatter, exchange: &Exchange) -> fmt::Result {
        let what = match exchange.from {
            Supply::Interiors { .. } => "exchange",
            Supply::Deep { .. } => "exchange deep layers of",
            Supply::Walls { .. } => "exchange the walls of",
        };
        let ghosts = exchange
            .ghosts
            .iter()
            .map(|(version, reach)| format!("{} ({})", self.version(*version), layers(reach)));
        let beside = if exchange.rim.is_some() {
            ", beside the inner box of the next call"
        } else {
            ""
        };
        writeln!(f, "{what} {}{beside}", list(ghosts))
    }

    fn conditions(&self, f: &mut Formatter, applications: &[Application]) -> fmt::Result {
        writeln!(f, "launch walls")?;
        // The faces of one condition share a line, which names each once however many regions it has.
        let mut lines: Vec<(&Application, Vec<[i32; 3]>)> = Vec::new();
        for application in applications {
            let is_alike = |other: &Application| {
                (other.condition, &other.versions) == (application.condition, &application.versions)
            };
            match lines.iter_mut().find(|(other, _)| is_alike(other)) {
                Some((_, faces)) if faces.contains(&application.normal) => {}
                Some((_, faces)) => faces.push(application.normal),
                None => lines.push((application, vec![application.normal])),
            }
        }
        for (application, faces) in lines {
            let face = |normal: [i32; 3]| {
                let axis = axis_of(normal);
                format!(
                    "{} {}",
                    ["x", "y", "z"][axis],
                    if normal[axis] < 0 { "low" } else { "high" }
                )
            };
            let condition = &self.1[application.condition];
            writeln!(
                f,
                "    {} at {}: {}, line {}",
                list(
                    application
                        .versions
                        .iter()
                        .map(|&version| self.version(version))
                ),
                list(faces.into_iter().map(face)),
                condition.name,
                condition.origin.at.line
            )?;
        }
        Ok(())
    }

    fn launch(&self, f: &mut Formatter, launch: &Launch) -> fmt::Result {
        let model = self.1;
        match &launch.purpose {
            Purpose::Conditions(applications) => return self.conditions(f, applications),
            Purpose::GhostSums(kernel) => {
                return writeln!(
                    f,
                    "launch {} at the ghosts of a profile",
                    model[*kernel].name
                );
            }
            Purpose::Shift(name) => {
                let versions = launch.operands.iter().map(|it| self.version(it.sides()[0]));
                return writeln!(f, "launch {name} at the ghosts of {}", list(versions));
            }
            Purpose::Inflow(kernel) => writeln!(f, "launch the inflow of {}", model[*kernel].name)?,
            Purpose::ByHand(kernel) => writeln!(f, "launch {}", model[*kernel].name)?,
            Purpose::Calls { kernels, is_lifted } => {
                let names =
                    Vec::from_iter(kernels.iter().map(|&kernel| model[kernel].name.as_str()));
                writeln!(
                    f,
                    "launch {}{}",
                    if *is_lifted { "the reductions of " } else { "" },
                    names.join(" + ")
                )?;
            }
        }
        let footprint = Footprint::of(&launch.body);
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for used in &footprint.fields {
            let operand = launch.operands[used.field.index()];
            let reach = Reach::of_offsets(used.taps.iter().copied());
            reads.extend(operand.read.map(|version| match reach.is_empty() {
                true => self.version(version),
                false => format!("{} ({})", self.version(version), layers(&reach)),
            }));
            reads.extend(
                operand
                    .previous
                    .filter(|_| used.previous)
                    .map(|version| self.version(version)),
            );
            writes.extend(operand.write.map(|version| self.placed(version)));
        }
        for used in &footprint.arrays {
            let is_stored = used.indexed.iter().any(|side| !side.stores.is_empty());
            if is_stored { &mut writes } else { &mut reads }.push(model[used.array].name.clone());
        }
        let mut reduces: Vec<String> = footprint
            .reductions
            .iter()
            .map(|used| model[used.target].name.clone())
            .collect();
        reduces.dedup();
        let wraps = Some(axes(launch.wrap)).filter(|axes| !axes.is_empty());
        let rows = [
            ("reads", reads),
            ("writes", writes),
            ("reduces into", reduces),
            ("wraps", Vec::from_iter(wraps)),
            (
                "scans with",
                launch.scan.as_deref().map_or(Vec::new(), parts),
            ),
            (
                "not fused:",
                Vec::from_iter(launch.apart_because.map(str::to_owned)),
            ),
        ];
        rows.into_iter()
            .filter(|(_, items)| !items.is_empty())
            .try_for_each(|(label, items)| writeln!(f, "    {label} {}", list(items)))
    }
}

impl Display for PlanText<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let PlanText(plan, model) = self;
        for passage in &plan.fields {
            let gained = u8::from(passage.gains_out) + passage.gains_spares;
            if gained > 0 {
                let buffers = plan.exit.fields[passage.field.index()].buffers;
                writeln!(
                    f,
                    "allocate for {}, which then has {buffers} buffers",
                    model[passage.field].name
                )?;
            }
        }
        for node in &plan.nodes {
            match node {
                Node::Exchange(exchange) => self.exchange(f, exchange)?,
                Node::Wrap(version, along) => {
                    writeln!(f, "wrap {} along {}", self.version(*version), axes(*along))?
                }
                Node::Copy(from, to) => {
                    writeln!(f, "copy {} to {}", self.version(*from), self.placed(*to))?
                }
                Node::ShareLines(_) => writeln!(f, "share the lines along y")?,
                Node::Launch(launch) => self.launch(f, launch)?,
                Node::Set(output, ..) => writeln!(f, "set {}", model[*output].name)?,
            }
        }
        Ok(())
    }
}
