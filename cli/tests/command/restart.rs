//! A restart gives the bits of an unbroken run, or is refused.

use crate::{COUNTER, Desk, STATEFUL, errors};
use std::fs;

#[test]
fn kinds_16_and_17_all_state_comes_back_on_other_ranks_and_another_back_end() {
    let desk = Desk::new();
    let run = format!("{STATEFUL} --series-every 3");
    let start = format!("{run} --set strength=2 --set damping=0.1 --seed 7 --backend reference");
    desk.succeeds(&format!("{start} --steps 20 --out whole"));
    desk.succeeds(&format!("{start} --steps 10 --out parts --ranks 4"));
    assert!(desk.path("parts/latest/state/HEAT.ghosts.npy").exists());
    desk.succeeds(&format!(
        "{run} --steps 5 --out parts --restart parts/latest --ranks 3 --backend reference"
    ));
    desk.succeeds(&format!(
        "{run} --steps 5 --out parts --restart parts/latest --backend cpu"
    ));
    desk.assert_same_runs("whole", "parts");

    desk.succeeds(&format!(
        "{run} --steps 10 --out elsewhere --restart parts/step-000000010 --backend reference"
    ));
    desk.assert_same_runs("whole", "elsewhere");
}

#[test]
fn set_changes_a_parameter_and_an_overruled_conf_is_noted() {
    let desk = Desk::new();
    desk.write("a.conf", "dt = 8");
    desk.succeeds(&format!(
        "{COUNTER} --set dt=1 --steps 2 --out out --precision f32"
    ));
    let resume =
        "run counter.ac --backend reference --conf a.conf --steps 1 --out out --restart out";
    assert!(
        errors(&desk.command(resume).output().unwrap())
            .contains("`dt` keeps its value from the snapshot")
    );
    desk.succeeds(&format!("{resume} --set dt=0.5"));
    assert_eq!(desk.snapshot("out").clock().time(), 3.5);
}

#[test]
fn kind_16_another_mesh_precision_or_field_list_is_refused() {
    let desk = Desk::new();
    desk.succeeds(&format!("{COUNTER} --steps 1 --out out"));
    let resume = format!("{COUNTER} --restart out/latest --out next");
    desk.refuses(
        &format!("{resume} --set AC_ngrid={{3,4,5}}"),
        "AC_ngrid = {5,4,3}",
    );
    desk.refuses(&format!("{resume} --precision f32"), "its precision is f64");
    desk.refuses(
        &format!("{resume} -D BAD=WORSE"),
        "lacks the model's field `WORSE`",
    );
    assert!(!desk.path("next").exists());
}

#[test]
fn kind_18_a_damaged_file_is_refused_by_name() {
    let desk = Desk::new();
    desk.succeeds(&format!(
        "{STATEFUL} --backend reference --steps 2 --out out"
    ));
    let resume = format!("{STATEFUL} --backend reference --steps 0 --restart out --ranks 2");
    for name in [
        "manifest.json",
        "WAVE.npy",
        "state/WAVE.previous.npy",
        "state/HEAT.ghosts.npy",
        "state/MEMORY.npy",
    ] {
        let file = format!("out/latest/{name}");
        let sound = fs::read(desk.path(&file)).unwrap();
        let mut flipped = sound.clone();
        flipped[sound.len() - 30] ^= 1;
        for damaged in [&sound[..sound.len() - 1], &flipped] {
            desk.write(&file, damaged);
            desk.refuses(&resume, name);
        }
        desk.write(&file, sound);
    }
    desk.succeeds(&resume);
    let manifest = "out/latest/manifest.json";
    desk.write(
        manifest,
        desk.text(manifest)
            .replace("\"format\": 1", "\"format\": 2"),
    );
    desk.refuses(&resume, "has format 2");
}
