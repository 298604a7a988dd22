//! Finds the host and port in a URL, without ever taking a credential, a path or a query for them.
//!
//! An `@` after the first `/`, `?` or `#` is either part of the path or query, or ends a password
//! in which that character was not escaped.

use super::host::{address, split_host, unbracket};

/// The most `@` in a path that are weighed. With more, the host is unclear.
const MAX_RIVALS: usize = 8;

/// Where a URL's host and port are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Authority<'a> {
    /// Before the first `/`, `?` or `#`, as the standard has it.
    Standard(&'a str),
    /// After a password that holds one of those.
    AfterPassword(&'a str),
    /// Before the first `/`, with a port that may be the start of a password, and is left out.
    WithoutPort(&'a str),
    /// In one of several places, and all but one of those are secret.
    Unclear {
        /// Whether each of them holds a name of one label.
        is_short_name: bool,
    },
}

impl<'a> Authority<'a> {
    /// Reads what follows a URL's `://`.
    pub fn find(text: &'a str) -> Self {
        let first = until_path(text);
        let rest = &text[first.len()..];
        let (has_userinfo, written) = match first.rsplit_once('@') {
            Some((_, written)) => (true, written),
            None => (false, first),
        };
        let standard = without_strays(written);
        let has_sound_port = has_sound_port(written.trim_ascii());
        let host = split_host(standard).0;
        let may_be_credentials = has_number_for_port(standard)
            && address(unbracket(host)).is_none()
            && host != "localhost";
        if has_sound_port && !has_userinfo && !may_be_credentials {
            return Self::Standard(standard);
        }
        let before_values = &rest[..start_of_query_values(rest).unwrap_or(rest.len())];
        let rivals: Vec<_> = before_values
            .match_indices('@')
            .take(MAX_RIVALS + 1)
            .map(|(at, _)| (&rest[..at], until_path(&rest[at + 1..])))
            .collect();
        if rivals.len() > MAX_RIVALS {
            return Self::Unclear { is_short_name: false };
        }
        let rivals: Vec<_> = rivals
            .into_iter()
            .filter(|(_, after)| !after.contains('@') && !is_version(after))
            .map(|(before, after)| (before, without_strays(after)))
            .collect();
        if has_sound_port && !has_userinfo {
            // A package's scope starts its part of the path with the `@`.
            let mut befores = rivals.iter().map(|it| it.0).filter(|it| !it.ends_with('/'));
            return match befores.next().filter(|before| before.matches('/').count() < 2) {
                None => Self::Standard(standard),
                Some(_) if is_short_name(standard) => Self::Unclear { is_short_name: true },
                Some(_) => Self::WithoutPort(host),
            };
        }
        match rivals[..] {
            [] => Self::Standard(standard),
            // No client sends a fragment, so the `#` is a password's.
            [(before, rival)] if before.starts_with('#') && is_plainly_host(rival) => {
                Self::AfterPassword(rival)
            }
            _ if has_sound_port && is_plainly_host(standard) => Self::Standard(standard),
            [(before, rival)]
                if !has_sound_port
                    && is_short_name(standard)
                    && is_plainly_host(rival)
                    && !has_parameter(before) =>
            {
                Self::AfterPassword(rival)
            }
            _ => Self::Unclear {
                is_short_name: is_short_name(standard)
                    && rivals.iter().all(|(_, rival)| is_short_name(rival)),
            },
        }
    }
}

fn until_path(text: &str) -> &str {
    text.split(['/', '?', '#']).next().unwrap_or_default()
}

/// Whether `text` has a `name=`. The padding at the end of a password in base64 is none.
fn has_parameter(text: &str) -> bool {
    let unpadded = if text.contains('?') { text } else { text.trim_end_matches('=') };
    unpadded.contains('=')
}

/// Where the first value of a query starts, if `text` has a path, then a `?` and then a `=`.
pub(crate) fn start_of_query_values(text: &str) -> Option<usize> {
    ['/', '?', '='].into_iter().try_fold(0, |from, mark| Some(from + text[from..].find(mark)? + 1))
}

/// Cuts off a query that has lost its `?`, a path that starts with `\`, and any further word.
fn without_strays(written: &str) -> &str {
    let kept = written.split(['&', ';', '=', '\\']).next().unwrap_or_default().trim_ascii();
    match kept.split_once([' ', '\t']) {
        // A space before the port is a flaw in the name, and is worth showing.
        Some((word, _)) if word.contains(':') || !has_number_for_port(kept) => word,
        _ => kept,
    }
}

/// The text after the host's `:`. An IPv6 address without brackets has none.
fn port(authority: &str) -> &str {
    let is_bare_address = authority
        .rsplit_once(':')
        .is_some_and(|(host, _)| host.contains(':') && address(host).is_some());
    if is_bare_address { "" } else { split_host(authority).1.trim_start_matches(':') }
}

fn has_number_for_port(authority: &str) -> bool {
    port(authority).parse::<u16>().is_ok()
}

/// Whether the port is missing, is a number, or is what a template leaves in place of one.
pub(crate) fn has_sound_port(authority: &str) -> bool {
    const BRACKETS: [(&str, &str); 6] =
        [("${", "}"), ("$(", ")"), ("{", "}"), ("<", ">"), ("$%7B", "%7D"), ("%7B", "%7D")];
    let port = port(authority);
    let is_variable = |name: &str| name.bytes().all(|b| b.is_ascii_uppercase() || b == b'_');
    port.bytes().all(|b| b.is_ascii_digit())
        || BRACKETS.iter().any(|(open, close)| port.starts_with(open) && port.ends_with(close))
        || port.strip_prefix('$').is_some_and(|name| name.contains("PORT") && is_variable(name))
        || ["port", "PORT", "undefined", "null", "None", "NaN"].contains(&port)
}

pub(crate) fn is_short_name(authority: &str) -> bool {
    let host = split_host(authority).0;
    !host.contains(['.', ':']) && host != "localhost"
}

fn is_plainly_host(authority: &str) -> bool {
    has_sound_port(authority) && !is_short_name(authority)
}

/// Whether `text` is what follows the `@` in a package's or an image's name, and cannot be a host.
fn is_version(text: &str) -> bool {
    // A top-level domain never starts with a digit, and an IPv4 address has four parts.
    let ends_in_number = text
        .rsplit_once('.')
        .is_some_and(|(_, last)| last.starts_with(|c: char| c.is_ascii_digit()));
    let is_dotted = ends_in_number && text.matches('.').count() < 3 && !text.contains(':');
    is_dotted || text.starts_with("sha256:") || text.starts_with("sha512:")
}

#[cfg(test)]
mod tests {
    use super::{Authority, MAX_RIVALS};

    #[test]
    fn only_so_many_at_signs_are_weighed() {
        let url = |count| format!("u:pw@registry{}", "/pkg@1.2".repeat(count));
        assert_eq!(Authority::find(&url(MAX_RIVALS)), Authority::Standard("registry"));
        assert_eq!(
            Authority::find(&url(MAX_RIVALS + 1)),
            Authority::Unclear { is_short_name: false }
        );
    }
}
