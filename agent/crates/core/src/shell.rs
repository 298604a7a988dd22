//! Writes outside text so that a shell takes it for text.

use proxywatch_dialects::printable;

/// `text` as one word. It is quoted only where it must be, since people read it.
pub(crate) fn word(text: &str) -> String {
    let text = printable(text.as_bytes());
    let is_plain = !text.is_empty()
        && text.chars().all(|c| c.is_ascii_alphanumeric() || ",.-_:/=@".contains(c));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// A command of these `words`.
pub(crate) fn line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    words.into_iter().map(|it| word(it.as_ref())).collect::<Vec<_>>().join(" ")
}
