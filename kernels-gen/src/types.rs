//! The Rust type of each value that the host sets, with the enums and structs that this takes.

use crate::docs;
use crate::names::Scope;
use alfven_ir::{DataType, EnumId, Model, Type};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{ToTokens, quote};

/// The longest tuple that implements `alfven::Data`.
const LONGEST_TUPLE: usize = 12;
/// With a length after it, as in `real3`, each of these names an array.
const VECTOR_STEMS: [&str; 7] = ["real", "int", "bool", "float", "double", "long", "Field"];
/// What the generated module refers to without a path.
const RESERVED: [&str; 9] = [
    "bool", "i32", "i64", "f32", "f64", "str", "u8", "u32", "usize",
];

/// The types of one model, each defined when it is first used.
pub(crate) struct Types<'a> {
    model: &'a Model,
    model_name: &'a Ident,
    scope: Scope,
    defined: Vec<(DataType, Ident)>,
    items: TokenStream,
}

pub(crate) fn scalar(ty: Type) -> TokenStream {
    match ty {
        Type::Bool => quote!(bool),
        Type::Int => quote!(i32),
        Type::Long => quote!(i64),
        Type::F16 | Type::F32 => quote!(f32),
        Type::F64 => quote!(f64),
    }
}

impl<'a> Types<'a> {
    pub fn new(model: &'a Model, model_name: &'a Ident) -> Self {
        let mut scope = Scope::new(model.enums.iter().map(|item| item.name.as_str()));
        for name in RESERVED
            .into_iter()
            .chain([model_name.to_string().trim_start_matches("r#")])
        {
            scope.give(name, "");
        }
        let mut types = Types {
            model,
            model_name,
            scope,
            defined: Vec::new(),
            items: quote!(),
        };
        for id in EnumId::all(model).filter(|&id| !model[id].origin.library) {
            types.of(&DataType::Enum(id));
        }
        types
    }

    pub fn model_name(&self) -> &'a Ident {
        self.model_name
    }

    /// A name for an item that stands beside the types.
    pub fn free_name(&mut self, wanted: &str) -> Ident {
        self.scope.give(wanted, "")
    }

    pub fn into_items(self) -> TokenStream {
        self.items
    }

    pub fn of(&mut self, ty: &DataType) -> TokenStream {
        if let Some((_, name)) = self.defined.iter().find(|(known, _)| known == ty) {
            return name.to_token_stream();
        }
        let model = self.model_name;
        let name = match ty {
            DataType::Scalar(ty) | DataType::Unsigned(ty) => return scalar(*ty),
            DataType::Field => return quote!(::alfven::Field<#model>),
            DataType::Array(element, length) => return self.array(element, *length as usize),
            DataType::Struct(name, members) if is_vector(name, members) => {
                return self.array(&members[0].1, members.len());
            }
            DataType::Struct(name, members) => self.define_struct(name, members),
            DataType::Enum(id) => self.define_enum(*id),
        };
        self.defined.push((ty.clone(), name.clone()));
        name.into_token_stream()
    }

    /// The arguments of a kernel. Past twelve, they are a tuple of tuples of twelve.
    pub fn tuple(&mut self, members: &[(String, DataType)]) -> TokenStream {
        let mut parts: Vec<TokenStream> = members.iter().map(|(_, ty)| self.of(ty)).collect();
        while parts.len() > LONGEST_TUPLE {
            parts = parts
                .chunks(LONGEST_TUPLE)
                .map(|chunk| quote!((#(#chunk,)*)))
                .collect();
        }
        quote!((#(#parts,)*))
    }

    fn array(&mut self, element: &DataType, length: usize) -> TokenStream {
        let (element, length) = (self.of(element), Literal::usize_unsuffixed(length));
        quote!([#element; #length])
    }

    fn define_struct(&mut self, spelling: &str, members: &[(String, DataType)]) -> Ident {
        let name = self.scope.give(spelling, "struct");
        let names = Scope::of(members.iter().map(|(name, _)| name.as_str()));
        let types: Vec<TokenStream> = members.iter().map(|(_, ty)| self.of(ty)).collect();
        let docs = members
            .iter()
            .map(|(name, _)| docs::attributes("", &format!("The member `{name}`.")));
        let doc = docs::attributes("", &format!("The struct `{spelling}`."));
        let data = implement_data(
            &name,
            members.iter().map(|(_, ty)| ty.leaves().len()).sum(),
            quote!(#(::alfven::Data::flatten(&self.#names, leaves);)*),
            quote!(Self { #(#names: ::alfven::Data::gather(leaves),)* }),
        );
        self.items.extend(quote! {
            #doc
            #[derive(Clone, Copy, Debug, PartialEq)]
            pub struct #name { #(#docs pub #names: #types,)* }
            #data
        });
        name
    }

    fn define_enum(&mut self, id: EnumId) -> Ident {
        let item = &self.model[id];
        let name = self.scope.give(&item.name, "enum");
        let names = Scope::of(item.constants.iter().map(|(name, _)| name.as_str()));
        let (mut variants, mut aliases, mut arms) = (quote!(), quote!(), quote!());
        for (nth, (&(_, value), constant)) in item.constants.iter().zip(&names).enumerate() {
            let doc = docs::attributes("", &format!("The value {value}."));
            let earlier = item.constants[..nth]
                .iter()
                .position(|&(_, other)| other == value);
            let value = Literal::i32_unsuffixed(value);
            // Rust's variants cannot share a value.
            if let Some(first) = earlier.map(|first| &names[first]) {
                aliases.extend(quote!(#doc pub const #constant: Self = Self::#first;));
            } else {
                variants.extend(quote!(#doc #constant = #value,));
                arms.extend(quote!(#value => Self::#constant,));
            }
        }
        let aliases = (!aliases.is_empty()).then(|| quote!(impl #name { #aliases }));
        let doc = docs::attributes(&item.origin.doc, &format!("The enum `{}`.", item.name));
        let unknown = format!("{{other}} is not a value of `{}`", item.name);
        let data = implement_data(
            &name,
            1,
            quote!(::alfven::Data::flatten(&(*self as i32), leaves);),
            quote!(match <i32 as ::alfven::Data>::gather(leaves) { #arms other => panic!(#unknown), }),
        );
        self.items.extend(quote! {
            #doc
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            #[repr(i32)]
            pub enum #name { #variants }
            #aliases
            #data
        });
        name
    }
}

fn is_vector(name: &str, members: &[(String, DataType)]) -> bool {
    let stem = name.strip_suffix(&members.len().to_string());
    stem.is_some_and(|stem| VECTOR_STEMS.contains(&stem))
        && members
            .first()
            .is_some_and(|(_, first)| members.iter().all(|(_, ty)| ty == first))
}

fn implement_data(
    name: &Ident,
    leaves: usize,
    flatten: TokenStream,
    gather: TokenStream,
) -> TokenStream {
    let leaves = Literal::usize_unsuffixed(leaves);
    quote! {
        impl ::alfven::Data for #name {
            const LEAVES: usize = #leaves;

            fn flatten(&self, leaves: &mut dyn ::core::ops::FnMut(::alfven::__private::Scalar)) {
                #flatten
            }

            fn gather(leaves: &mut dyn ::core::ops::FnMut() -> ::alfven::__private::Scalar) -> Self {
                #gather
            }
        }
    }
}
