//! Makes outside bytes safe to show, once, where they enter.

use std::fmt::Write as _;

/// Returns `bytes` as text that cannot move a cursor, break a line or reorder what is around it.
///
/// ASCII that prints, and letters and digits of any script, stay. Every other byte becomes `\xNN`.
pub fn printable(bytes: &[u8]) -> String {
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
