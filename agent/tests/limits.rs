//! The bounds on what the cluster and the node's files can make the agent hold, each at its edge.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::sync::Arc;

use proxywatch::discovery::HostReader;
use proxywatch::export::{Health, Metrics, http};
use proxywatch_core::cluster::{
    Entrance, Entrances, HostFacts, ObjectChange, Pod, Service, Services, Snapshot,
};
use proxywatch_core::traffic::proxies::{Proxies, Proxy};
use proxywatch_dialects::{Environment, Host, ListedHosts, Target};
use serde_json::json;
use tokio::io::AsyncReadExt;

fn facts_of_node(files: impl IntoIterator<Item = (String, String)>) -> Arc<HostFacts> {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir_all(root.path().join("etc/kubernetes")).unwrap();
    for (name, content) in files {
        fs::write(root.path().join("etc").join(name), content).unwrap();
    }
    HostReader::new(root.path().into()).read()
}

fn kubeconfig(number: usize) -> (String, String) {
    let content = format!("clusters: [{{cluster: {{server: 'https://api{number}.test'}}}}]\n");
    (format!("kubernetes/{number}.conf"), content)
}

fn address(number: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(0x0a00_0001 + number)
}

#[test]
fn sixty_four_files_of_a_folder_are_read() {
    let read = |count| facts_of_node((0..count).map(kubeconfig)).facts.api_servers.len();
    assert_eq!([64, 65].map(read), [64, 64]);
}

#[test]
fn a_nodes_file_may_have_4_mib_and_very_many_values() {
    let read = |bytes: usize| {
        let (name, start) = kubeconfig(0);
        let content = format!("{start}more: [{}]\n#", "x,".repeat(300_000));
        let padding = "-".repeat(bytes - content.len());
        facts_of_node([(name, content + &padding)]).facts.api_servers.len()
    };
    assert_eq!([4 << 20, (4 << 20) + 1].map(read), [1, 0]);
}

#[test]
fn the_first_4096_lines_of_the_hosts_file_are_read() {
    let lines: Vec<_> = (1..=4097).map(|n| format!("{} h{n}.test", address(n))).collect();
    let names = &facts_of_node([("hosts".into(), lines.join("\n"))]).names;
    assert!(names.contains_key("h4096.test") && !names.contains_key("h4097.test"));
}

#[test]
fn a_host_name_beyond_255_bytes_keeps_its_end() {
    let longest = "a".repeat(251) + ".svc";
    for host in [longest.clone(), format!("b{longest}")] {
        assert_eq!(Target::parse(format!("{host}:80").as_bytes()).spelling, longest);
    }
}

#[test]
fn sixty_four_entries_with_an_inner_wildcard_count() {
    let entries: Vec<_> = (1..=65).map(|n| format!("db*.zone{n}.test")).collect();
    let environment = Environment::new([format!("no_proxy={}", entries.join(","))], true);
    let listed = ListedHosts::of(&environment);
    let is_listed = |n| listed.contains(&Target::parse(format!("db1.zone{n}.test:80").as_bytes()));
    assert_eq!([64, 65].map(is_listed), [true, false]);
}

#[test]
fn an_ingress_has_64_hosts_and_all_together_20_000() {
    let hosts: Vec<_> = (0..=20_000).map(|n| format!("h{n}.example.org")).collect();
    let ingress = |hosts: &[String]| {
        Entrance::new("Ingress", "n", &hosts[0], hosts.iter().map(String::as_str))
    };
    assert_eq!([64, 65].map(|count| ingress(&hosts[..count]).hosts.len()), [64, 64]);

    let mut all = Entrances::default();
    all.apply(ObjectChange::Listed(hosts.chunks(50).map(ingress).collect()));
    let is_known = |n: usize| all.object_of(&Host::parse(&hosts[n])).is_some();
    assert_eq!([19_999, 20_000].map(is_known), [true, false]);
}

