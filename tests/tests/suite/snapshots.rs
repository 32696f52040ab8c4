//! The IR and the PTX of the models in `snapshots/`, for a reviewer to read and for ptxas to assemble.

use alfven_codegen::ptx::{self, Preference};
use alfven_frontend::{Input, Options, compile};
use alfven_ir::{Model, Precision, Routine};
use std::path::Path;

fn model(name: &str, precision: Precision) -> Model {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("snapshots/{name}.ac"));
    let compiled = compile(
        &Input::Path(path),
        &Options {
            precision,
            ..Options::default()
        },
    );
    compiled.unwrap_or_else(|report| panic!("{report}")).model
}

fn assert_snapshot(name: String, text: String) {
    insta::with_settings!({ snapshot_path => "../../snapshots", prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

/// The host part is left out, since it numbers the parameters, of which most are built in.
#[test]
fn ir() {
    for name in ["control", "diffusion", "reduction"] {
        let model = model(name, Precision::F64);
        let routines = model.kernels.iter().map(|kernel| {
            Routine::new(&kernel.name, model.precision, &kernel.body)
                .body
                .to_string()
        });
        assert_snapshot(format!("{name}.ir"), routines.collect());
    }
}

#[test]
fn ptx() {
    let march = "march:threads=32x8";
    for (name, precision, arch, schedule) in [
        ("control", Precision::F32, 75, "direct"),
        ("diffusion", Precision::F64, 75, "direct"),
        ("diffusion", Precision::F64, 70, march),
        ("diffusion", Precision::F32, 80, march),
        ("reduction", Precision::F64, 75, "direct"),
    ] {
        let preference: Preference = schedule.parse().unwrap();
        let text = ptx::module(
            &ptx::every_kernel(&model(name, precision)),
            arch,
            &preference,
        );
        let kind = schedule.split(':').next().unwrap();
        assert_snapshot(
            format!("{name}.{kind}.{}.sm_{arch}", precision.real()),
            text,
        );
    }
}
