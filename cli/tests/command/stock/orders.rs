//! The files `STOP` and `RELOAD`.

use super::{RUN, add_to_conf, desk, saved};
use crate::{Desk, wait_until};
use std::fs::File;
use std::process::{Child, Stdio};

/// A run with no end in sight, whose messages go to the file `log`.
struct Endless(Child);

impl Endless {
    fn start(desk: &Desk, options: &str) -> Self {
        add_to_conf(
            desk,
            "AC_max_steps = 2000000000; AC_bin_steps = 0; AC_save_steps = 1000",
        );
        let mut command = desk.command(&format!("{RUN} --out out --ranks 2 {options}"));
        let log = File::create(desk.path("log")).unwrap();
        let run = Endless(command.stdout(Stdio::null()).stderr(log).spawn().unwrap());
        wait_until(|| desk.path("out/series.csv").exists());
        run
    }

    fn ends_well(mut self) {
        wait_until(|| self.0.try_wait().unwrap().is_some());
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Endless {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn stop_saves_and_ends_a_run_that_began_before_it() {
    let desk = desk();
    let run = Endless::start(&desk, "");
    desk.write("out/STOP", "");
    run.ends_well();
    assert!(
        desk.text("log")
            .contains("stopped by the file STOP. To resume")
    );
    let step = desk.snapshot("out").clock().step();
    desk.succeeds(&format!("{RUN} --out out --restart out --steps 3"));
    assert_eq!(desk.snapshot("out").clock().step(), step + 3);
}

#[test]
fn reload_takes_the_changed_lines_or_else_none() {
    let desk = desk();
    let run = Endless::start(&desk, "--set AC_relhel=1");
    let conf = desk.text("stock/run.conf");
    for (lines, answer) in [
        ("AC_cdt = five", "expected a real number"),
        ("AC_cdt = nan", "`AC_cdt` has become NaN"),
        ("AC_cdt = 2; AC_dsx = 1", "`AC_dsx` cannot"),
        (
            "AC_cdt = 2; AC_lforcing = false",
            "`AC_lforcing` cannot change",
        ),
        ("AC_cdt = 2; AC_kmax = 1", "no vector of whole numbers"),
        ("AC_nu_visc = 1e3", "new values for `AC_nu_visc`"),
    ] {
        desk.write("stock/run.conf", format!("{conf}{lines}"));
        desk.write("RELOAD", "");
        wait_until(|| desk.text("log").contains(answer));
    }
    desk.write(
        "stock/run.conf",
        format!("{conf}AC_nu_visc = 0.5; AC_max_steps = 1"),
    );
    desk.write("out/RELOAD", "");
    run.ends_well();
    let names = ["AC_cdt", "AC_kmax", "AC_relhel", "AC_nu_visc"];
    assert_eq!(saved(&desk, "out", names), [1.0, 2.5, 1.0, 0.5]);
}
