//! Every `ac` block in the manual compiles. One that opens with `// error: TEXT` is refused with TEXT.

use std::fs;

use alfven_frontend::{Input, Options, compile};

#[test]
fn the_examples_of_the_manual_compile() {
    let mut examples = 0;
    for page in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs")).unwrap() {
        let page = page.unwrap().path();
        if page.extension().is_none_or(|extension| extension != "md") {
            continue;
        }
        for block in fs::read_to_string(&page).unwrap().split("```ac\n").skip(1) {
            let (model, _) = block.split_once("```").unwrap();
            let refusal = model
                .strip_prefix("// error: ")
                .and_then(|rest| rest.lines().next());
            match (compile(&Input::text(model), &Options::default()), refusal) {
                (Ok(_), None) => {}
                (Ok(_), Some(text)) => panic!("{}: no error `{text}`", page.display()),
                (Err(report), text) => {
                    let report = report.to_string();
                    assert!(
                        text.is_some_and(|text| report.contains(text)),
                        "{}: {report}",
                        page.display()
                    );
                }
            }
            examples += 1;
        }
    }
    assert!(examples > 0);
}
