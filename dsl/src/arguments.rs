//! What stands between a macro's parentheses.

use alfven_kernels_gen::__private::Options;
use alfven_kernels_gen::Precision;
use proc_macro2::{Group, Span};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Ident, LitStr, Result, Token, Visibility, token};

/// `ATTRIBUTES VISIBILITY NAME`, and then the model and the options in any order.
pub(crate) struct Arguments {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
    pub model: Model,
    pub options: Options,
    /// Where the `conf` option is, if it is given.
    pub conf_span: Option<Span>,
}

pub(crate) enum Model {
    /// A path for `include_model!`, or the model's text for `model!`.
    String(LitStr),
    Tokens(Group),
}

impl Parse for Arguments {
    fn parse(input: ParseStream) -> Result<Self> {
        let (attributes, visibility) = (input.call(Attribute::parse_outer)?, input.parse()?);
        let name: Ident = input.parse().map_err(|error| {
            Error::new(
                error.span(),
                "expected a name for the model's type, as in `Heat, \"heat.ac\"`",
            )
        })?;
        let (mut model, mut given) = (None, Given::default());
        while !input.is_empty() {
            input.parse::<Token![,]>()?;
            let span = input.span();
            if input.peek(LitStr) {
                set_once(&mut model, Model::String(input.parse()?), span, "the model")?;
            } else if input.peek(token::Brace) {
                set_once(&mut model, Model::Tokens(input.parse()?), span, "the model")?;
            } else if !input.is_empty() {
                given.parse_option(input)?;
            }
        }
        let model =
            model.ok_or_else(|| Error::new(name.span(), "expected the model after this name"))?;
        let Given {
            mut options,
            precision,
            conf,
        } = given;
        options.precision = precision.unwrap_or_default();
        options.conf = conf.as_ref().map(|path| path.value().into());
        let conf_span = conf.map(|path| path.span());
        Ok(Arguments {
            attributes,
            visibility,
            name,
            model,
            options,
            conf_span,
        })
    }
}

/// The options so far.
#[derive(Default)]
struct Given {
    options: Options,
    precision: Option<Precision>,
    conf: Option<LitStr>,
}

impl Given {
    fn parse_option(&mut self, input: ParseStream) -> Result<()> {
        let key: Ident = input.parse()?;
        input.parse::<Token![=]>()?;
        let string = || input.parse::<LitStr>();
        match key.to_string().as_str() {
            "precision" => set_once(
                &mut self.precision,
                precision(input)?,
                key.span(),
                "`precision`",
            )?,
            "conf" => set_once(&mut self.conf, string()?, key.span(), "`conf`")?,
            "define" => self.options.defines.push(string()?.value()),
            "include" => self.options.includes.push(string()?.value().into()),
            _ => {
                let message = format!(
                    "`{key}` is not an option: use `precision`, `define`, `include` or `conf`"
                );
                return Err(Error::new(key.span(), message));
            }
        }
        Ok(())
    }
}

fn precision(input: ParseStream) -> Result<Precision> {
    let span = input.span();
    match input.parse::<Ident>() {
        Ok(name) if name == "f32" => Ok(Precision::F32),
        Ok(name) if name == "f64" => Ok(Precision::F64),
        _ => Err(Error::new(span, "the precision is `f32` or `f64`")),
    }
}

fn set_once<T>(place: &mut Option<T>, value: T, span: Span, what: &str) -> Result<()> {
    match place.replace(value) {
        None => Ok(()),
        Some(_) => Err(Error::new(span, format!("{what} is given twice"))),
    }
}
