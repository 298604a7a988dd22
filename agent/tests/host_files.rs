//! What is learned from a node's own files.

use std::fs;
use std::path::Path;

use proxywatch::discovery::HostReader;
use proxywatch_core::cluster::Snapshot;
use proxywatch_core::traffic::classify::{Classifier, Layout};
use proxywatch_dialects::Target;
use tempfile::TempDir;

const API_SERVER: &str = "
spec:
  containers:
  - command:
    - kube-apiserver
    - --advertise-address=192.0.2.10
    - --secure-port=8443
    - --service-cluster-ip-range=10.233.0.0/18,fd85::/112
";
const CONTROLLER: &str = r#"{"spec": {"containers": [
    {"command": ["sh", "-c"], "args": ["exec kube-controller-manager --cluster-cidr '10.233.64.0/18'"]}
]}}"#;

fn kubeconfig(server: &str) -> String {
    format!("clusters:\n- cluster:\n    server: {server}\nusers:\n- user: {{token: SESAME}}\n")
}

fn write(root: &Path, relative: &str, content: impl AsRef<[u8]>) {
    let path = root.join(relative);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn node(files: &[(&str, &str)]) -> (TempDir, HostReader) {
    let root = tempfile::tempdir().unwrap();
    for (relative, content) in files {
        write(root.path(), relative, content);
    }
    let reader = HostReader::new(root.path().into());
    (root, reader)
}

#[track_caller]
fn expect_kinds(reader: &mut HostReader, cases: &[(&str, &str)]) {
    let host = reader.read();
    assert!(!format!("{host:?}").contains("SESAME"));
    let classifier = Classifier::new(Layout::default(), Snapshot { host, ..Snapshot::default() });
    for (target, want) in cases {
        let kind = classifier.classify(&Target::parse(target.as_bytes()));
        assert_eq!(kind.map_or("external", Into::into), *want, "{target}");
    }
}

#[test]
fn a_kubeadm_node_tells_its_api_server_its_ranges_and_their_names() {
    let hosts = "192.0.2.99 lb.corp.test vip.corp.test # old.corp.test\n\
                 10.233.0.7 Registry.corp.test\n198.51.100.5 mirror.corp.test\n\
                 127.0.0.1 localhost blocked.example.org\n0.0.0.0 ads.example.org\n";
    let (_root, mut reader) = node(&[
        ("etc/kubernetes/kubelet.conf", &kubeconfig("https://me:SESAME@lb.corp.test:6443")),
        ("etc/kubernetes/admin.conf", &kubeconfig("https://127.0.0.1:6443")),
        ("etc/kubernetes/manifests/kube-apiserver.yaml", API_SERVER),
        ("etc/kubernetes/manifests/kube-controller-manager.json", CONTROLLER),
        ("etc/kubernetes/authn.kubeconfig", &kubeconfig("https://sso.example.org/review")),
        ("etc/kubernetes/audit.conf", &kubeconfig("https://siem.example.org")),
        ("etc/hosts", hosts),
    ]);
    expect_kinds(
        &mut reader,
        &[
            ("lb.corp.test:6443", "api_server"),
            ("192.0.2.99:6443", "api_server"),
            ("vip.corp.test:6443", "api_server"),
            ("192.0.2.10:8443", "api_server"),
            ("10.233.0.1:443", "api_server"),
            ("[fd85::9]:443", "service"),
            ("registry.corp.test:443", "service"),
            ("10.233.70.4:80", "pod"),
            ("sso.example.org:443", "external"),
            ("siem.example.org:443", "external"),
            ("old.corp.test:443", "external"),
            ("mirror.corp.test:443", "external"),
            ("blocked.example.org:443", "external"),
            ("ads.example.org:443", "external"),
        ],
    );
}

#[test]
fn a_drop_in_of_k3s_or_rke2_replaces_a_setting_or_adds_to_it() {
    for product in ["k3s", "rke2"] {
        let place = |name: &str| format!("etc/rancher/{product}/{name}");
        let config = "token: SESAME\ncluster-cidr: 10.50.0.0/16\nservice-cidr: 10.51.0.0/16\n\
                      server: https://join.corp.test:9345\n";
        let drop_in = "cluster-cidr: [10.60.0.0/16]\nservice-cidr+: 10.61.0.0/16\n";
        let (_root, mut reader) = node(&[
            (&place("config.yaml"), config),
            (&place("config.yaml.d/50-site.yaml"), drop_in),
            (&place(&format!("{product}.yaml")), &kubeconfig("https://api.corp.test:6443")),
        ]);
        expect_kinds(
            &mut reader,
            &[
                ("10.50.0.9:80", "external"),
                ("10.60.0.9:80", "pod"),
                ("10.51.0.9:80", "service"),
                ("10.61.0.9:80", "service"),
                ("join.corp.test:9345", "api_server"),
                ("api.corp.test:6443", "api_server"),
            ],
        );
    }
}

#[test]
fn a_file_as_people_save_it_reads_as_a_clean_one() {
    let clean = kubeconfig("https://lb.corp.test:6443");
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes();
    for content in [utf16, windows, format!("---\n{clean}---\n").into_bytes()] {
        let (root, mut reader) = node(&[]);
        write(root.path(), "etc/kubernetes/admin.conf", content);
        expect_kinds(&mut reader, &[("lb.corp.test:6443", "api_server")]);
    }
}

#[test]
fn a_file_that_is_half_written_keeps_what_it_told_and_one_that_is_gone_does_not() {
    const FILE: &str = "etc/kubernetes/admin.conf";
    let (root, mut reader) = node(&[(FILE, &kubeconfig("https://lb.corp.test:6443"))]);
    // Opening it would never return.
    rustix::fs::mkfifoat(
        rustix::fs::CWD,
        root.path().join("etc/kubernetes/pipe.conf"),
        0o600.into(),
    )
    .unwrap();
    expect_kinds(&mut reader, &[("lb.corp.test:6443", "api_server")]);
    write(root.path(), FILE, "clusters: [");
    expect_kinds(&mut reader, &[("lb.corp.test:6443", "api_server")]);
    fs::remove_file(root.path().join(FILE)).unwrap();
    expect_kinds(&mut reader, &[("lb.corp.test:6443", "external")]);
}
