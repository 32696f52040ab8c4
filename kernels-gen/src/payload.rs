//! What a program holds of a model: the IR, the `.conf` and the portable PTX.

use crate::failure::Failure;
use alfven_codegen::ptx;
use alfven_conf as conf;
use alfven_ir::{Model, Settings};
use proc_macro2::{Literal, TokenStream};
use quote::quote;
use std::path::Path;
use std::sync::Arc;

pub(crate) struct Payload {
    /// The constant `PTX` and the function `definition`.
    pub items: TokenStream,
    /// About the `.conf` and the defaults, one a line.
    pub warnings: Vec<String>,
}

/// The settings of a `.conf`, its text, and the warnings about it.
pub(crate) fn configured(
    model: &Arc<Model>,
    conf_file: Option<&Path>,
) -> Result<(Settings, String, Vec<String>), Failure> {
    let mut settings = Settings::new(model.clone());
    let (mut text, mut warnings) = (String::new(), Vec::new());
    if let Some(path) = conf_file {
        let name = path.display().to_string();
        text = conf::read(path)
            .map_err(|error| Failure::in_conf(format!("cannot read `{name}`: {error}")))?;
        warnings = conf::apply(&mut settings, &text, &name).map_err(Failure::in_conf)?;
    }
    Ok((settings, text, warnings))
}

pub(crate) fn build(model: &Arc<Model>, conf_file: Option<&Path>) -> Result<Payload, Failure> {
    let (mut settings, text, mut warnings) = configured(model, conf_file)?;
    warnings.extend(settings.take_range_warnings());
    let ir = Literal::byte_string(&postcard::to_allocvec(&**model).expect("the IR is plain data"));
    let ptx = ptx::embedded::module(&crate::planned::routines(settings));
    let items = quote! {
        /// Every kernel as PTX for sm_75 and later. A simulation runs this code until the driver has compiled
        /// the code that is fitted to its grid and its GPU.
        pub const PTX: &str = #ptx;

        fn definition() -> ::alfven::__private::Definition {
            ::alfven::__private::definition(#ir, #text, PTX)
        }
    };
    Ok(Payload { items, warnings })
}
