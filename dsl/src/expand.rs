//! From a macro's arguments to the generator, and from its answer to tokens.

use crate::arguments::{Arguments, Model};
use crate::inline::Inline;
use alfven_kernels_gen::__private::{Culprit, Failure, Generated, Input, Request, generate};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use std::path::{Path, PathBuf};

/// A variable that makes Cargo rebuild the crate every time: Cargo sets it for rustc but not for itself, and so always finds it
/// changed. That is the only way on stable Rust to notice a new file in an included folder.
const ALWAYS_CHANGED: &str = "CARGO_MAKEFLAGS";

/// Which macro was called, and so whether a string is a path or the model itself.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    File,
    Inline,
}

pub(crate) fn expand(input: TokenStream, form: Form) -> TokenStream {
    let items = syn::parse2(input).and_then(|arguments| compile(arguments, form));
    items.unwrap_or_else(syn::Error::into_compile_error)
}

fn compile(arguments: Arguments, form: Form) -> syn::Result<TokenStream> {
    let Arguments {
        attributes,
        visibility,
        name,
        model,
        options,
        conf_span,
    } = arguments;
    let root = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let text = |inline: Inline, span: Span| {
        let (text, folder) = (inline.text.clone(), Some(root.clone()));
        (
            Input::Text {
                name: span.file(),
                text,
                folder,
            },
            Some(inline),
            name.span(),
        )
    };
    let (input, inline, model_span) = match (&model, form) {
        (Model::String(path), Form::File) => (Input::Path(path.value().into()), None, path.span()),
        (Model::String(string), Form::Inline) => text(Inline::from_string(string), string.span()),
        (Model::Tokens(braces), Form::Inline) => text(Inline::from_tokens(braces), braces.span()),
        (Model::Tokens(braces), Form::File) => {
            let message = "expected the path of an `.ac` file; `model!` takes a model inline";
            return Err(syn::Error::new(braces.span_open(), message));
        }
    };
    let request = Request {
        attributes: quote!(#(#attributes)*),
        visibility: visibility.into_token_stream(),
        name,
        input,
        root,
        options,
    };
    let report = |failure| error(failure, inline.as_ref(), model_span, conf_span);
    Ok(match generate(request) {
        Ok(generated) => with_dependencies(generated),
        Err(failures) => failures.into_iter().map(report).collect(),
    })
}

/// Mentions each file and variable that was read, which is how rustc tells Cargo to watch them.
fn with_dependencies(generated: Generated) -> TokenStream {
    let Generated {
        items,
        warnings,
        paths_read,
        mut variables_read,
    } = generated;
    if !warnings.is_empty() {
        // A macro has no other way to warn on stable Rust.
        eprintln!("{warnings}\n");
    }
    if let Some(folder) = paths_read.iter().find(|path| path.is_dir()) {
        eprintln!(
            "note: a macro cannot watch the included folder `{}`, so this crate is compiled at \
             every build; to avoid that, include the files by name or use a build script\n",
            folder.display()
        );
        variables_read.push(ALWAYS_CHANGED.to_owned());
    }
    let absolute = |path: &Path| Some(std::path::absolute(path).ok()?.to_str()?.to_owned());
    let files = paths_read
        .iter()
        .filter(|path| path.is_file())
        .filter_map(|path| absolute(path));
    quote! {
        #items
        const _: () = {
            #(let _ = ::core::include_bytes!(#files);)*
            #(let _ = ::core::option_env!(#variables_read);)*
        };
    }
}

fn error(
    failure: Failure,
    inline: Option<&Inline>,
    model: Span,
    conf: Option<Span>,
) -> TokenStream {
    let report = failure
        .report
        .strip_prefix("error: ")
        .unwrap_or(&failure.report);
    let (message, [first, last]) = match &failure.culprit {
        Culprit::Text { bytes, message } => match inline.and_then(|inline| inline.spans(bytes)) {
            Some(spans) => (message.as_str(), spans),
            None => (report, [model; 2]),
        },
        Culprit::Conf => (report, [conf.unwrap_or(model); 2]),
        Culprit::Model => (report, [model; 2]),
    };
    // rustc underlines from the first token of the call to its last.
    let (path, braces) = (
        quote_spanned!(first=> compile_error!),
        quote_spanned!(last=> { #message }),
    );
    quote!(#path #braces)
}
