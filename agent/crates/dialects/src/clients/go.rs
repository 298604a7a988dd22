//! Go's `net/http`, and so most of Kubernetes.

use super::usual::{DOMAINS, UPPER_THEN_LOWER, USUAL};
use crate::model::Coverage::Subdomains;
use crate::model::Lookup::FirstFilled;
use crate::model::{
    Address, ClientEntry, Dialect, Exempt, Hosts, Lists, Port, Range, Reading, Recognition,
    RequestLayout, Rule, Split, Text,
};
use crate::request::Protocol;

pub const GO: ClientEntry = ClientEntry {
    name: "go",
    recognition: Recognition {
        user_agents: &[
            "Go-http-client/*",
            "grpc-go/*",
            "kube-probe/*",
            "kube-lifecycle/*",
            "kubernetes/*",
            "Helm/*",
            "containerd/*",
            "Prometheus/*",
            "go/go1*",
        ],
        runtime: &[
            "kubelet",
            "kubectl",
            "kubeadm",
            "kube-*",
            "k3s*",
            "rke2*",
            "k0s",
            "helm",
            "etcd*",
            "containerd*",
            "dockerd",
            "crio",
            "crictl",
            "coredns",
            "prometheus",
            "calico*",
            "cilium*",
        ],
        layouts: &[RequestLayout::plain(&["Host", "User-Agent", "Accept-Encoding"])],
        socks: &[Protocol::Socks5],
        ..Recognition::NONE
    },
    versions: &[
        Dialect {
            lists: Lists::Read(&[ADDRESSES, NAMES]),
            caveat: Some("from 1.16; also 1.24.0"),
            ..ANY_GO
        },
        Dialect {
            since: "1.23.7",
            measured: &["1.26.3"],
            lists: Lists::Read(&[ADDRESSES, NAMES_1_23_7]),
            ..ANY_GO
        },
    ],
};

const ANY_GO: Dialect = Dialect {
    title: "Go",
    http: &[FirstFilled(&["HTTP_PROXY", "http_proxy"])],
    https: &[FirstFilled(&["HTTPS_PROXY", "https_proxy"])],
    exempt: Exempt::Loopback,
    ..USUAL
};

// Go: `golang.org/x/net/http/httpproxy`. Until CVE-2025-22870 it compared an address as a name too.
const GO_NAMES: Text =
    Text { port: Port::AfterLastColon, dotted: Subdomains, starred: Subdomains, ..DOMAINS };
const ADDRESSES: Reading = Reading {
    from: FirstFilled(UPPER_THEN_LOWER),
    split: Split::Commas,
    rules: &[Rule::Star(Hosts::All), Rule::Range(Range::Cidr), Rule::Address(Address::WithPort)],
};
const NAMES: Reading = Reading { rules: &[Rule::Text(GO_NAMES)], ..ADDRESSES };
const NAMES_1_23_7: Reading =
    Reading { rules: &[Rule::Text(Text { hosts: Hosts::Names, ..GO_NAMES })], ..ADDRESSES };
