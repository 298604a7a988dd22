//! Go's `net/http`, and so most of Kubernetes.

use super::usual::{DOMAINS, UPPER_THEN_LOWER, USUAL};
use crate::model::Coverage::Subdomains;
use crate::model::Lookup::FirstFilled;
use crate::model::{
    Address, ClientEntry, Dialect, Exempt, Hosts, Lists, OwnSetting, Patterns, Port, Range,
    Reading, Recognition, RequestLayout, Rule, Split, Text, TrustSetting,
};
use crate::syntax::Protocol;

pub const GO: ClientEntry = ClientEntry {
    name: "go",
    familiar_names: &[
        "containerd",
        "crane",
        "crictl",
        "docker",
        "helm",
        "k3s",
        "kubeadm",
        "kubectl",
        "kubelet",
        "prometheus",
    ],
    trust: TrustSetting::Replaces("SSL_CERT_FILE"),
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
            "Alertmanager/*",
            "go/go1*",
        ],
        program_agents: &["Helm/*", "containerd/*", "kube-probe/*", "kube-lifecycle/*", "go/go1*"],
        programs: &[
            "kubelet",
            "kubectl",
            "kubeadm",
            "k0s",
            "helm",
            "containerd",
            "dockerd",
            "crio",
            "crictl",
            "crane",
            "grpcurl",
        ],
        images: IMAGES,
        runtime: &[
            "go",
            "alertmanager",
            "coredns",
            "prometheus",
            "telegraf",
            "kube-*",
            "k3s*",
            "rke2*",
            "etcd*",
            "containerd*",
            "calico*",
            "cilium*",
        ],
        layouts: &[
            RequestLayout::connect(&["Host", "User-Agent"]),
            RequestLayout::plain(&["Host", "User-Agent"]),
            RequestLayout::plain(&["Host", "User-Agent", "Accept-Encoding"]),
            RequestLayout::plain(&["Host", "User-Agent", "Accept", "Accept-Encoding"]),
        ],
        socks: &[Protocol::Socks5],
        own_settings: &[
            OwnSetting {
                signs: &["prometheus", "Prometheus/*", "alertmanager", "Alertmanager/*"],
                remark: "Prometheus and Alertmanager read the variables only with \
                         proxy_from_environment. Otherwise proxy_url and no_proxy in their own \
                         configuration decide, so make the change there.",
            },
            OwnSetting {
                signs: &["telegraf", "Telegraf/*"],
                remark: "Many of Telegraf's plugins read the variables only with use_system_proxy.",
            },
        ],
        ..Recognition::NONE
    },
    versions: &[
        Dialect { caveat: Some("from 1.16"), ..BEFORE_FIX },
        Dialect { since: "1.23.7", ..AFTER_FIX },
        // 1.24.0 came out before the fix, which both branches then got together.
        Dialect { since: "1.24", ..BEFORE_FIX },
        Dialect { since: "1.24.1", measured: &["1.26.3"], ..AFTER_FIX },
    ],
};

/// A registry, an organisation or one image. Mirrors put their own path before each.
#[rustfmt::skip]
const IMAGES: Patterns = &[
    "k8s.gcr.io/*", "registry.k8s.io/*",
    "argoproj/*", "argoprojlabs/*", "calico/*", "cert-manager/*", "cilium/*", "cloudnative-pg/cloudnative-pg",
    "controlplaneio-fluxcd/*", "coredns/*", "crossplane/*", "crossplane-contrib/*", "dexidp/*",
    "external-secrets/*", "flannel/*", "fluxcd/*", "jetstack/*", "karpenter/*", "kedacore/*",
    "knative-releases/*", "kubevirt/*", "kyverno/*", "metallb/*", "oauth2-proxy/*", "openpolicyagent/*",
    "operator-framework/*", "prom/*", "prometheus/*", "prometheus-operator/*", "sigstore/*",
    "tektoncd/*", "thanos/*", "thanosio/*", "upbound/*", "velero/*",
    "alpine/helm", "aquasec/trivy*", "aquasecurity/trivy*", "bitnami/external-dns", "bitnami/kubectl",
    "bitnami/sealed-secrets*", "eks/aws-load-balancer-controller", "gitlab/gitlab-runner*",
    "grafana/agent", "grafana/alloy", "grafana/grafana", "grafana/loki", "grafana/mimir",
    "grafana/promtail", "grafana/tempo", "hashicorp/consul*", "hashicorp/terraform",
    "hashicorp/vault*", "istio/pilot", "minio/*", "otel/opentelemetry-collector*", "rancher/fleet*",
    "rancher/rancher*", "stakater/reloader", "traefik",
];

const BEFORE_FIX: Dialect = Dialect { lists: Lists::Read(&[ADDRESSES, NAMES]), ..ANY_GO };
const AFTER_FIX: Dialect = Dialect { lists: Lists::Read(&[ADDRESSES, NAMES_1_23_7]), ..ANY_GO };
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
