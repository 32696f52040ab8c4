//! Tests of the `alfven` command as a user runs it, and of `alfven::Run` as a program calls it.

mod basics;
mod checking;
mod chosen_fields;
mod clock;
mod grids;
mod hosts;
mod library;
mod loading;
mod narrow;
mod numbers;
mod options_file;
mod pictures;
mod plans;
mod regrid;
mod restart;
mod samples;
mod stock;
mod stopping;
mod storage;
mod walls;

use alfven::Snapshot;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

const COUNTER: &str = "run counter.ac --set AC_ngrid={5,4,3} --backend reference";
const STATEFUL: &str =
    "run stateful.ac --conf stateful.conf --step limit,advance --feed dt=dt_max --feed now=time";

fn in_package(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A folder to work in, which starts with a copy of `tests/models`.
struct Desk(tempfile::TempDir);

impl Desk {
    fn new() -> Self {
        let desk = Desk(tempfile::tempdir().unwrap());
        desk.copy_in("tests/models", ".");
        desk
    }

    /// With a model `m.ac`, which gains the periodic `BoundConds box`.
    fn with_model(text: &str) -> Self {
        let desk = Desk::new();
        desk.write(
            "m.ac",
            format!("{text}\nBoundConds box {{ periodic(BOUNDARY_XYZ) }}"),
        );
        desk
    }

    /// Copies the files of a folder of the package.
    fn copy_in(&self, from: &str, to: &str) {
        fs::create_dir_all(self.path(to)).unwrap();
        for entry in fs::read_dir(in_package(from)).unwrap().map(Result::unwrap) {
            if entry.path().is_file() {
                fs::copy(entry.path(), self.path(to).join(entry.file_name())).unwrap();
            }
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in a folder, in order.
    fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    }

    /// `line` is split into words as a shell would.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_alfven"));
        command
            .args(shlex::split(line).unwrap())
            .current_dir(self.0.path());
        command
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    fn succeeds(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}\n{}", errors(&output));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The messages of a command that must succeed, and say `note`.
    #[track_caller]
    fn notes(&self, line: &str, note: &str) -> String {
        let output = self.command(line).output().unwrap();
        let said = errors(&output);
        assert!(
            output.status.success() && said.contains(note),
            "{line}\nlacks `{note}`: {said}"
        );
        said
    }

    /// Checks that a command ends with status 1 and a message that holds `cause`.
    #[track_caller]
    fn refuses(&self, line: &str, cause: &str) {
        let output = self.command(line).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{line}\n{}", errors(&output));
        assert!(
            errors(&output).contains(cause),
            "{line}\nlacks `{cause}`: {}",
            errors(&output)
        );
        assert_eq!(output.stdout, b"");
    }

    #[track_caller]
    fn snapshot(&self, name: &str) -> Snapshot {
        Snapshot::open(self.path(name)).unwrap()
    }

    #[track_caller]
    fn field(&self, snapshot: &str, field: &str) -> Vec<f64> {
        let snapshot = self.snapshot(snapshot);
        snapshot
            .read(field, snapshot.size().map(|points| 0..points))
            .unwrap()
            .into_iter()
            .collect()
    }

    /// Checks that two runs have come to the same state, with the same history.
    #[track_caller]
    fn assert_same_runs(&self, a: &str, b: &str) {
        for file in ["latest/manifest.json", "series.csv"] {
            assert_eq!(
                self.text(&format!("{a}/{file}")),
                self.text(&format!("{b}/{file}"))
            );
        }
    }
}

fn errors(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// A NumPy file with elements of a kind such as `<f8`.
fn npy<const N: usize>(
    kind: &str,
    shape: &str,
    elements: impl IntoIterator<Item = [u8; N]>,
) -> Vec<u8> {
    let header = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': {shape}}}");
    let start = [
        &b"\x93NUMPY\x01\x00"[..],
        &[header.len() as u8, 0],
        header.as_bytes(),
    ];
    Vec::from_iter(
        start
            .concat()
            .into_iter()
            .chain(elements.into_iter().flatten()),
    )
}

/// The limit only tells a failure from a hang.
fn wait_until(mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(
            began.elapsed() < Duration::from_secs(120),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(2));
    }
}
