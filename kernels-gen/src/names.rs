//! Rust's names for a model's names. They keep their case, so `t` and `T` stay apart.

use proc_macro2::{Ident, Span};
use std::collections::HashSet;

/// Reserved since edition 2024, which `syn` does not enforce.
const NEW_KEYWORDS: [&str; 1] = ["gen"];
/// The keywords that have no raw form.
const NEVER_RAW: [&str; 5] = ["_", "crate", "self", "Self", "super"];

/// The names of one Rust scope.
pub(crate) struct Scope {
    /// As the model spells them. A name that is made up never takes one of these.
    declared: HashSet<String>,
    given: HashSet<String>,
}

impl Scope {
    pub fn new<'a>(declared: impl IntoIterator<Item = &'a str>) -> Self {
        Scope {
            declared: declared.into_iter().map(str::to_owned).collect(),
            given: NEVER_RAW.map(str::to_owned).into(),
        }
    }

    /// Rust's names for `names`, in a scope that holds no others.
    pub fn of<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<Ident> {
        let mut scope = Scope::new(names.clone());
        names.map(|name| scope.give(name, "")).collect()
    }

    /// `name` if it is free; else `name_kind`, with as many further underscores as it takes.
    pub fn give(&mut self, name: &str, kind: &str) -> Ident {
        let mut chosen = spellable(name);
        if self.given.contains(&chosen) {
            chosen = format!(
                "{chosen}_{}",
                if NEVER_RAW.contains(&name) { "" } else { kind }
            );
            while self.has(&chosen) {
                chosen.push('_');
            }
        }
        self.given.insert(chosen.clone());
        identifier(&chosen)
    }

    /// Whether a name is declared or has been given.
    pub fn has(&self, name: &str) -> bool {
        self.given.contains(name) || self.declared.contains(name)
    }
}

/// `shallow_water_model` for `ShallowWater`.
pub(crate) fn module_of(model: &Ident) -> Ident {
    let (mut name, mut after_lower) = (String::new(), false);
    for letter in model.to_string().trim_start_matches("r#").chars() {
        if letter.is_uppercase() && after_lower {
            name.push('_');
        }
        after_lower = letter.is_lowercase() || letter.is_numeric();
        name.extend(letter.to_lowercase());
    }
    Ident::new(&format!("{name}_model"), Span::call_site())
}

/// Turns a name into an identifier. Names that the compiler makes up, such as `Profile<X>`, need that, and `T₀` becomes `T0`.
fn spellable(name: &str) -> String {
    let is_identifier =
        |text: String| syn::parse_str::<Ident>(&text).is_ok_and(|ident| ident == text);
    let spell = |letter: char| match letter {
        '₀'..='₉' => char::from(b'0' + (u32::from(letter) - u32::from('₀')) as u8),
        _ if letter.is_ascii_alphanumeric() || is_identifier(format!("x_{letter}")) => letter,
        _ => '_',
    };
    let name: String = name.chars().map(spell).collect();
    if is_identifier(format!("{name}_x")) {
        name
    } else {
        format!("_{name}")
    }
}

fn identifier(name: &str) -> Ident {
    if syn::parse_str::<Ident>(name).is_err() || NEW_KEYWORDS.contains(&name) {
        Ident::new_raw(name, Span::call_site())
    } else {
        Ident::new(name, Span::call_site())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keywords_and_repeats_get_distinct_names() {
        let names = ["self", "self_", "type", "gen", "t", "T", "T", "_", "a<b>"];
        let given: Vec<_> = Scope::of(names.into_iter())
            .iter()
            .map(Ident::to_string)
            .collect();
        assert_eq!(
            given,
            [
                "self__", "self_", "r#type", "r#gen", "t", "T", "T_", "__", "a_b_"
            ]
        );
    }

    #[test]
    fn what_rust_cannot_spell_is_replaced() {
        let given = Scope::of(["T₀", "ρ_gas", "u′", "∂t", "c₁", "c1"].into_iter());
        assert_eq!(
            Vec::from_iter(given.iter().map(Ident::to_string)),
            ["T0", "ρ_gas", "u_", "_t", "c1", "c1_"]
        );
    }

    #[test]
    fn the_module_is_named_in_snake_case() {
        for (model, module) in [
            ("ShallowWater", "shallow_water_model"),
            ("MHD", "mhd_model"),
        ] {
            assert_eq!(module_of(&identifier(model)), module);
        }
    }
}
