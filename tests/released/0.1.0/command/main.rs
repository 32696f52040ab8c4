//! What users did with the command of release 0.1.0, and what they stored with it.

// This file is never edited, so it cannot follow later lints.
#![allow(warnings, clippy::all)]

mod flags;
mod snapshots;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// A folder to work in.
struct Desk(tempfile::TempDir);

impl Desk {
    /// It starts as a copy of this folder of the release.
    fn with(folder: &str) -> Self {
        let desk = Desk(tempfile::tempdir().unwrap());
        let release = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/released/0.1.0");
        copy_folder(&release.join(folder), desk.0.path());
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs a line as a shell would: variables first, then the command's arguments.
    fn output(&self, line: &str) -> Output {
        let words = shlex::split(line).unwrap();
        let variables = Vec::from_iter(words.iter().map_while(|word| word.split_once('=')));
        let mut command = Command::new(env!("CARGO_BIN_EXE_alfven"));
        command.args(&words[variables.len()..]).envs(variables);
        command.current_dir(self.0.path()).output().unwrap()
    }

    /// The standard output of a line that must succeed.
    #[track_caller]
    fn succeeds(&self, line: &str) -> String {
        let output = self.output(line);
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{line}\n{errors}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn ends_with_status(&self, status: i32, line: &str) {
        assert_eq!(self.output(line).status.code(), Some(status), "{line}");
    }

    /// The numbers of a field's `.npy` file, read without Alfven.
    #[track_caller]
    fn numbers(&self, file: &str) -> Vec<f64> {
        let bytes = fs::read(self.path(file)).unwrap();
        let (header, data) = bytes.split_at(128);
        if String::from_utf8_lossy(header).contains("<f4") {
            let singles = data.as_chunks().0.iter();
            return Vec::from_iter(singles.map(|&bytes| f64::from(f32::from_le_bytes(bytes))));
        }
        let doubles = data.as_chunks().0.iter();
        Vec::from_iter(doubles.map(|&bytes| f64::from_le_bytes(bytes)))
    }

    /// One column of a CSV file.
    #[track_caller]
    fn column(&self, file: &str, name: &str) -> Vec<f64> {
        let text = self.text(file);
        let mut rows = text.lines().map(|row| row.split(','));
        let at = rows.next().unwrap().position(|title| title == name);
        let at = at.unwrap_or_else(|| panic!("{file} has no column {name}"));
        Vec::from_iter(rows.map(|mut row| row.nth(at).unwrap().parse::<f64>().unwrap()))
    }

    fn manifest(&self, snapshot: &str) -> serde_json::Value {
        serde_json::from_str(&self.text(&format!("{snapshot}/manifest.json"))).unwrap()
    }
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        match fs::read_link(&from) {
            Ok(target) => std::os::unix::fs::symlink(target, to).unwrap(),
            Err(_) if from.is_dir() => copy_folder(&from, &to),
            Err(_) => drop(fs::copy(from, to).unwrap()),
        }
    }
}
