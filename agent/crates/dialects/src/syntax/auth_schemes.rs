//! The ways in which a proxy takes credentials. Only the name of a scheme is ever kept.

const NAMES: [&str; 5] = ["Basic", "Digest", "NTLM", "Negotiate", "Bearer"];

/// A set of authentication schemes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AuthSchemes(u8);

impl AuthSchemes {
    /// The scheme in which clients send the user and the password of a proxy's URL.
    pub(crate) const BASIC: Self = Self(1);

    /// The scheme in the value of a `Proxy-Authorization` header.
    pub fn of_credentials(value: &[u8]) -> Self {
        let word = value.trim_ascii_start().split(u8::is_ascii_whitespace).next();
        let is_it = |name: &&str| word.is_some_and(|it| it.eq_ignore_ascii_case(name.as_bytes()));
        Self(NAMES.iter().position(is_it).map_or(0, |place| 1 << place))
    }

    /// The schemes in the value of a `Proxy-Authenticate` header.
    pub fn of_challenge(value: &[u8]) -> Self {
        let unquoted = value.split(|&byte| byte == b'"').step_by(2);
        let parts = unquoted.flat_map(|text| text.split(|&byte| byte == b','));
        parts.map(Self::of_credentials).fold(Self::default(), Self::union)
    }

    /// Those that are in either set.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether it has none.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether these leave no way in for a client that has `used` those, or could be given a password.
    pub fn shut_out(self, used: Self) -> bool {
        !self.is_empty() && self.0 & used.union(Self::BASIC).0 == 0
    }

    pub(crate) fn names(self) -> Vec<&'static str> {
        (0..NAMES.len()).filter(|place| self.0 & 1 << place != 0).map(|it| NAMES[it]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::AuthSchemes;

    #[test]
    fn a_challenge_gives_its_schemes_and_no_word_of_a_realm() {
        for (value, names) in [
            ("NTLM", "NTLM"),
            ("negotiate, ntlm TlRMTVNTUAAC", "NTLM Negotiate"),
            (r#"Digest realm="a, Basic b", qop="auth", Negotiate"#, "Digest Negotiate"),
            (r#"Basic realm="NTLM""#, "Basic"),
            ("Kerberos", ""),
        ] {
            assert_eq!(AuthSchemes::of_challenge(value.as_bytes()).names().join(" "), names);
        }
    }

    #[test]
    fn a_client_is_shut_out_only_if_neither_its_scheme_nor_a_password_is_offered() {
        for (offered, used, is_shut_out) in [
            ("NTLM, Negotiate", "", true),
            ("NTLM", "Basic abc", true),
            ("NTLM", "NTLM abc", false),
            ("NTLM, Basic", "", false),
            ("", "Basic abc", false),
        ] {
            let used = AuthSchemes::of_credentials(used.as_bytes());
            assert_eq!(AuthSchemes::of_challenge(offered.as_bytes()).shut_out(used), is_shut_out);
        }
    }
}
