//! Scalars as the bytes that a device's memory and our own files hold.

use alfven_ir::{Scalar, Type};

/// The values as consecutive elements of type `ty`.
pub(crate) fn encode(values: impl IntoIterator<Item = Scalar>, ty: Type) -> Vec<u8> {
    let bytes = |value: Scalar| {
        let word = value.convert(ty).bits().to_le_bytes();
        word.into_iter().take(ty.bytes())
    };
    values.into_iter().flat_map(bytes).collect()
}

/// The inverse of [`encode`].
pub(crate) fn decode(bytes: &[u8], ty: Type) -> impl Iterator<Item = Scalar> {
    bytes.chunks_exact(ty.bytes()).map(move |element| {
        let mut word = [0; 8];
        word[..element.len()].copy_from_slice(element);
        Scalar::from_bits(ty, u64::from_le_bytes(word))
    })
}
