//! The list of all entries.

use super::{aria2, curl, dotnet, fluent_bit, go, java, node, perl, python, ruby, rust, wget};
use crate::model::ClientEntry;

/// In the order of their names.
pub(crate) static CLIENTS: &[ClientEntry] = &[
    aria2::ARIA2,
    wget::BUSYBOX,
    curl::CURL,
    rust::DENO,
    dotnet::DOTNET,
    fluent_bit::FLUENT_BIT,
    curl::GIT,
    wget::GNU,
    go::GO,
    java::APACHE,
    java::FABRIC8,
    java::HTTP_CLIENT,
    java::URL_CONNECTION,
    java::OKHTTP,
    java::JENKINS,
    node::AXIOS,
    node::FETCH,
    node::GRPC_JS,
    node::HTTP_MODULE,
    node::REQUEST,
    node::UNDICI,
    node::NPM,
    perl::LWP,
    curl::PHP,
    python::AIOHTTP,
    python::BOTOCORE,
    python::GRPCIO,
    python::HTTPX,
    python::KUBERNETES,
    python::REQUESTS,
    python::URLLIB,
    rust::REQWEST,
    ruby::NET_HTTP,
    rust::UV,
];

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::CLIENTS;

    #[test]
    fn names_are_in_order_and_every_client_has_rules_for_its_oldest_version() {
        assert!(CLIENTS.is_sorted_by(|a, b| a.name < b.name));
        for client in CLIENTS {
            assert_eq!(client.versions[0].since, "", "{}", client.name);
        }
    }

    #[test]
    fn no_name_stands_for_two_clients() {
        let mut seen = HashSet::new();
        for client in CLIENTS {
            for name in client.familiar_names.iter().chain([&client.name]) {
                assert!(seen.insert(name), "{name}");
            }
        }
    }
}
