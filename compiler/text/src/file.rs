//! Reads a file that a person has written.

use std::io::{self, Read};
use std::path::Path;

/// The largest file that is read. Large tables belong in `.npy` files.
pub const MOST_BYTES: usize = 64 << 20;

/// The text of a file. Bytes that are not UTF-8 become U+FFFD, which is harmless in a comment.
pub fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?
        .take(MOST_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > MOST_BYTES {
        return Err(too_large());
    }
    if bytes.contains(&0) {
        return Err(io::Error::other(
            "it is binary or UTF-16; save it as UTF-8 text",
        ));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The error for a text of more than [`MOST_BYTES`].
pub fn too_large() -> io::Error {
    io::Error::other(format!("it is larger than {} MiB", MOST_BYTES >> 20))
}
