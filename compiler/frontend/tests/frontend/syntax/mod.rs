//! Tests of the preprocessor and the parsers, through `syntax::parse`.

mod characters;
mod dialect;
mod errors;
mod files;
mod grammar;
mod limits;
mod macros;
mod mutation;
mod show;

use alfven_frontend::ast::ModelItem;
use alfven_frontend::syntax::{Input, ParseOptions, Parsed, parse};

fn parse_text(text: &str) -> Parsed {
    parse(&Input::text(text), &ParseOptions::default())
}

fn report(parsed: &Parsed) -> String {
    parsed
        .diagnostics
        .iter()
        .map(|diagnostic| diagnostic.render(&parsed.sources))
        .collect()
}

/// The definitions of a model that must parse, without those of the library.
fn items(parsed: &Parsed) -> Vec<&ModelItem> {
    assert!(!parsed.has_errors(), "{}", report(parsed));
    parsed
        .model
        .items
        .iter()
        .filter(|item| parsed.sources.is_user(show::name(item).span))
        .collect()
}

/// The definitions of `parsed`, with every operation in brackets and every statement ended by `;`.
fn shown(parsed: &Parsed) -> String {
    items(parsed)
        .into_iter()
        .map(show::item)
        .collect::<Vec<_>>()
        .join("\n")
}

fn tree(text: &str) -> String {
    shown(&parse_text(text))
}

/// Each diagnostic as `line: message`.
fn messages(text: &str) -> Vec<String> {
    let parsed = parse_text(text);
    let line = |span| parsed.sources.location(span).line;
    parsed
        .diagnostics
        .iter()
        .map(|one| format!("{}: {}", line(one.primary.span), one.message))
        .collect()
}
