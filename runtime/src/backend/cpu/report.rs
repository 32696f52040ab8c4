//! What `alfven bench` is told about a routine.

use super::course::Tactic;
use super::queue::LaunchQueue;
use super::schedule::Schedule;
use crate::backend::{Description, Prepared};
use alfven_codegen::cpu::InstructionSet;

pub fn describe(queue: &LaunchQueue, prepared: Prepared, set: InstructionSet) -> Description {
    let program = queue
        .routine(prepared)
        .kernel
        .as_ref()
        .map(|kernel| &kernel.program);
    let mut description = Description {
        schedule: set.to_string(),
        reason: "it has not run on the whole grid".to_owned(),
        fused_calls: 1,
        registers: program.map(|program| program.registers as u32),
        spilled_bytes: program.map(|program| program.spilled_bytes as u32),
    };
    let Some(course) = queue.course_of(prepared) else {
        return description;
    };
    let batch = &course.batch;
    let sweeps = course.legs.iter().map(|leg| {
        (
            leg,
            Vec::from_iter(
                batch
                    .calls(leg.stages.clone())
                    .map(|stage| batch.routines[stage].0),
            ),
        )
    });
    let own = sweeps.filter(|(_, calls)| calls.contains(&prepared));
    let (leg, calls) = own
        .max_by_key(|(_, calls)| calls.len())
        .expect("it was in that course");

    let [columns, rows, planes] = leg.blocks.tile;
    description.schedule = match course.tactic {
        Tactic::Direct => format!("direct, {set}"),
        _ => format!(
            "march:columns={columns},rows={rows},planes={planes},fuse={}, {set}",
            calls.len()
        ),
    };
    // A step may call one routine several times, but hardly all of them.
    let repeats = calls
        .iter()
        .map(|own| calls.iter().filter(|&other| other == own).count());
    description.fused_calls = repeats.min().unwrap_or(1) as u32;
    let mut names: Vec<String> = Vec::new();
    for &call in &calls {
        let name = format!("`{}`", queue.routine(call).routine.name);
        names.extend((!names.contains(&name)).then_some(name));
    }
    let walls = match leg.stages.len() - calls.len() {
        0 => String::new(),
        count => format!(" and {count} launches at walls"),
    };
    let sharing = match (calls.len(), batch.calls(0..batch.shapes.len()).count()) {
        (1, _) if queue.schedule != Schedule::Free => "each call has its own sweep".to_owned(),
        (1, 1) => "it has its own sweep, as a reduction, an exchange, the host or an access by index comes between it and the other calls".to_owned(),
        (1, _) => "it has its own sweep, as sharing one would be no faster".to_owned(),
        (count, _) => format!("one sweep does {count} calls of {}{walls}", names.join(", ")),
    };
    description.reason = match queue.schedule {
        Schedule::Free => format!(
            "{sharing}; such tiles suit {} KiB of cache and move {:.1} reals for each vertex and call",
            leg.cache >> 10,
            leg.reals_moved / calls.len() as f64
        ),
        _ => format!("it was asked for; {sharing}"),
    };
    description
}
