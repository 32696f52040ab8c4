//! The reader of a snapshot's `manifest.json`, and what trusts it: reading fields, and a restart.

#![no_main]

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use alfven::{Run, Snapshot};
use alfven_ir::Precision;
use tempfile::TempDir;

/// A copy of a snapshot, whose manifest each input replaces.
static FOLDER: LazyLock<TempDir> = LazyLock::new(|| {
    let original = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../tests/released/0.1.0/runs/f64/out/step-000000006");
    let copy = TempDir::new().unwrap();
    for folder in ["", "state"] {
        fs::create_dir_all(copy.path().join(folder)).unwrap();
        for entry in fs::read_dir(original.join(folder)).unwrap().flatten() {
            if entry.path().is_file() {
                fs::copy(
                    entry.path(),
                    copy.path().join(folder).join(entry.file_name()),
                )
                .unwrap();
            }
        }
    }
    copy
});

/// The text with the right checksum. Without that, no change would get past the first check.
fn with_checksum(bytes: &[u8]) -> Option<String> {
    const BLANK: &str = "0000000000000000";
    let mut tree: serde_json::Value = serde_json::from_slice(bytes).ok()?;
    *tree.get_mut("checksum")? = BLANK.into();
    let text = tree.to_string();
    let checksum = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()));
    Some(text.replacen(BLANK, &checksum, 1))
}

// An error is as good as a result here: only a panic, a hang or a huge allocation is a fault.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let manifest = with_checksum(bytes).map_or_else(|| bytes.to_vec(), String::into_bytes);
    fs::write(FOLDER.path().join("manifest.json"), manifest).unwrap();
    let Ok(snapshot) = Snapshot::open(FOLDER.path()) else {
        return;
    };
    let _ = snapshot.conf();
    for field in snapshot.fields() {
        let _ = snapshot.read(field, snapshot.size().map(|points| 0..points));
    }
    for (snapshot, precision) in [
        (snapshot.clone(), Precision::F64),
        (snapshot.regrid(), Precision::F32),
    ] {
        let run = Run::new().step("limit").feed("dt", "dt_max").steps(1);
        let _ = (run.restart(snapshot)).execute(&mut alfven_fuzz::simulation(precision));
    }
});
