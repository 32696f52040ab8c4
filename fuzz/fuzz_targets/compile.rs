//! The whole front end, from text to IR.

#![no_main]

use alfven_frontend::{Options, compile};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(input) = alfven_fuzz::model(bytes) else {
        return;
    };
    if let Err(report) = compile(&input, &Options::default()) {
        assert!(report.to_string().contains("error: "));
    }
});
