//! Bytes as text, for the short lines that programs print.

/// `bytes` as text if they are ASCII. For a short line this is several times as fast as checking
/// for UTF-8.
#[inline]
pub(crate) fn ascii_text(bytes: &[u8]) -> Option<&str> {
    // Whole words, the last of which overlaps, beat `is_ascii`, which ends byte by byte.
    let is_ascii = match bytes.last_chunk() {
        Some(&last) => {
            let words = bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word));
            words.fold(u64::from_ne_bytes(last), |all, word| all | word) & 0x8080_8080_8080_8080
                == 0
        }
        None => bytes.is_ascii(),
    };
    // SAFETY: no byte has its top bit set, and ASCII is valid UTF-8.
    is_ascii.then(|| unsafe { str::from_utf8_unchecked(bytes) })
}
