//! A typed constant for all that a model declares.

use crate::docs;
use crate::names::Scope;
use crate::types::{Types, scalar};
use alfven_ir::{Alias, ArrayKind, Field, Kernel, Model, Origin, ParameterKind, is_internal};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote;
use std::collections::BTreeMap;

/// One associated constant of the model's type.
struct Constant {
    name: String,
    origin: Origin,
    /// A word for what it is, such as `field`. It becomes a suffix if the name is taken.
    kind: &'static str,
    /// How its documentation shows it.
    signature: String,
    ty: TokenStream,
    value: TokenStream,
}

impl Constant {
    /// A handle, made by the function of `alfven::__private` that is called `kind`.
    fn handle(
        kind: &'static str,
        index: usize,
        name: &str,
        origin: &Origin,
        ty: TokenStream,
    ) -> Self {
        let (maker, index) = (
            Ident::new(kind, Span::call_site()),
            Literal::usize_unsuffixed(index),
        );
        Constant {
            name: name.to_owned(),
            origin: origin.clone(),
            kind,
            signature: name.to_owned(),
            ty: quote!(::alfven::#ty),
            value: quote!(::alfven::__private::#maker(#index)),
        }
    }

    fn declare(self, scope: &mut Scope, visibility: TokenStream) -> TokenStream {
        let (name, ty, value) = (scope.give(&self.name, self.kind), self.ty, self.value);
        let summary = format!("The {} `{}`.", self.kind, self.signature);
        let doc = docs::attributes(&self.origin.doc, &summary);
        quote!(#doc #visibility const #name: #ty = #value;)
    }
}

/// The handles of a model, as two `impl` blocks: one for the user's declarations and one for the library's. The model's
/// constants that are aliases of fields go into a trait, whose name is returned too.
pub(crate) fn all<'a>(
    model: &Model,
    host_defines: impl Iterator<Item = (&'a str, i64)>,
    types: &mut Types,
) -> (TokenStream, Option<Ident>) {
    // Of two declarations with one name, the earlier in this list keeps it.
    let mut constants = data(model, types);
    constants.extend(code(model, types));
    constants.extend(
        BTreeMap::from_iter(host_defines)
            .into_iter()
            .map(host_define),
    );
    constants.sort_by_key(|constant| constant.origin.library);
    let mut scope = Scope::new(constants.iter().map(|constant| constant.name.as_str()));
    let groups = model
        .field_groups()
        .into_iter()
        .filter(|group| !scope.has(&group.name));
    constants.extend(groups.map(|group| alias(model, &group)));

    let is_new = |alias: &Constant| {
        let is_same = |old: &Constant| {
            old.name == alias.name && old.value.to_string() == alias.value.to_string()
        };
        !constants.iter().any(is_same)
    };
    let aliases = model.aliases.iter().map(|item| alias(model, item));
    let aliases: Vec<Constant> = aliases.filter(is_new).collect();

    let mut blocks = [quote!(), quote!()];
    for constant in constants {
        let block = &mut blocks[usize::from(constant.origin.library)];
        block.extend(constant.declare(&mut scope, quote!(pub)));
    }
    let (name, [own, library]) = (types.model_name(), blocks);
    let mut items = quote! {
        impl #name { #own }

        /// What is built in or comes from the standard library.
        impl #name { #library }
    };
    let aliases_name = (!aliases.is_empty()).then(|| types.free_name("FieldAliases"));
    if let Some(aliases_name) = &aliases_name {
        let aliases = aliases
            .into_iter()
            .map(|one| one.declare(&mut scope, quote!()));
        // They are in a trait, so that they cannot clash with a constant that the program defines on the type itself.
        items.extend(quote! {
            /// The model's constants that name fields.
            pub trait #aliases_name: ::core::marker::Sized { #(#aliases)* }

            impl #aliases_name for #name {}
        });
    }
    (items, aliases_name)
}

fn data(model: &Model, types: &mut Types) -> Vec<Constant> {
    let mut constants: Vec<Constant> = model.fields.iter().enumerate().map(field).collect();
    for (index, item) in model.parameters.iter().enumerate() {
        let value = types.of(&item.ty);
        let (kind, ty) = match item.kind {
            ParameterKind::Input => ("input", quote!(Input<Self, #value>)),
            _ => ("parameter", quote!(Parameter<Self, #value>)),
        };
        constants.push(Constant::handle(kind, index, &item.name, &item.origin, ty));
    }
    for (index, item) in model.arrays.iter().enumerate() {
        let element = scalar(item.element);
        let (kind, ty) = match item.kind {
            ArrayKind::Constant => continue,
            ArrayKind::Profile(_) => ("profile", quote!(Profile<Self>)),
            ArrayKind::Output { .. } if item.extents.results.is_empty() => {
                ("output", quote!(Output<Self, #element>))
            }
            _ => ("array", quote!(Array<Self, #element>)),
        };
        constants.push(Constant::handle(kind, index, &item.name, &item.origin, ty));
    }
    constants
}

fn code(model: &Model, types: &mut Types) -> Vec<Constant> {
    let steps = model
        .steps
        .iter()
        .enumerate()
        .filter(|(_, item)| !is_internal(&item.name))
        .map(|(index, item)| {
            let ty = quote!(Steps<Self>);
            Constant::handle("steps", index, &item.name, &item.origin, ty)
        });
    let kernels = model.kernels.iter().enumerate();
    let kernels = kernels
        .filter(|(_, item)| !item.is_condition && !is_internal(&item.name))
        .map(|(index, item)| kernel(index, item, types));
    let bounds = model.bounds.iter().enumerate().map(|(index, item)| {
        let ty = quote!(Bounds<Self>);
        Constant::handle("bounds", index, &item.name, &item.origin, ty)
    });
    steps.chain(kernels).chain(bounds).collect()
}

fn kernel(index: usize, kernel: &Kernel, types: &mut Types) -> Constant {
    let arguments = types.tuple(&kernel.arguments);
    let ty = quote!(Kernel<Self, #arguments>);
    let names = Vec::from_iter(kernel.arguments.iter().map(|(name, _)| name.as_str()));
    Constant {
        signature: format!("{}({})", kernel.name, names.join(", ")),
        ..Constant::handle("kernel", index, &kernel.name, &kernel.origin, ty)
    }
}

fn field((index, field): (usize, &Field)) -> Constant {
    Constant::handle(
        "field",
        index,
        &field.name,
        &field.origin,
        quote!(Field<Self>),
    )
}

fn alias(model: &Model, alias: &Alias) -> Constant {
    let members = alias
        .fields
        .iter()
        .map(|&id| field((id.index(), &model[id])).value);
    let length = Literal::usize_unsuffixed(alias.fields.len());
    let (kind, ty, value) = match alias.is_single {
        true => ("field", quote!(::alfven::Field<Self>), quote!(#(#members)*)),
        false => (
            "fields",
            quote!([::alfven::Field<Self>; #length]),
            quote!([#(#members),*]),
        ),
    };
    Constant {
        name: alias.name.clone(),
        origin: alias.origin.clone(),
        kind,
        signature: alias.name.clone(),
        ty,
        value,
    }
}

fn host_define((name, value): (&str, i64)) -> Constant {
    let value = Literal::i64_unsuffixed(value);
    Constant {
        name: name.to_owned(),
        origin: Origin::default(),
        kind: "hostdefine",
        signature: name.to_owned(),
        ty: quote!(i64),
        value: quote!(#value),
    }
}
