//! Reading and entering files.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alfven_text::too_large;

use super::{Fatal, OpenFile, Preprocessor};
use crate::diagnostic::Diagnostic;
use crate::source::{Cause, FileId, FileKind, Span};
use crate::syntax::Input;
use crate::syntax::token::{Token, TokenKind, tokenize, weight};
use crate::{library, limits};

/// A file that can be included.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum IncludeTarget {
    Disk(PathBuf),
    Library(&'static str),
}

impl IncludeTarget {
    /// What stands for the file whichever way its path is spelt. A copy of a standard header on
    /// disk stands for the embedded one, so that a model never gets both.
    fn identity(&self) -> IncludeTarget {
        let IncludeTarget::Disk(path) = self else {
            return self.clone();
        };
        let path = path.canonicalize().unwrap_or_else(|_| path.clone());
        let spelling = path.to_string_lossy();
        match library::find(&spelling)[..] {
            [name] if spelling.contains("acc-runtime") => IncludeTarget::Library(name),
            _ => IncludeTarget::Disk(path),
        }
    }
}

#[derive(Clone)]
pub(super) struct TokenisedFile {
    id: FileId,
    pub tokens: Arc<[Token]>,
}

impl Preprocessor<'_> {
    pub(super) fn add_file(
        &mut self,
        name: String,
        path: Option<PathBuf>,
        kind: FileKind,
        text: &str,
    ) -> TokenisedFile {
        let id = self.out.sources.add_file(name, path, kind, text);
        TokenisedFile {
            id,
            tokens: tokenize(&self.out.sources.file(id).text).into(),
        }
    }

    pub(super) fn load_main(&mut self, input: &Input) -> Fatal<TokenisedFile> {
        match input {
            Input::Path(path) => {
                self.main_folder = path.parent().map(Path::to_owned);
                self.load(&IncludeTarget::Disk(path.clone()), Span::NOWHERE)
            }
            Input::Text { name, text, .. } if text.len() > limits::FILE_BYTES => {
                Err(Diagnostic::error(
                    Span::NOWHERE,
                    format!("cannot read `{name}`: {}", too_large()),
                )
                .into())
            }
            Input::Text { name, text, folder } => {
                self.main_folder.clone_from(folder);
                Ok(self.add_file(name.clone(), None, FileKind::User, text))
            }
        }
    }

    fn load(&mut self, target: &IncludeTarget, site: Span) -> Fatal<TokenisedFile> {
        if let Some(file) = self.loaded.get(target) {
            return Ok(file.clone());
        }
        let file = match target {
            IncludeTarget::Library(name) => self.add_file(
                format!("{}{name}", library::ROOT),
                None,
                FileKind::Library,
                library::text(name),
            ),
            IncludeTarget::Disk(path) => {
                self.out.files_read.insert(path.clone());
                let text = read(path).map_err(|error| unreadable(path, &error, site))?;
                self.add_file(
                    path.display().to_string(),
                    Some(path.clone()),
                    FileKind::User,
                    &text,
                )
            }
        };
        self.loaded.insert(target.clone(), file.clone());
        Ok(file)
    }

    /// Starts reading `target`, unless it is include-once and has been read.
    pub(super) fn enter(&mut self, target: IncludeTarget, site: Option<Span>) -> Fatal<()> {
        let identity = target.identity();
        if self.once.contains(&identity) {
            return Ok(());
        }
        if matches!(identity, IncludeTarget::Library(_)) {
            self.once.insert(identity);
        }
        let file = self.load(&target, site.unwrap_or_default())?;
        self.push_frame(file, site)
    }

    pub(super) fn push_frame(&mut self, file: TokenisedFile, site: Option<Span>) -> Fatal<()> {
        let span = site.unwrap_or_default();
        if self.frames.len() > limits::INCLUDE_DEPTH {
            let message = format!(
                "includes are nested more than {} deep",
                limits::INCLUDE_DEPTH
            );
            let help = "if files include each other, start each with `#pragma once`";
            return Err(Diagnostic::error(span, message).help(help).into());
        }
        self.spend(weight(&file.tokens), span)?;
        let origin = self
            .out
            .sources
            .add_origin(file.id, site.map(Cause::Include));
        self.frames.push(OpenFile {
            file,
            next: 0,
            origin,
            conditionals: Vec::new(),
            queued: Vec::new(),
        });
        Ok(())
    }

    /// `once` is as in C. `needs "header"` pastes a library header after the model unless the
    /// model includes it, so that the model's own choice and order of headers stand.
    pub(super) fn pragma(&mut self, line: &[Token]) {
        match line {
            [word] if word.is("once") => {
                let path = self.out.sources.file_of(word.span).path.clone();
                self.once
                    .extend(path.map(|path| IncludeTarget::Disk(path).identity()));
            }
            [word, name] if word.is("needs") => {
                self.deferred.extend(
                    library::named(name.text.trim_matches('"'))
                        .into_iter()
                        .map(IncludeTarget::Library),
                );
            }
            _ => {}
        }
    }

    pub(super) fn include(&mut self, word: &Token, line: &[Token]) -> Fatal<()> {
        let Some((written, site)) = self.written_path(line) else {
            self.report(Diagnostic::error(
                word.span,
                "expected `#include \"path\"` or `#include <path>`",
            ));
            return Ok(());
        };
        let after = line.partition_point(|token| token.span.end <= site.end);
        self.warn_of_ignored(word, &line[after..]);
        let targets = self.resolve(&written, site)?;
        self.count_inclusions(targets.len().max(1), site)?;
        if let Some(frame) = self.frames.last_mut() {
            frame.queued = targets
                .into_iter()
                .rev()
                .map(|target| (target, site))
                .collect();
        }
        Ok(())
    }

    pub(super) fn count_inclusions(&mut self, count: usize, site: Span) -> Fatal<()> {
        self.inclusions += count;
        if self.inclusions > limits::INCLUDES {
            let message = format!("the model includes more than {} files", limits::INCLUDES);
            return Err(Diagnostic::error(site, message).into());
        }
        Ok(())
    }

    fn written_path(&self, line: &[Token]) -> Option<(String, Span)> {
        let first = line.first()?;
        let span = match first.kind {
            TokenKind::Str => first.span,
            _ if first.is("<") => Span {
                end: line.iter().find(|token| token.is(">"))?.span.end,
                ..first.span
            },
            _ => return None,
        };
        let quoted = self.out.sources.text(span);
        Some((quoted[1..quoted.len() - 1].to_owned(), span)).filter(|(path, _)| !path.is_empty())
    }
}

pub(super) fn unreadable(path: &Path, error: &io::Error, site: Span) -> Box<Diagnostic> {
    Diagnostic::error(site, format!("cannot read `{}`: {error}", path.display())).into()
}

/// A carriage return on its own ends a line, as it does in an editor, and with it a `//` comment.
fn read(path: &Path) -> io::Result<String> {
    let text = alfven_text::read(path)?;
    let lines = text.split('\n').map(|line| line.trim_end_matches('\r'));
    Ok(Vec::from_iter(lines).join("\n").replace('\r', "\n"))
}
