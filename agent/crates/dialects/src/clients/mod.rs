//! Every modelled client. Each is one entry, which says how it is recognised and how each range of
//! its versions chooses a proxy.

mod curl;
mod dotnet;
mod go;
mod java;
mod node;
mod python;
mod ruby;
mod rust;
mod usual;
mod wget;

use crate::model::ClientEntry;

/// In the order of their names.
pub(crate) static CLIENTS: &[ClientEntry] = &[
    wget::BUSYBOX,
    curl::CURL,
    dotnet::DOTNET,
    curl::GIT,
    wget::GNU,
    go::GO,
    java::HTTP_CLIENT,
    java::URL_CONNECTION,
    node::AXIOS,
    node::FETCH,
    node::HTTP_MODULE,
    node::UNDICI,
    python::AIOHTTP,
    python::GRPCIO,
    python::HTTPX,
    python::KUBERNETES,
    python::REQUESTS,
    python::URLLIB,
    rust::REQWEST,
    ruby::NET_HTTP,
];

#[cfg(test)]
mod tests {
    use super::CLIENTS;

    #[test]
    fn names_are_in_order_and_every_client_has_rules_for_its_oldest_version() {
        assert!(CLIENTS.is_sorted_by(|a, b| a.name < b.name));
        for client in CLIENTS {
            assert_eq!(client.versions[0].since, "", "{}", client.name);
        }
    }
}
