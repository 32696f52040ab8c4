//! The one generator behind the build script and the macros.

use crate::failure::Failure;
use crate::payload::Payload;
use crate::types::Types;
use crate::{Precision, handles, names, payload};
use alfven_frontend::{Compilation, Compiled, Input};
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// See the methods of [`crate::Build`].
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The width of `real`.
    pub precision: Precision,
    /// Each `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Folders to search for includes.
    pub includes: Vec<PathBuf>,
    /// The file whose values are built in.
    pub conf: Option<PathBuf>,
}

/// What to generate.
#[derive(Debug)]
pub struct Request {
    /// The attributes of the model's type.
    pub attributes: TokenStream,
    /// The visibility of the model's type and of its module.
    pub visibility: TokenStream,
    /// The name of the model's type.
    pub name: Ident,
    /// The model.
    pub input: Input,
    /// Where relative paths start.
    pub root: PathBuf,
    /// All else.
    pub options: Options,
}

/// A model as Rust.
#[derive(Debug)]
pub struct Generated {
    /// A module, and the model's type imported from it.
    pub items: TokenStream,
    /// The compiler's warnings, for a terminal.
    pub warnings: String,
    /// The files and folders on which the items depend.
    pub paths_read: Vec<PathBuf>,
    /// The environment variables on which they depend.
    pub variables_read: Vec<String>,
}

/// Compiles a model to Rust items.
pub fn generate(request: Request) -> Result<Generated, Vec<Failure>> {
    let conf = request
        .options
        .conf
        .as_ref()
        .map(|conf| request.root.join(conf));
    let Compiled {
        mut model,
        host_defines,
        report,
        ..
    } = compile(&request, conf.as_deref())?;
    for file in &mut model.files {
        *file = relative(Path::new(file), &request.root);
    }
    let model = Arc::new(model);
    let Payload {
        items: payload,
        warnings,
    } = payload::build(&model, conf.as_deref()).map_err(|failure| vec![failure])?;

    let Request {
        attributes,
        visibility,
        name,
        ..
    } = &request;
    let mut types = Types::new(&model, name);
    let defines = host_defines
        .iter()
        .filter_map(|define| Some((&*define.name.name, define.value?)));
    let (handles, aliases) = handles::all(&model, defines, &mut types);
    let (types, module) = (types.into_items(), names::module_of(name));
    let real = crate::types::scalar(model.precision.real());
    let module_doc = format!(" The model [`{name}`], with its enums, structs and PTX.");
    let doc = attributes
        .is_empty()
        .then(|| quote!(#[doc = " A model. Its constants are its handles."]));
    let aliases = aliases
        .map(|aliases| quote!(#[allow(unused_imports)] #visibility use #module::#aliases as _;));
    let items = quote! {
        #[doc = #module_doc]
        #[allow(dead_code, non_camel_case_types, non_snake_case, non_upper_case_globals)]
        #[allow(clippy::upper_case_acronyms, clippy::enum_variant_names, clippy::type_complexity)]
        #[allow(clippy::pedantic, clippy::nursery, rustdoc::bare_urls)]
        #visibility mod #module {
            #doc
            #attributes
            #[derive(Clone, Copy, Debug)]
            pub struct #name;

            #handles
            #types

            impl ::alfven::Model for #name {
                type Real = #real;

                fn definition() -> ::alfven::__private::Definition {
                    definition()
                }
            }

            #payload
        }
        #visibility use #module::#name;
        #aliases
    };
    let warnings = warnings
        .iter()
        .map(|warning| format!("\nwarning: {warning}"));
    let warnings = (report.to_string() + &String::from_iter(warnings))
        .trim()
        .to_owned();
    let paths_read = report.files_read.into_iter().chain(conf).collect();
    Ok(Generated {
        items,
        warnings,
        paths_read,
        variables_read: report.env_read,
    })
}

fn compile(request: &Request, conf: Option<&Path>) -> Result<Compiled, Vec<Failure>> {
    let (root, options) = (&request.root, &request.options);
    let input = match &request.input {
        Input::Path(path) => Input::Path(root.join(path)),
        text => text.clone(),
    };
    let options = alfven_frontend::Options {
        precision: match options.precision {
            Precision::F32 => alfven_ir::Precision::F32,
            Precision::F64 => alfven_ir::Precision::F64,
        },
        include_dirs: options
            .includes
            .iter()
            .map(|folder| root.join(folder))
            .collect(),
        defines: options.defines.clone(),
        tolerant: false,
    };
    match alfven_frontend::begin(&input, &options).map_err(|report| Failure::all_in(&report))? {
        Compilation::Done(compiled) => Ok(*compiled),
        Compilation::Waiting(outline) => {
            let (settings, ..) =
                payload::configured(&outline.model, conf).map_err(|failure| vec![failure])?;
            (outline.complete(&settings)).map_err(|report| Failure::all_in(&report))
        }
    }
}

/// A path as the program will show it. It is relative, so that the program does not depend on where it was built.
fn relative(path: &Path, root: &Path) -> String {
    path.strip_prefix(root)
        .unwrap_or(path)
        .display()
        .to_string()
}
