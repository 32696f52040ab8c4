//! Finding, reading and entering files.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Fatal, Frame, Preprocessor};
use crate::diagnostic::Diagnostic;
use crate::source::{Cause, FileId, FileKind, Span};
use crate::syntax::Input;
use crate::syntax::token::{Kind, Token, tokenize, weight};
use crate::{library, limits};

/// A file that can be included.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Target {
    Disk(PathBuf),
    Library(&'static str),
}

impl Target {
    /// What stands for the file whichever way its path is spelt. A copy of a standard header on
    /// disk stands for the embedded one, so that a model never gets both.
    fn identity(&self) -> Target {
        let Target::Disk(path) = self else {
            return self.clone();
        };
        let path = path.canonicalize().unwrap_or_else(|_| path.clone());
        let spelling = path.to_string_lossy();
        match library::find(&spelling)[..] {
            [name] if spelling.contains("acc-runtime") => Target::Library(name),
            _ => Target::Disk(path),
        }
    }
}

#[derive(Clone)]
pub(super) struct Loaded {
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
    ) -> Loaded {
        let id = self.out.sources.add_file(name, path, kind, text);
        Loaded {
            id,
            tokens: tokenize(&self.out.sources.file(id).text).into(),
        }
    }

    pub(super) fn load_main(&mut self, input: &Input) -> Fatal<Loaded> {
        match input {
            Input::Path(path) => {
                self.main_folder = path.parent().map(Path::to_owned);
                self.load(&Target::Disk(path.clone()), Span::NOWHERE)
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

    fn load(&mut self, target: &Target, site: Span) -> Fatal<Loaded> {
        if let Some(file) = self.loaded.get(target) {
            return Ok(file.clone());
        }
        let file = match target {
            Target::Library(name) => self.add_file(
                format!("{}{name}", library::ROOT),
                None,
                FileKind::Library,
                library::text(name),
            ),
            Target::Disk(path) => {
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
    pub(super) fn enter(&mut self, target: Target, site: Option<Span>) -> Fatal<()> {
        let identity = target.identity();
        if self.once.contains(&identity) {
            return Ok(());
        }
        if matches!(identity, Target::Library(_)) {
            self.once.insert(identity);
        }
        let file = self.load(&target, site.unwrap_or_default())?;
        self.push_frame(file, site)
    }

    pub(super) fn push_frame(&mut self, file: Loaded, site: Option<Span>) -> Fatal<()> {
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
        self.frames.push(Frame {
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
                    .extend(path.map(|path| Target::Disk(path).identity()));
            }
            [word, name] if word.is("needs") => {
                self.deferred.extend(
                    library::named(name.text.trim_matches('"'))
                        .into_iter()
                        .map(Target::Library),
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

    fn count_inclusions(&mut self, count: usize, site: Span) -> Fatal<()> {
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
            Kind::Str => first.span,
            _ if first.is("<") => Span {
                end: line.iter().find(|token| token.is(">"))?.span.end,
                ..first.span
            },
            _ => return None,
        };
        let quoted = self.out.sources.text(span);
        Some((quoted[1..quoted.len() - 1].to_owned(), span)).filter(|(path, _)| !path.is_empty())
    }

    /// The files that `written` names; none, with an error reported, if it is not found.
    fn resolve(&mut self, written: &str, site: Span) -> Fatal<Vec<Target>> {
        let embedded =
            |names: Vec<&'static str>| names.into_iter().map(Target::Library).collect::<Vec<_>>();
        if !self.out.sources.is_user(site) {
            return Ok(embedded(library::named(written)));
        }
        let expanded = self.expand_environment(written);
        let candidates = expanded
            .as_deref()
            .map_or(Vec::new(), |path| self.candidates(path, site));
        let sibling = self.in_same_library(written, site);
        if let Some(found) = candidates.iter().chain(&sibling).find(|path| path.exists()) {
            let mut files = Vec::new();
            self.files_below(found, site, &mut files)?;
            return Ok(files);
        }
        let spelling = expanded.as_deref().unwrap_or(written);
        let headers = [library::find(spelling), library::named(spelling)]
            .into_iter()
            .find(|found| !found.is_empty());
        if headers.is_none() {
            let mut error = Diagnostic::error(site, format!("cannot find `{written}`"));
            if let Err(variable) = &expanded {
                error = error.note(format!("the environment variable `{variable}` is not set"));
            }
            error.notes.extend(
                candidates
                    .iter()
                    .map(|path| format!("there is no `{}`", path.display())),
            );
            self.report(error.suggest(
                library::within(spelling).unwrap_or(spelling),
                library::names(),
            ));
        }
        Ok(embedded(headers.unwrap_or_default()))
    }

    /// Astaroth's headers name each other through `AC_HOME`, and need each other even if it is unset.
    fn in_same_library(&self, written: &str, site: Span) -> Option<PathBuf> {
        let including = self.out.sources.file_of(site).path.as_deref()?;
        let root = including
            .ancestors()
            .find(|folder| folder.ends_with("stdlib"))?;
        Some(root.join(library::within(written)?))
    }

    fn candidates(&self, path: &str, site: Span) -> Vec<PathBuf> {
        if Path::new(path).is_absolute() {
            return vec![path.into()];
        }
        let beside = self
            .out
            .sources
            .file_of(site)
            .path
            .as_deref()
            .and_then(Path::parent);
        let searched = self.options.include_dirs.iter().map(PathBuf::as_path);
        let folders = self
            .main_folder
            .as_deref()
            .into_iter()
            .chain(beside)
            .chain(searched);
        let mut candidates: Vec<_> = folders.map(|folder| folder.join(path)).collect();
        candidates.dedup();
        candidates
    }

    /// `path` itself, or every file below it in order of name, leaving out hidden ones.
    fn files_below(&mut self, path: &Path, site: Span, files: &mut Vec<Target>) -> Fatal<()> {
        if !path.is_dir() {
            // A pipe or a device could keep us waiting for ever.
            if !path.is_file() {
                return Err(unreadable(
                    path,
                    &io::Error::other("it is not a regular file"),
                    site,
                ));
            }
            files.push(Target::Disk(path.to_owned()));
            return Ok(());
        }
        self.out.files_read.insert(path.to_owned());
        let entries = path
            .read_dir()
            .and_then(|entries| entries.collect::<io::Result<Vec<_>>>());
        let mut entries = entries.map_err(|error| unreadable(path, &error, site))?;
        self.count_inclusions(entries.len(), site)?;
        entries.retain(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
        // In Astaroth's library, `funcs.h` uses the macros of the `vars.h` beside it.
        entries.sort_by_key(|entry| (entry.file_name() != "vars.h", entry.file_name()));
        entries
            .iter()
            .try_for_each(|entry| self.files_below(&entry.path(), site, files))
    }

    /// Replaces each `$NAME`, or gives the first name that is not set.
    fn expand_environment(&mut self, written: &str) -> Result<String, String> {
        let mut pieces = written.split('$');
        let mut path = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let end = piece
                .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .unwrap_or(piece.len());
            let (name, rest) = piece.split_at(end);
            if name.is_empty() {
                path.push('$');
            } else {
                self.out.env_read.insert(name.to_owned());
                path += &std::env::var(name)
                    .ok()
                    .filter(|value| !value.is_empty())
                    .ok_or(name)?;
            }
            path += rest;
        }
        Ok(path)
    }
}

fn unreadable(path: &Path, error: &io::Error, site: Span) -> Box<Diagnostic> {
    Diagnostic::error(site, format!("cannot read `{}`: {error}", path.display())).into()
}

fn too_large() -> io::Error {
    io::Error::other(format!(
        "it is larger than {} MiB",
        limits::FILE_BYTES >> 20
    ))
}

fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?
        .take(limits::FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > limits::FILE_BYTES {
        return Err(too_large());
    }
    if bytes.contains(&0) {
        return Err(io::Error::other(
            "it is binary or UTF-16; save it as UTF-8 text",
        ));
    }
    let text = String::from_utf8_lossy(&bytes);
    Ok(if text.contains('\n') {
        text.into_owned()
    } else {
        text.replace('\r', "\n")
    })
}
