//! The C preprocessor, with `hostdefine`, folders as includes and the embedded library.
//!
//! Tokens are pulled: [`Preprocessor::next_from_files`] carries out directives until it reaches
//! live text, and [`expand`] expands what it gets. Includes are a stack, not recursion.

mod condition;
mod expand;
mod include;
mod macros;
mod search;

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::condition::Conditional;
use self::expand::TokenFeed;
use self::include::{IncludeTarget, TokenisedFile};
use self::macros::Macro;
use super::token::{Token, TokenKind, spell};
use super::{HostDefine, Input, ParseOptions};
use crate::ast::Ident;
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::source::{FileKind, OriginId, SourceMap, Span};

/// An error that ends preprocessing.
type Fatal<T> = Result<T, Box<Diagnostic>>;

const DIRECTIVES: [&str; 12] = [
    "define", "undef", "include", "if", "ifdef", "ifndef", "elif", "else", "endif", "pragma",
    "error", "warning",
];

/// What the preprocessor hands to the parser.
#[derive(Default)]
pub(super) struct Preprocessed {
    pub tokens: Vec<Token>,
    pub sources: SourceMap,
    pub diagnostics: Vec<Diagnostic>,
    pub host_defines: Vec<HostDefine>,
    pub allows_unread: bool,
    pub files_read: BTreeSet<PathBuf>,
    pub env_read: BTreeSet<String>,
}

/// A file being read.
struct OpenFile {
    file: TokenisedFile,
    next: usize,
    origin: OriginId,
    conditionals: Vec<Conditional>,
    /// Files still to be pasted for the latest `#include`, last first.
    queued: Vec<(IncludeTarget, Span)>,
}

struct Preprocessor<'a> {
    options: &'a ParseOptions,
    out: Preprocessed,
    frames: Vec<OpenFile>,
    main_folder: Option<PathBuf>,
    loaded: FxHashMap<IncludeTarget, TokenisedFile>,
    /// Files that are not to be pasted again.
    once: FxHashSet<IncludeTarget>,
    /// Library headers wanted after the model, unless it includes them itself.
    deferred: VecDeque<IncludeTarget>,
    macros: FxHashMap<Arc<str>, Arc<Macro>>,
    /// The macros as the library defined them, whatever the model has done since.
    library_macros: FxHashMap<Arc<str>, Arc<Macro>>,
    /// The macros whose bodies are being read.
    expanding: FxHashSet<Arc<str>>,
    /// The macros that `-D` set.
    from_command_line: FxHashSet<Arc<str>>,
    argument_depth: usize,
    inclusions: usize,
    tokens_spent: usize,
}

