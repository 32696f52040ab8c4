//! Compiles each model in `tests/diagnostics`.
//!
//! A comment `// error: TEXT` or `// warning: TEXT` expects a diagnostic that points at its line and
//! whose rendering holds TEXT; ` ... ` separates several pieces of text. Any other diagnostic fails.

use std::fs;
use std::path::Path;

use alfven_frontend::{Input, Options, compile};

fn expectation(line: &str) -> Option<Vec<&str>> {
    let (_, comment) = line.split_once("// ")?;
    let (severity, text) = comment.split_once(": ")?;
    matches!(severity, "error" | "warning").then(|| text.split(" ... ").chain([severity]).collect())
}

fn mismatches(path: &Path) -> Vec<String> {
    let text = fs::read_to_string(path).unwrap();
    // The expectations must not show up in the rendered source lines.
    let code: Vec<&str> = text
        .lines()
        .map(|line| line.split("// ").next().unwrap())
        .collect();
    let report = compile(&Input::text(code.join("\n")), &Options::default())
        .map_or_else(|report| *report, |compiled| compiled.report);
    let mut expected: Vec<_> = text.lines().map(expectation).collect();
    let mut mismatches = Vec::new();
    for diagnostic in &report.diagnostics {
        let rendered = diagnostic.render(&report.sources);
        let line = diagnostic
            .user_span(&report.sources)
            .map(|span| report.sources.location(span).line - 1);
        let pieces = line.and_then(|line| expected[line].take());
        if !pieces.is_some_and(|pieces| pieces.iter().all(|piece| rendered.contains(piece))) {
            mismatches.push(format!("{}: unexpected {rendered}", path.display()));
        }
    }
    for (line, pieces) in expected.iter().enumerate() {
        mismatches.extend(
            pieces
                .as_ref()
                .map(|pieces| format!("{}:{}: missing {pieces:?}", path.display(), line + 1)),
        );
    }
    mismatches
}

#[test]
fn each_model_gives_exactly_the_diagnostics_in_its_comments() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/diagnostics");
    let paths: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!paths.is_empty());
    let mismatches: Vec<String> = paths.iter().flat_map(|path| mismatches(path)).collect();
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
fn a_tolerant_compilation_puts_a_kernels_errors_off_until_its_launch() {
    let input =
        Input::text("Field F\nKernel good() { write(F, 1.0) }\nKernel bad() { write(F, nowhere) }");
    assert!(compile(&input, &Options::default()).is_err());
    let model = compile(
        &input,
        &Options {
            tolerant: true,
            ..Options::default()
        },
    )
    .unwrap()
    .model;
    let failure = |index: usize| {
        alfven_ir::Routine::new("", model.precision, &model.kernels[index].body).failure
    };
    assert_eq!(failure(0), None);
    let (message, at) = failure(1).unwrap();
    assert!(message.contains("unknown name `nowhere`"), "{message}");
    assert_eq!(model.describe(at), "model.ac:3");
}
