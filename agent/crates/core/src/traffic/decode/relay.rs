//! Reads the header in which the API server repeats the path of a call that it relays.

/// The longest name of an object.
const MAX_NAME: usize = 253;

/// The pod or Service that a relayed call is for. Nothing else of the path is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relay {
    /// Whether it is a Service, and not a pod.
    pub is_service: bool,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its port, if that was given as a number.
    pub port: Option<u16>,
}

impl Relay {
    /// Reads the value of `X-Forwarded-Uri`, such as `/api/v1/namespaces/a/pods/b:80/proxy/c`.
    pub(super) fn parse(uri: &[u8]) -> Option<Self> {
        let path = uri.strip_prefix(b"/api/v1/namespaces/")?;
        let mut segments =
            path.split(|byte| b"/?".contains(byte)).map(|it| str::from_utf8(it).ok());
        let mut next = || segments.next().flatten();
        let (namespace, resource, id, "proxy") = (next()?, next()?, next()?, next()?) else {
            return None;
        };
        let (name, port) = match id.split(':').collect::<Vec<_>>()[..] {
            [name] => (name, ""),
            [name, port] | ["" | "http" | "https", name, port] => (name, port),
            _ => return None,
        };
        let is_name = |text: &str| {
            (1..=MAX_NAME).contains(&text.len())
                && text.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
        };
        let is_valid =
            ["pods", "services"].contains(&resource) && is_name(namespace) && is_name(name);
        is_valid.then(|| Self {
            is_service: resource == "services",
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            port: port.parse().ok(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Relay;

    #[test]
    fn only_the_object_is_taken_from_the_path() {
        for (rest, want) in [
            ("shop/pods/web-0:8080/proxy/a?token=b", Some((false, "web-0", Some(8080)))),
            ("shop/pods/web-0/proxy?token=b", Some((false, "web-0", None))),
            ("shop/services/http:web:metrics/proxy/", Some((true, "web", None))),
            ("shop/pods/web-0/log", None),
            ("shop/secrets/web/proxy/", None),
            ("shop/pods/Token=b/proxy/", None),
            ("shop/pods", None),
        ] {
            let relay = Relay::parse(format!("/api/v1/namespaces/{rest}").as_bytes());
            assert_eq!(
                relay.as_ref().map(|it| (it.is_service, &*it.name, it.port)),
                want,
                "{rest}"
            );
        }
    }
}
