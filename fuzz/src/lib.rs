//! What the fuzz targets share. `docs/testing.md` says how to run them.

use std::sync::{Arc, LazyLock};

use alfven::__private::{Dynamic, builder};
use alfven::{Device, Simulation};
use alfven_frontend::{Input, Options, compile};
use alfven_ir::{Model, Precision};

/// The model spelt by `bytes`, unless it could read a file of this machine. Text without a folder
/// can do so only through an absolute path or an environment variable.
pub fn model(bytes: &[u8]) -> Option<Input> {
    let text = String::from_utf8_lossy(bytes);
    let leaves_the_library = ["\"/", "</", "$"].iter().any(|start| text.contains(start));
    (!leaves_the_library).then(|| Input::text(text))
}

/// Compiles a model that belongs to a target.
pub fn compiled(text: &str, options: &Options) -> Arc<Model> {
    let outcome = compile(&Input::text(text), options);
    Arc::new(outcome.unwrap_or_else(|report| panic!("{report}")).model)
}

/// A fresh simulation of the model whose snapshots are in `tests/released`. It has every kind of state,
/// and those files make good seeds.
pub fn simulation(precision: Precision) -> Simulation<Dynamic> {
    static MODELS: LazyLock<[Arc<Model>; 2]> = LazyLock::new(|| {
        [Precision::F64, Precision::F32].map(|precision| {
            let options = Options {
                precision,
                ..Options::default()
            };
            compiled(
                include_str!("../../tests/released/0.1.0/runs/model.ac"),
                &options,
            )
        })
    });
    builder(MODELS[usize::from(precision == Precision::F32)].clone())
        .conf_text(include_str!("../../tests/released/0.1.0/runs/start.conf"))
        .device(Device::Reference)
        .build()
        .expect("the released model is sound")
}
