//! Keeps of a list only the entries that are hosts, ranges, wildcards or ports, and that cannot be
//! part of a credential. Nothing else is ever stored, so nothing else can be output.

use super::entry::{is_ipv6_form, is_listable, split_scheme};
use super::list::entries;

/// What stands for a hidden entry, before its position. No client matches a host with it.
const HIDDEN: &str = "<entry-";

/// Words that announce a credential when a space follows them.
const LABELS: [&str; 7] = ["basic", "bearer", "key", "passwd", "password", "secret", "token"];

/// `value` with its other entries hidden. The flag says whether one of those may have been a host.
pub(crate) fn list(value: &str) -> (String, bool) {
    let words: Vec<_> = entries(value).collect();
    let last_sign = words.iter().rposition(|word| has_at_sign(word));
    let start_of = |word: &str| word.as_ptr().addr() - value.as_ptr().addr();
    let (mut kept, mut copied, mut is_lossy) = (String::new(), 0, false);
    let mut at = 0;
    while let Some(&first) = words.get(at) {
        let count = secret_length(&words[at..], last_sign.and_then(|last| last.checked_sub(at)));
        let after = &value[start_of(first) + first.len()..];
        let is_label = LABELS.iter().any(|it| first.eq_ignore_ascii_case(it))
            && after.starts_with(char::is_whitespace);
        let count = if is_label { words.len() - at } else { count };
        if let hidden @ [.., last] = &words[at..at + count] {
            let origin = if count == 1 { origin_of(first) } else { "" };
            kept.extend([&value[copied..start_of(first)], origin]);
            // These two are what a flaw is named after, and tell nothing of the rest.
            kept.extend(first.starts_with('$').then_some('$'));
            kept.extend(first.chars().find(|&c| c == char::REPLACEMENT_CHARACTER));
            kept.extend([HIDDEN, &(at + 1).to_string(), ">"]);
            copied = start_of(last) + last.len();
            is_lossy |= hidden.iter().any(|word| is_listable(word));
        }
        at += count.max(1);
    }
    (kept + &value[copied..], is_lossy)
}

/// The position of the first entry that was hidden in `list`, counted from 1.
pub(crate) fn first_hidden(list: &str) -> Option<&str> {
    Some(list.split_once(HIDDEN)?.1.split_once('>')?.0)
}

/// How many of `words` must be hidden together, from the first on. A password may hold separators,
/// so this errs long. `last_sign` is the place of the last word that has an `@`.
fn secret_length(words: &[&str], last_sign: Option<usize>) -> usize {
    let first = words[0];
    let has_colon = split_scheme(first).1.contains(':') && !is_ipv6_form(first);
    // Where a URL has its scheme, its user name cannot have started any earlier.
    let starts_userinfo = |last: usize| {
        let ending = words[..=last].iter().find(|word| has_at_sign(word));
        has_at_sign(first) || (has_colon && ending.is_some_and(|word| !word.contains("://")))
    };
    let length = match last_sign.filter(|&last| starts_userinfo(last)) {
        Some(last) => last + 1,
        None if is_listable(first) => 0,
        // What follows `password:` or `--password` is its value.
        None if (has_colon && origin_of(first).is_empty()) || first.starts_with('-') => words.len(),
        None => 1,
    };
    if words[..length].iter().any(|word| word.contains('=')) { words.len() } else { length }
}

fn has_at_sign(word: &str) -> bool {
    word.contains('@') || word.contains("%40")
}

/// The start of a URL up to its path, if that is safe to keep.
fn origin_of(word: &str) -> &str {
    let (scheme, rest) = split_scheme(word);
    let origin = rest.find('/').map_or("", |slash| &word[..=word.len() - rest.len() + slash]);
    if scheme.is_some() && !has_at_sign(word) && is_listable(origin) { origin } else { "" }
}

#[cfg(test)]
mod tests {
    use super::list;

    #[test]
    fn every_usual_form_of_entry_is_kept() {
        let value = "\"a, b:80\";::1 [fd00::1]:80,fd00::/64,fe80::1%eth0,10.0.0.0/255.0.0.0,10.*,\
                     *.svc,.b\u{fc}cher.,1.1.1.1-1.1.1.9,http://db:81/,<local>,/var/run/docker.sock,$(IP)/24,$no_proxy";
        assert_eq!(list(value), (value.to_owned(), false));
    }

    #[test]
    fn anything_else_is_named_by_its_position() {
        for (value, want, is_lossy) in [
            ("a:80,http://u:pw@b,c", "a:80,<entry-2>,c", false),
            ("::1,u:p@w/#?@b", "::1,<entry-2>", false),
            ("a,http://u:12,pw@b,c", "a,<entry-2>,c", true),
            ("a,u:p w@b", "a,<entry-2>", false),
            ("https://b/token,c", "https://b/<entry-1>,c", false),
            ("https://b/x?token=pw,c", "<entry-1>", true),
            ("localhost DB_PASSWORD=x", "localhost <entry-2>", false),
            ("localhost\nDB_PASSWORD=x y", "localhost\n<entry-2>", true),
            ("a -Dhttp.proxyPassword=x", "a <entry-2>", false),
            ("a password: x", "a <entry-2>", true),
            ("a password x", "a <entry-2>", true),
            ("a --password x", "a <entry-2>", true),
            ("http://bob%3Apw%40host:3128,a", "<entry-1>,a", false),
            ("http://bob:47111/x@host/,a", "<entry-1>,a", false),
            ("a,pa$$word,${B:-pw}", "a,<entry-2>,$<entry-3>", false),
        ] {
            assert_eq!(list(value), (want.to_owned(), is_lossy), "{value}");
        }
    }
}
