//! The files of a model, and places in them.
//!
//! A [`Span`] is a byte range in one *origin*: one inclusion of a file or one expansion of a macro.
//! Each origin records the span that caused it, so any span leads back to the main file.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

/// A file in a [`SourceMap`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(u32);

/// Whose text a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// The main file, or a header read from disk.
    User,
    /// Text embedded in the compiler: the prelude, the standard library and `-D` definitions.
    Library,
}

/// The text of one file, without a byte-order mark.
#[derive(Clone, Debug)]
pub struct SourceFile {
    /// What messages call the file.
    pub name: String,
    /// Where it was read from, if it is on disk.
    pub path: Option<PathBuf>,
    /// Whose text it is.
    pub kind: FileKind,
    /// The contents.
    pub text: Arc<str>,
    line_starts: Vec<u32>,
}

impl SourceFile {
    /// The line, counted from 0, that holds the byte at `offset`.
    pub(crate) fn line_index(&self, offset: usize) -> usize {
        self.line_starts
            .partition_point(|&start| start as usize <= offset)
            - 1
    }

    /// The bytes of line `index`, counted from 0, with its line ending.
    pub(crate) fn line_range(&self, index: usize) -> Range<usize> {
        let start = |index: usize| {
            self.line_starts
                .get(index)
                .map_or(self.text.len(), |&at| at as usize)
        };
        start(index)..start(index + 1)
    }
}

/// One inclusion of a file or one expansion of a macro.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct OriginId(u32);

/// Why a piece of text is part of the model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// It was pasted in by the `#include` at this span.
    Include(Span),
    /// It is the body of the named macro, used at this span.
    Macro(Arc<str>, Span),
}

impl Cause {
    /// Where the `#include` or the use of the macro stands.
    pub fn site(&self) -> Span {
        match self {
            Cause::Include(site) | Cause::Macro(_, site) => *site,
        }
    }
}

#[derive(Clone, Debug)]
struct SpanOrigin {
    file: FileId,
    cause: Option<Cause>,
    depth: u32,
}

/// A range of bytes in the model. The default span is nowhere, and belongs to the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub(crate) origin: OriginId,
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    /// The span of something that has no text.
    pub const NOWHERE: Span = Span {
        origin: OriginId(0),
        start: 0,
        end: 0,
    };

    /// The bytes covered, in the file that [`SourceMap::file_of`] gives.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl Default for Span {
    fn default() -> Self {
        Span::NOWHERE
    }
}

/// A place as people write it. It displays as `file:line:column`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineColumn<'a> {
    /// The name of the file.
    pub file: &'a str,
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: usize,
}

impl std::fmt::Display for LineColumn<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// All the text that went into a model.
#[derive(Clone, Debug)]
pub struct SourceMap {
    files: Vec<SourceFile>,
    origins: Vec<SpanOrigin>,
}

impl Default for SourceMap {
    fn default() -> Self {
        let mut map = SourceMap {
            files: Vec::new(),
            origins: Vec::new(),
        };
        let nowhere = map.add_file("<built-in>".into(), None, FileKind::Library, "");
        map.add_origin(nowhere, None);
        map
    }
}

impl SourceMap {
    pub(crate) fn add_file(
        &mut self,
        name: String,
        path: Option<PathBuf>,
        kind: FileKind,
        text: &str,
    ) -> FileId {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let after_newlines = text.match_indices('\n').map(|(at, _)| at as u32 + 1);
        let line_starts = std::iter::once(0).chain(after_newlines).collect();
        self.files.push(SourceFile {
            name,
            path,
            kind,
            text: text.into(),
            line_starts,
        });
        FileId(self.files.len() as u32 - 1)
    }

    /// The embedded file of this name, if it has been read.
    pub(crate) fn embedded(&self, name: &str) -> Option<FileId> {
        let is_it = |file: &SourceFile| file.name.strip_prefix(crate::library::ROOT) == Some(name);
        Some(FileId(self.files.iter().position(is_it)? as u32))
    }

    pub(crate) fn add_origin(&mut self, file: FileId, cause: Option<Cause>) -> OriginId {
        let depth = cause
            .as_ref()
            .map_or(0, |cause| self.origin(cause.site()).depth + 1);
        self.origins.push(SpanOrigin { file, cause, depth });
        OriginId(self.origins.len() as u32 - 1)
    }

    fn origin(&self, span: Span) -> &SpanOrigin {
        &self.origins[span.origin.0 as usize]
    }

    /// The file with this id.
    pub fn file(&self, id: FileId) -> &SourceFile {
        &self.files[id.0 as usize]
    }

    /// The id of the file that holds the text of `span`.
    pub(crate) fn file_id(&self, span: Span) -> FileId {
        self.origin(span).file
    }

    /// The file that holds the text of `span`.
    pub fn file_of(&self, span: Span) -> &SourceFile {
        self.file(self.file_id(span))
    }

    /// The text that `span` covers.
    pub fn text(&self, span: Span) -> &str {
        &self.file_of(span).text[span.range()]
    }

    /// Where `span` starts.
    pub fn location(&self, span: Span) -> LineColumn<'_> {
        let file = self.file_of(span);
        let line = file.line_index(span.start as usize);
        let before = &file.text[file.line_range(line).start..span.start as usize];
        LineColumn {
            file: &file.name,
            line: line + 1,
            column: before.chars().count() + 1,
        }
    }

    /// Whether the text of `span` is the user's rather than embedded in the compiler.
    pub fn is_user(&self, span: Span) -> bool {
        self.file_of(span).kind == FileKind::User
    }

    /// The macro uses and includes that led to `span`, innermost first.
    pub(crate) fn causes(&self, span: Span) -> impl Iterator<Item = &Cause> {
        std::iter::successors(self.origin(span).cause.as_ref(), |cause| {
            self.origin(cause.site()).cause.as_ref()
        })
    }

    /// The smallest span that covers both, or `first` if no one file does.
    pub(crate) fn join(&self, first: Span, last: Span) -> Span {
        let (mut a, mut b) = (first, last);
        while a.origin != b.origin {
            let deeper = if self.origin(a).depth >= self.origin(b).depth {
                &mut a
            } else {
                &mut b
            };
            match &self.origin(*deeper).cause {
                Some(cause) => *deeper = cause.site(),
                None => return first,
            }
        }
        Span {
            origin: a.origin,
            start: a.start.min(b.start),
            end: a.end.max(b.end),
        }
    }
}
