//! Compiles the examples of the manual.

use crate::compiled;

#[test]
fn every_example_of_the_language_page_compiles_without_a_warning() {
    let page = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/language.md"
    ))
    .unwrap();
    let page = page.replace("\r\n", "\n");
    let examples: Vec<&str> = page
        .split("```ac\n")
        .skip(1)
        .filter_map(|rest| rest.split("```").next())
        .collect();
    assert!(examples.len() >= 10);
    for example in examples {
        let report = compiled(example).report;
        assert!(report.diagnostics.is_empty(), "{report}");
    }
}
