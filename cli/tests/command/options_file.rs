//! `run.options` in a model's folder.

use crate::Desk;
use alfven::Run;
use alfven::dynamic::Setup;

/// After the start and `n` steps, `T` is `10 + n * rate` and what the source has added.
const MODEL: &str = "
Field T
real rate = 1.0
Kernel ten() { write(T, 10.0) }
Kernel grow() { write(T, T + rate) }
BoundConds box { periodic(BOUNDARY_XYZ) }";
const OPTIONS: &str = "\u{feff}# a job\r
--set 'AC_ngrid={1, 1, 1}' --set=rate=2 --backend reference -q \\\r
--init ten --step grow --steps 2  # so far\r
--source T:point.csv:amounts.csv --probe T:point.csv\r\n";

fn desk(more: &str) -> Desk {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("job")).unwrap();
    desk.write("job/model.ac", MODEL);
    desk.write("job/run.options", format!("{OPTIONS}{more}"));
    desk.write("job/point.csv", "0,0,0");
    desk.write("job/amounts.csv", "100\n0\n1000");
    desk
}

#[test]
fn a_folder_runs_with_no_further_option_and_those_that_are_given_win() {
    let desk = desk("--out out --overwrite");
    desk.succeeds("check job");
    desk.succeeds("run job --every 1");
    assert_eq!(desk.field("job/out", "T"), [114.0]);
    assert!(desk.path("job/out/probes/T.npy").exists());
    assert!(desk.succeeds("emit plan job").contains("launch grow"));
    desk.refuses("run job --restart job/out/step-000000001", "--overwrite");
    desk.succeeds("run job --set rate=3 --step grow,grow --steps 1 --out other");
    assert_eq!(desk.field("other", "T"), [116.0]);
    desk.write(
        "own.options",
        "--set AC_ngrid={1,1,1} --step grow --out own",
    );
    desk.succeeds("run job --options own.options --steps 5");
    assert_eq!(desk.field("own", "T"), [5.0]);
}

#[test]
fn a_program_starts_from_the_file_once_and_then_goes_on() -> alfven::Result<()> {
    let desk = desk("");
    let mut simulation = Setup::of(desk.path("job")).build()?;
    simulation.simulate(&Run::new())?;
    simulation.simulate(&Run::new().steps(1).out(desk.path("out")))?;
    assert_eq!(desk.field("out", "T"), [1116.0]);
    Ok(())
}

#[test]
fn a_fault_in_the_file_is_told_with_its_line() {
    for (line, cause) in [
        ("--untl 3", "there is no option `untl`"),
        ("until = 3", "expected an option"),
        ("--out --overwrite", "`--out` needs a value"),
        ("--steps soon", "the option `steps` cannot be `soon`"),
        ("--set 'a=1", "a quote is not closed"),
        ("--restart out", "`--restart` cannot stand in a file"),
    ] {
        desk(line).refuses("run job", &format!("job/run.options:5: {cause}"));
    }
}
