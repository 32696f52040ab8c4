//! The reader of `.conf` files and of `--set`, and the defaults that follow from what it reads.

#![no_main]

use std::sync::{Arc, LazyLock};

use alfven_frontend::Options;
use alfven_ir::{Model, Settings};

/// A parameter of every kind. `seeds/every_kind.conf` sets them all.
const TEXT: &str = "
    enum Law { LINEAR, QUADRATIC }
    struct Drag { real3 wind  int count }
    real strength  float narrow  int count  uint mask  long wide  size_t bytes  bool forced
    run_const Law law  Drag drag  complex mode  Matrix turn  input real dt
    real weights[3]  int pairs[2][2]  gmem real per_plane[AC_mlocal.z]  gmem bool switches[count]
    real derived = strength / count";

static MODEL: LazyLock<Arc<Model>> =
    LazyLock::new(|| alfven_fuzz::compiled(TEXT, &Options::default()));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let mut settings = Settings::new(MODEL.clone());
    let messages = match alfven_conf::apply(&mut settings, &text, "run.conf") {
        Ok(warnings) => warnings,
        Err(error) => vec![error.to_string()],
    };
    assert!(messages.iter().all(|text| text.starts_with("run.conf:")));
    // From here on an error is as good as a value: only a panic or a hang is a fault.
    let _ = alfven_conf::assign(&mut settings, text.lines().last().unwrap_or_default());
    for name in ["derived", "AC_inv_ds", "AC_mlocal_products"] {
        let _ = settings.named(name);
    }
});
