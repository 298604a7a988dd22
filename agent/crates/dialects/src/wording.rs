//! Puts outside text into sentences, safely and briefly.

use std::fmt::Write as _;

/// Room for any DNS name.
const MAX_SHOWN: usize = 255;

/// Returns `bytes` as text that cannot move a cursor, break a line or reorder what is around it.
///
/// ASCII that prints, and letters and digits of any script, stay. Every other byte becomes `\xNN`.
pub fn printable(bytes: &[u8]) -> String {
    let is_plain = bytes.iter().all(|byte| matches!(byte, b' '..=b'~'));
    if is_plain && let Ok(text) = str::from_utf8(bytes) {
        return text.to_owned();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            if c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric() {
                text.push(c);
            } else {
                escape(&mut text, c.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
        escape(&mut text, chunk.invalid());
    }
    text
}

fn escape(text: &mut String, bytes: &[u8]) {
    for byte in bytes {
        let _ = write!(text, "\\x{byte:02x}");
    }
}

/// `text` as it may appear in a sentence.
pub(crate) fn shown(text: &str) -> String {
    let mut safe = printable(&text.as_bytes()[..text.floor_char_boundary(MAX_SHOWN + 4)]);
    if safe.len() > MAX_SHOWN {
        safe.truncate(safe.floor_char_boundary(MAX_SHOWN));
        safe.push_str("...");
    }
    safe
}

/// "a, b and c", without repeats, and counting what does not fit.
pub(crate) fn series(
    items: impl IntoIterator<Item = impl AsRef<str>>,
    conjunction: &str,
) -> String {
    series_of_up_to(4, items, conjunction)
}

/// The same, with room for `limit` of them.
pub(crate) fn series_of_up_to(
    limit: usize,
    items: impl IntoIterator<Item = impl AsRef<str>>,
    conjunction: &str,
) -> String {
    let mut names = distinct(items.into_iter().map(|item| item.as_ref().to_owned()));
    if names.len() > limit {
        let others = names.drain(limit - 1..).len();
        names.push(format!("{others} others"));
    }
    match names.split_last() {
        Some((last, rest)) if !rest.is_empty() => {
            format!("{} {conjunction} {last}", rest.join(", "))
        }
        _ => names.concat(),
    }
}

/// The first of each of a few items, in order.
pub(crate) fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn only_what_prints_is_kept() {
        for (bytes, want) in [
            (&b"api.example"[..], "api.example"),
            ("b\u{fc}cher".as_bytes(), "b\u{fc}cher"),
            (b"a\x1b[2J\r\n\x7f", "a\\x1b[2J\\x0d\\x0a\\x7f"),
            ("\u{9b}\u{202e}".as_bytes(), "\\xc2\\x9b\\xe2\\x80\\xae"),
            (b"\xff", "\\xff"),
        ] {
            assert_eq!(printable(bytes), want);
        }
    }
}
