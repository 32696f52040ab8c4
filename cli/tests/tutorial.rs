//! Follows docs/tutorial.md as a reader would.

use std::path::Path;
use std::process::Command;

/// Runs each `sh` block, and saves each other block in the file that the text before it ends with.
#[test]
fn the_tutorial_works() {
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/tutorial.md");
    let page = std::fs::read_to_string(page).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let tools = Path::new(env!("CARGO_BIN_EXE_alfven"))
        .parent()
        .unwrap()
        .to_owned();
    let search_path = std::env::var_os("PATH").unwrap();
    let search_path = std::env::join_paths(
        [tools]
            .into_iter()
            .chain(std::env::split_paths(&search_path)),
    )
    .unwrap();

    let parts: Vec<&str> = page.split("```").collect();
    for pair in parts.chunks_exact(2) {
        let (language, code) = pair[1].split_once('\n').unwrap();
        if language != "sh" {
            let file = pair[0]
                .trim_end()
                .strip_suffix("`:")
                .and_then(|text| text.rsplit('`').next());
            std::fs::write(folder.path().join(file.expect("a file is named")), code).unwrap();
        } else if code.contains("mpirun") && !cfg!(feature = "mpi") {
            eprintln!("not run, since this build lacks the mpi feature:\n{code}");
        } else {
            let output = Command::new("sh")
                .args(["-ec", code])
                .env("PATH", &search_path)
                .current_dir(&folder)
                .output()
                .unwrap();
            assert!(
                output.status.success(),
                "{code}\n{}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
    }
    for picture in ["height.png", "ripples.gif", "energy.png"] {
        assert!(
            std::fs::metadata(folder.path().join(picture))
                .unwrap()
                .len()
                > 1000,
            "{picture}"
        );
    }
}
