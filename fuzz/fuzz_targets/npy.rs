//! The reader of `.npy` files, as `--load` uses it for a field, a profile and arrays.

#![no_main]

use std::cell::RefCell;
use std::sync::LazyLock;

use alfven::__private::Dynamic;
use alfven::{Run, Simulation};
use alfven_ir::Precision;
use tempfile::TempDir;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

thread_local! {
    /// Building these takes far longer than reading a file.
    static SIMULATIONS: RefCell<[Simulation<Dynamic>; 2]> =
        RefCell::new([Precision::F64, Precision::F32].map(alfven_fuzz::simulation));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = FOLDER.path().join("input.npy");
    std::fs::write(&file, bytes).unwrap();
    SIMULATIONS.with_borrow_mut(|simulations| {
        // The last byte is data, so the precision can change while the header stays.
        let simulation = &mut simulations[usize::from(bytes.last().unwrap_or(&0) % 2)];
        for name in ["WAVE", "MEMORY", "weights", "counts"] {
            let run = Run::new().init("").step("blur").steps(0).allow_nan();
            if let Err(error) = run.load(name, &file).execute(simulation) {
                assert!(error.to_string().contains("input.npy"), "{error}");
            }
        }
    });
});
