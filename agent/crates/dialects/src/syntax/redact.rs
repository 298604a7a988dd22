//! Removes credentials from settings before anything keeps them.

use std::net::Ipv6Addr;

use super::authority::start_of_query_values;
use super::list::is_separator;

/// What stands where userinfo or a query was. The entry stays as unusable to a client as it was before.
const REMOVED: &str = "...";

/// Removes userinfo and queries from a list. The flag says whether entries may have gone with them.
pub(crate) fn list(value: &str) -> (String, bool) {
    let (Some(first), Some(last)) = (value.find('@'), value.rfind('@')) else {
        return (without_queries(value), false);
    };
    let start = userinfo_start(&value[..first]);
    let (removed, after) = (&value[start..last], &value[last + 1..]);
    let kept = if start_of_query_values(removed).is_some() {
        // The `@` may be in a query, and then so is what follows it.
        let later_entries = after.trim_start_matches(|c| !is_separator(c));
        format!("{}{REMOVED}@{REMOVED}{later_entries}", &value[..start])
    } else {
        format!("{}{REMOVED}@{after}", &value[..start])
    };
    (without_queries(&kept), removed.contains(is_separator))
}

/// Where the userinfo that ends `text` begins. A password may hold separators, so this errs early.
fn userinfo_start(text: &str) -> usize {
    let last = text.rsplit(is_separator).next().unwrap_or_default();
    let last_start = text.len() - last.len();
    let after_scheme = |entry: &str| {
        let (scheme, _) = entry.split_once("://")?;
        let plain = scheme.bytes().all(|b| b.is_ascii_alphanumeric() || b"\"'".contains(&b));
        plain.then_some(scheme.len() + 3)
    };
    if let Some(offset) = after_scheme(last) {
        return last_start + offset;
    }
    let mut start = 0;
    for piece in text[..last_start].split_inclusive(is_separator) {
        let address = piece.trim_end_matches(is_separator).split('/').next().unwrap_or_default();
        if piece.contains(':') && address.parse::<Ipv6Addr>().is_err() {
            return start + after_scheme(piece).unwrap_or(0);
        }
        start += piece.len();
    }
    last_start
}

fn without_queries(list: &str) -> String {
    if !list.contains('?') && !list.contains('#') {
        return list.to_owned();
    }
    let mut kept = String::with_capacity(list.len());
    for piece in list.split_inclusive(is_separator) {
        match piece.split_once(['?', '#']).filter(|(url, _)| url.contains('/')) {
            Some((url, query)) => {
                kept.extend([url, "?", REMOVED]);
                kept.extend(query.chars().next_back().filter(|&c| is_separator(c)));
            }
            None => kept.push_str(piece),
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::list;

    #[test]
    fn a_list_loses_its_secrets_and_keeps_the_rest() {
        for (value, want, lossy) in [
            ("a, b:80,::1", "a, b:80,::1", false),
            ("a:80,http://u:pw@b,c", "a:80,http://...@b,c", false),
            ("::1,u:p@w/#?@b", "::1,...@b", false),
            ("a,http://u:12,pw@b,c", "a,http://...@b,c", true),
            ("a,u:p w@b", "a,...@b", true),
            ("u:pw://x@b", "...@b", false),
            ("https://b/x?token=pw,c", "https://b/x?...,c", false),
            ("a,https://b/x?key=a@pw,c", "a,https://...@...,c", false),
        ] {
            assert_eq!(list(value), (want.to_owned(), lossy), "{value}");
        }
    }
}
