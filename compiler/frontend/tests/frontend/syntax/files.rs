//! Includes, and files as people save them.

use std::fs;

use alfven_frontend::syntax::{Input, ParseOptions, Parsed, parse};
use tempfile::TempDir;

use super::{parse_text, report, show, shown};

/// Writes `files` and parses the first, with the folder `extra` on the search path.
fn parse_files(files: &[(&str, &[u8])]) -> (Parsed, TempDir) {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let options = ParseOptions {
        include_dirs: vec![folder.path().join("extra")],
        ..ParseOptions::default()
    };
    (
        parse(&Input::Path(folder.path().join(files[0].0)), &options),
        folder,
    )
}

fn count(parsed: &Parsed, name: &str) -> usize {
    assert!(!parsed.has_errors(), "{}", report(parsed));
    parsed
        .model
        .items
        .iter()
        .filter(|item| &*show::name(item).name == name)
        .count()
}

#[test]
fn includes_start_from_the_main_file_then_the_including_file_then_the_search_path() {
    let (parsed, folder) = parse_files(&[
        ("main.ac", b"#include \"sub/first.h\""),
        (
            "sub/first.h",
            b"#include \"a.h\"\n#include <b.h>\n#include \"c.h\"",
        ),
        ("a.h", b"int main_a"),
        ("sub/a.h", b"int sub_a"),
        ("sub/b.h", b"int sub_b"),
        ("extra/b.h", b"int extra_b"),
        ("extra/c.h", b"int extra_c"),
    ]);
    assert_eq!(shown(&parsed), "int main_a\nint sub_b\nint extra_c");
    let read = ["a.h", "extra/c.h", "main.ac", "sub/b.h", "sub/first.h"]
        .map(|name| folder.path().join(name));
    assert_eq!(parsed.files_read, read);
}

#[test]
fn a_folder_includes_everything_below_it_and_pragma_once_holds() {
    let (parsed, _folder) = parse_files(&[
        (
            "main.ac",
            b"#include \"parts\"\n#include \"./parts/deep/../a.h\"\n#include \"parts/z.h\"",
        ),
        ("parts/a.h", b"#pragma once\nint a"),
        ("parts/deep/b.h", b"int b"),
        ("parts/z.h", b"int z"),
        ("parts/.z.h.swp", b"\0"),
    ]);
    assert_eq!(shown(&parsed), "int a\nint b\nint z\nint z");
}

#[test]
fn an_error_in_a_header_shows_how_it_was_included() {
    let (parsed, folder) = parse_files(&[
        ("main.ac", b"\n#include \"a.h\""),
        ("a.h", b"#include \"b.h\""),
        ("b.h", b"int int"),
    ]);
    let report = report(&parsed).replace(&format!("{}/", folder.path().display()), "");
    for part in [
        "--> b.h:1:5",
        "included from a.h:1:10",
        "included from main.ac:2:10",
    ] {
        assert!(report.contains(part), "{report}");
    }
}

#[test]
fn the_library_is_found_under_every_spelling_and_read_once() {
    let spellings = [
        "$NO_SUCH_HOME/acc-runtime/stdlib/grid",
        "../../../acc-runtime/stdlib/grid/",
        "../../stdlib/grid/funcs.h",
        "grid",
    ];
    let lines = spellings.map(|path| format!("#include \"{path}\"\n"));
    for text in lines.iter().chain([&lines.concat()]) {
        assert_eq!(count(&parse_text(text), "grid_center"), 1, "{text}");
    }
    assert_eq!(parse_text(&lines[0]).env_read, ["AC_HOME", "NO_SUCH_HOME"]);
    assert_eq!(
        count(
            &parse_text("#include \"../../standalone_params.h\""),
            "AC_dt_min"
        ),
        1
    );
}

#[test]
fn a_library_on_disk_wins_and_is_not_mixed_with_the_embedded_one() {
    let (parsed, _folder) = parse_files(&[
        ("main.ac", b"#include \"acc-runtime/stdlib/derivs.h\"\n#include \"acc-runtime/stdlib/derivs.h\"\n#include \"acc-runtime/stdlib/operators.h\""),
        ("acc-runtime/stdlib/derivs.h", b"int from_disk"),
    ]);
    assert_eq!(
        [
            count(&parsed, "from_disk"),
            count(&parsed, "derx"),
            count(&parsed, "hessian")
        ],
        [1, 0, 1]
    );
}

#[test]
fn headers_on_disk_find_each_other_without_their_environment_variable() {
    let (parsed, _folder) = parse_files(&[
        ("main.ac", b"#include \"stdlib/grid\""),
        (
            "stdlib/grid/funcs.h",
            b"#include \"$NO_SUCH_HOME/stdlib/units.h\"",
        ),
        ("stdlib/grid/vars.h", b"int first"),
        ("stdlib/units.h", b"int second"),
    ]);
    assert_eq!(shown(&parsed), "int first\nint second");
}

#[test]
fn environment_variables_are_replaced_in_paths() {
    // Cargo sets this one for every test.
    let parsed = parse_text("#include \"$CARGO_MANIFEST_DIR/stdlib/units.h\"");
    assert!(shown(&parsed).contains("AC_unit_mass"));
    assert!(
        report(&parse_text("#include \"$NO_SUCH_HOME/a.h\"")).contains("`NO_SUCH_HOME` is not set")
    );
}

#[test]
fn every_way_of_saving_a_file_gives_the_same_model() {
    let variants: [&[u8]; 5] = [
        b"#define A \\\n 1 // one\nint x = A\n",
        b"\xef\xbb\xbf#define A \\\r\n 1 // one\r\nint x = A\r\n",
        b"#define A \\\r 1 // one\rint x = A\r",
        b"#define A \\ \n 1 // Alfv\xe9n\nint x = A",
        b"  # define\tA 1 /* \xff\n */\nint\xc2\xa0x = A\x0c",
    ];
    for bytes in variants {
        let (parsed, _folder) = parse_files(&[("main.ac", bytes)]);
        assert_eq!(
            (shown(&parsed), report(&parsed)),
            ("int x = 1".into(), String::new())
        );
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    assert!(
        report(&parse_files(&[("main.ac", b"\xff\xfei\0n\0t\0")]).0).contains("save it as UTF-8")
    );
    let missing = parse(&Input::Path("no/such.ac".into()), &ParseOptions::default());
    assert!(report(&missing).starts_with("error: cannot read `no/such.ac`"));
}

#[test]
fn includes_that_never_end_are_refused() {
    let (parsed, _folder) =
        parse_files(&[("main.ac", b"#include \"main.ac\"\n#include \"main.ac\"")]);
    assert!(report(&parsed).contains("includes are nested more than 64 deep"));
}
