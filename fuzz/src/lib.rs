//! What the fuzz targets share. `docs/testing.md` says how to run them.

use alfven_frontend::Input;

/// The model spelt by `bytes`, unless it could read a file of this machine. Text without a folder
/// can do so only through an absolute path or an environment variable.
pub fn model(bytes: &[u8]) -> Option<Input> {
    let text = String::from_utf8_lossy(bytes);
    let leaves_the_library = ["\"/", "</", "$"].iter().any(|start| text.contains(start));
    (!leaves_the_library).then(|| Input::text(text))
}