/// Preprocesses the prelude, the library headers in `preamble`, and then the model.
pub(super) fn preprocess(
    input: &Input,
    options: &ParseOptions,
    preamble: &[&'static str],
) -> Preprocessed {
    let mut preprocessor = Preprocessor {
        options,
        out: Preprocessed::default(),
        frames: Vec::new(),
        main_folder: None,
        loaded: FxHashMap::default(),
        once: FxHashSet::default(),
        deferred: VecDeque::new(),
        macros: FxHashMap::default(),
        library_macros: FxHashMap::default(),
        expanding: FxHashSet::default(),
        from_command_line: FxHashSet::default(),
        argument_depth: 0,
        inclusions: 0,
        tokens_spent: 0,
    };
    if let Err(fatal) = preprocessor.run(input, preamble) {
        preprocessor.out.diagnostics.push(*fatal);
    }
    preprocessor.out.allows_unread = preprocessor.macros.contains_key("AC_ALLOW_UNREAD");
    preprocessor.out
}

/// Whether a name is called inside braces, and never stands outside them as a definition would.
fn is_only_called(name: &str, tokens: &[Token]) -> bool {
    let (mut depth, mut is_called) = (0, false);
    for pair in tokens.windows(2) {
        depth += i32::from(pair[0].is("{")) - i32::from(pair[0].is("}"));
        match pair[0].is(name) {
            true if depth == 0 => return false,
            is_it => is_called |= is_it && pair[1].is("("),
        }
    }
    is_called
}

impl Preprocessor<'_> {
    fn run(&mut self, input: &Input, preamble: &[&'static str]) -> Fatal<()> {
        let main = self.load_main(input)?;
        self.predefine()?;
        for &name in crate::library::PRELUDE.iter().chain(preamble) {
            self.enter(IncludeTarget::Library(name), None)?;
            self.drain()?;
        }
        self.push_frame(main, None)?;
        self.drain()?;
        let wanted = crate::library::ON_DEMAND.iter();
        let wanted = wanted.filter(|(name, _)| is_only_called(name, &self.out.tokens));
        (self.deferred).extend(wanted.map(|&(_, header)| IncludeTarget::Library(header)));
        while let Some(target) = self.deferred.pop_front() {
            self.enter(target, None)?;
            self.drain()?;
        }
        Ok(())
    }

    /// Defines the macros of the build, then those of `-D`.
    fn predefine(&mut self) -> Fatal<()> {
        let double = u8::from(!self.options.single_precision);
        let build = format!(
            "#define AC_DOUBLE_PRECISION {double}\n#define TWO_D 0\n#define AC_LAGRANGIAN_GRID 0\n"
        );
        self.read_text("<built-in>", &build)?;
        self.out.env_read.insert("AC_HOME".into());
        if std::env::var_os("AC_HOME").is_some_and(|home| !home.is_empty()) {
            self.read_text("<built-in>", "#define AC_HOME 1")?;
        }
        for define in &self.options.defines {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            if define.contains('\n') || name.trim().is_empty() {
                let message = format!("{define:?} does not define a macro");
                return Err(Diagnostic::error(Span::NOWHERE, message)
                    .help("write NAME or NAME=VALUE")
                    .into());
            }
            let directive = if name == "STENCIL_ORDER" {
                "hostdefine"
            } else {
                "#define"
            };
            self.read_text("<command line>", &format!("{directive} {name} {value}"))?;
            self.from_command_line.insert(name.into());
        }
        Ok(())
    }

    fn read_text(&mut self, name: &str, text: &str) -> Fatal<()> {
        let file = self.add_file(name.into(), None, FileKind::Library, text);
        self.push_frame(file, None)?;
        self.drain()
    }

    /// Expands the open files into the output.
    fn drain(&mut self) -> Fatal<()> {
        let mut feed = TokenFeed::from_files();
        while let Some(token) = self.next_expanded(&mut feed)? {
            self.refuse_if_stray(&token);
            self.out.tokens.push(token);
        }
        Ok(())
    }

    /// Records a fault after which reading can go on.
    fn report(&mut self, diagnostic: Diagnostic) {
        let alike = self
            .out
            .diagnostics
            .iter()
            .filter(|other| other.severity == diagnostic.severity);
        if alike.count() < limits::ERRORS {
            self.out.diagnostics.push(diagnostic);
        }
    }

    fn spend(&mut self, tokens: usize, span: Span) -> Fatal<()> {
        self.tokens_spent += tokens;
        if self.tokens_spent > limits::TOKENS {
            let message = format!("the model expands to more than {} tokens", limits::TOKENS);
            return Err(Diagnostic::error(span, message).into());
        }
        Ok(())
    }

    /// The next token of live text, before macro expansion.
    fn next_from_files(&mut self) -> Fatal<Option<Token>> {
        while let Some(frame) = self.frames.last_mut() {
            if let Some((target, site)) = frame.queued.pop() {
                self.enter(target, Some(site))?;
                continue;
            }
            let Some(token) = frame.take() else {
                self.leave();
                continue;
            };
            let is_live = frame.is_live();
            if token.kind == TokenKind::UnclosedComment {
                return Err(Diagnostic::error(token.span, "this comment is never closed").into());
            } else if token.starts_line && token.is("#") {
                let line = frame.rest_of_line();
                self.directive(&line, is_live)?;
            } else if is_live && token.is("hostdefine") {
                let line = frame.rest_of_line();
                self.host_define(token.span, line)?;
            } else if is_live {
                return Ok(Some(token));
            }
        }
        Ok(None)
    }

    /// A character counts only where it reaches the parser, so an unused macro may hold any.
    fn refuse_if_stray(&mut self, token: &Token) -> bool {
        let stray = token.text.chars().next();
        let Some(stray) = stray.filter(|_| token.kind == TokenKind::Stray) else {
            return false;
        };
        let message = format!(
            "{} cannot stand outside comments and strings",
            alfven_text::describe(stray)
        );
        let cure = alfven_text::cure(stray).unwrap_or_else(|| "spell this in ASCII".to_owned());
        self.report(Diagnostic::error(token.span, message).help(cure));
        true
    }

    /// `rest` is what follows all that the directive `word` takes.
    fn warn_of_ignored(&mut self, word: &Token, rest: &[Token]) {
        if let Some(first) = rest.iter().find(|token| !token.is(";")) {
            let message = format!("`#{}` ignores the rest of its line", word.text);
            let help = "to test a condition, use `#if` or `#elif`; to leave a note, use `//`";
            self.report(Diagnostic::warning(first.span, message).help(help));
        }
    }

    fn leave(&mut self) {
        for open in self
            .frames
            .pop()
            .into_iter()
            .flat_map(|frame| frame.conditionals)
        {
            self.report(Diagnostic::error(
                open.span,
                "this conditional has no `#endif`",
            ));
        }
    }

    fn directive(&mut self, line: &[Token], is_live: bool) -> Fatal<()> {
        let Some((word, rest)) = line.split_first() else {
            return Ok(());
        };
        match &*word.text {
            "if" | "ifdef" | "ifndef" | "elif" | "else" | "endif" => {
                self.conditional(word, rest)?
            }
            _ if !is_live => {}
            "define" => self.define(word.span, rest),
            "undef" => {
                if let Some(name) = self.macro_name(word.span, rest) {
                    self.macros.remove(&name.text);
                    self.warn_of_ignored(word, &rest[1..]);
                }
            }
            "include" => self.include(word, rest)?,
            "pragma" => self.pragma(rest),
            "error" => self.report(Diagnostic::error(
                word.span,
                format!("#error {}", spell(rest)),
            )),
            "warning" => self.report(Diagnostic::warning(
                word.span,
                format!("#warning {}", spell(rest)),
            )),
            // Line markers, which a file that has been through `cpp` is full of.
            _ if word.is("line") || word.kind == TokenKind::Number => {}
            other => {
                let error = Diagnostic::error(word.span, format!("unknown directive `#{other}`"));
                self.report(
                    error
                        .note("comments start with `//`")
                        .suggest(other, DIRECTIVES),
                );
            }
        }
        Ok(())
    }

    fn host_define(&mut self, keyword: Span, mut line: Vec<Token>) -> Fatal<()> {
        line.retain(|token| !token.is(";"));
        let Some(name) = self.macro_name(keyword, &line) else {
            return Ok(());
        };
        let name = Ident {
            name: name.text.clone(),
            span: name.span,
        };
        self.define(keyword, &line);
        let expanded = self.expand_all(line[1..].to_vec(), false)?;
        let value = super::grammar::integer(expanded, keyword, &self.out.sources).ok();
        self.out.host_defines.push(HostDefine {
            name,
            text: spell(&line[1..]),
            value,
        });
        Ok(())
    }
}

impl OpenFile {
    fn take(&mut self) -> Option<Token> {
        let mut token = self.file.tokens.get(self.next)?.clone();
        token.span.origin = self.origin;
        self.next += 1;
        Some(token)
    }

    fn rest_of_line(&mut self) -> Vec<Token> {
        let rest = self.file.tokens[self.next..].iter();
        let length = rest
            .take_while(|token| !token.starts_line && token.kind != TokenKind::UnclosedComment)
            .count();
        (0..length).filter_map(|_| self.take()).collect()
    }

    fn is_live(&self) -> bool {
        self.conditionals.last().is_none_or(Conditional::is_live)
    }
}
