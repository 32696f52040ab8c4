//! The preprocessor, both parsers and the rendering of their errors.

#![no_main]

use alfven_frontend::syntax::{ParseOptions, parse};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(input) = alfven_fuzz::model(bytes) else {
        return;
    };
    let parsed = parse(&input, &ParseOptions::default());
    for diagnostic in &parsed.diagnostics {
        assert!(diagnostic.render(&parsed.sources).contains(": "));
    }
});
