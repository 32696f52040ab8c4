//! Finds the files that an `#include` names: on disk first, and then in the embedded library.

use std::io;
use std::path::{Path, PathBuf};

use super::include::{IncludeTarget, unreadable};
use super::{Fatal, Preprocessor};
use crate::diagnostic::Diagnostic;
use crate::library;
use crate::source::Span;

impl Preprocessor<'_> {
    /// The files that `written` names; none, with an error reported, if it is not found.
    pub(super) fn resolve(&mut self, written: &str, site: Span) -> Fatal<Vec<IncludeTarget>> {
        let embedded = |names: Vec<&'static str>| {
            names
                .into_iter()
                .map(IncludeTarget::Library)
                .collect::<Vec<_>>()
        };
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
    fn files_below(
        &mut self,
        path: &Path,
        site: Span,
        files: &mut Vec<IncludeTarget>,
    ) -> Fatal<()> {
        if !path.is_dir() {
            // A pipe or a device could keep us waiting for ever.
            if !path.is_file() {
                return Err(unreadable(
                    path,
                    &io::Error::other("it is not a regular file"),
                    site,
                ));
            }
            files.push(IncludeTarget::Disk(path.to_owned()));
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