#[test]
fn a_service_has_16_outside_hosts_and_50_000_services_are_kept() {
    let outside_hosts = |count| {
        let addresses: Vec<_> = (0..count).map(address).collect();
        let object = json!({"metadata": {}, "spec": {"externalIPs": addresses}});
        Service::new(serde_json::from_value(object).unwrap()).outside_hosts.len()
    };
    assert_eq!([16, 17].map(outside_hosts), [16, 16]);

    let service = |n| Service { name: format!("s{n}.shop").into(), ..Service::default() };
    let all: Services = (1..=50_001).map(service).collect();
    assert!(all.by_name("s50000.shop").is_some() && all.by_name("s50001.shop").is_none());
}

#[test]
fn the_clusters_objects_give_64_proxies() {
    let pod = |n| {
        let env = [json!({"name": "HTTPS_PROXY", "value": format!("{}:3128", address(n))})];
        let object = json!({
            "metadata": {"namespace": format!("n{n}"), "uid": n.to_string()},
            "spec": {"containers": [{"name": "app", "env": env}]},
        });
        Pod::new(&serde_json::from_value(object).unwrap())
    };
    let found = |count| {
        let pods = Arc::new((0..count).map(pod).collect());
        Snapshot { pods, ..Snapshot::default() }.proxies().len()
    };
    assert_eq!([64, 65].map(found), [64, 64]);
}

#[test]
fn beyond_1000_addresses_a_proxys_port_is_watched_on_every_address() {
    let watched = |count| {
        let proxy = |n| Proxy::new(Host::Address(address(n).into()), 3128);
        Vec::from_iter(Proxies::new((0..count).map(proxy)).endpoints())
    };
    assert_eq!(watched(1000).len(), 1000);
    assert_eq!(watched(1001).iter().map(ToString::to_string).collect::<Vec<_>>(), ["*:3128"]);
}

/// The answer to a request of `bytes`, which is empty if the connection was closed.
fn answer(mut stream: &TcpStream, bytes: usize) -> String {
    let (start, end) = ("GET /healthz HTTP/1.0\r\nA: ", "\r\n\r\n");
    let request = [start, &"a".repeat(bytes - start.len() - end.len()), end].concat();
    let mut answer = String::new();
    let _ = stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut answer));
    answer
}

async fn start_server() -> SocketAddr {
    let listener = http::bind(([127, 0, 0, 1], 0).into()).await.unwrap();
    let server = listener.local_addr().unwrap();
    let health = Health::new("ebpf", Arc::new(Metrics::new().unwrap()));
    tokio::spawn(http::serve(listener, Arc::new(health)));
    server
}

#[tokio::test]
async fn the_agent_holds_64_connections_with_requests_of_16_kib() {
    let server = start_server().await;
    let ask = move || {
        let connect = || TcpStream::connect(server).unwrap();
        let is_served =
            |stream: &TcpStream, bytes| answer(stream, bytes).starts_with("HTTP/1.0 200");
        assert!(is_served(&connect(), 16 << 10));
        assert!(!is_served(&connect(), (16 << 10) + 1));
        for (count, oldest_is_kept) in [(64, true), (65, false)] {
            let streams: Vec<_> = (0..count).map(|_| connect()).collect();
            // Once the newest is answered, all have been accepted.
            assert!(is_served(&streams[count - 1], 100));
            assert_eq!(is_served(&streams[0], 100), oldest_is_kept, "{count}");
            assert!(streams[1..count - 1].iter().all(|stream| is_served(stream, 100)));
        }
    };
    tokio::task::spawn_blocking(ask).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_agent_closes_a_connection_after_30_seconds() {
    let (server, start) = (start_server().await, tokio::time::Instant::now());
    let mut idle = tokio::net::TcpStream::connect(server).await.unwrap();
    assert_eq!(idle.read(&mut [0]).await.unwrap(), 0);
    assert_eq!(start.elapsed().as_secs(), 30);
}
