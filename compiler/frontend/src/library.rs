//! The files embedded in the compiler: the prelude and the standard library.

/// What the name of an embedded file starts with in messages.
pub(crate) const ROOT: &str = "<alfven>/";
/// The file that is read ahead of every model.
pub(crate) const PRELUDE: &str = "prelude.ac";

macro_rules! embed {
    ($($folder:literal: [$($name:literal,)*],)*) => {
        &[$($(($name, include_str!(concat!("../", $folder, "/", $name))),)*)*]
    };
}

const FILES: &[(&str, &str)] = embed! {
    "prelude": [
        "prelude.ac",
    ],
};

/// The names of all embedded files.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    FILES.iter().map(|&(name, _)| name)
}

/// The text of the file `name`, which is one of [`names`].
pub(crate) fn text(name: &str) -> &'static str {
    FILES
        .iter()
        .find(|file| file.0 == name)
        .map_or("", |file| file.1)
}

/// The file called `name`, or the files below the folder of that name.
pub(crate) fn named(name: &str) -> Vec<&'static str> {
    let parts: Vec<_> = name
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    let name = parts.join("/");
    let matches = |file: &&str| {
        file.strip_prefix(&name)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    names().filter(matches).collect()
}

/// The part of a path into Astaroth's tree that lies within its standard library.
pub(crate) fn within(path: &str) -> Option<&str> {
    const BESIDE_STDLIB: &str = "standalone_params.h";
    let below = path.rsplit_once("stdlib/").map(|(_, below)| below);
    path.ends_with(BESIDE_STDLIB)
        .then_some(BESIDE_STDLIB)
        .or(below)
}

/// The embedded files that stand in for a path into Astaroth's tree.
pub(crate) fn find(path: &str) -> Vec<&'static str> {
    within(path).map_or(Vec::new(), named)
}
