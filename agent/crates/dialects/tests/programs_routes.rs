//! Sets the model against the routes that real programs took.

use std::collections::BTreeSet;
use std::fmt::{self, Write as _};
use std::path::Path;

use proxywatch_dialects::{Client, Environment, route};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

const PROGRAM_ROWS: &str = "../../tests/cases/programs.jsonl";
const CLIENT_ROWS: &str = "../../tests/cases/dialects.jsonl";
/// Odd lists and variables, on which clients that agree on the usual ones differ. Each client ran
/// alone in a network namespace; a row says whether the proxy or the target got its connection.
const CORNER_ROWS: &str = "tests/corners.jsonl";

/// The client in each program, with its version where the record tells it.
const MODELLED: &[(&str, &str)] = &[
    ("aiohttp", "python-aiohttp@3.14.5"),
    ("ansible-uri", "python-urllib@3.11.7"),
    ("apache-httpclient", "java-apache-httpclient@4.5.14"),
    ("aria2", "aria2@1.36.0"),
    ("axios", "node-axios@1.23.0"),
    ("boto3", "python-botocore@1.45.8"),
    ("boto3-py315", "python-botocore@1.45.8"),
    ("busybox-wget", "busybox-wget@1.35.0"),
    ("crane", "go"),
    ("curl", "curl@7.88.1"),
    ("deno", "deno@2.8.0"),
    ("dotnet", "dotnet@10.0.12"),
    ("git", "git@2.47.3"),
    ("gnu-wget", "gnu-wget@1.21.3"),
    ("grpc-js", "node-grpc-js@1.14.7"),
    ("grpcio", "python-grpcio@1.86.1"),
    ("grpcurl", "go"),
    ("helm", "go"),
    ("httpx", "python-httpx@0.29.0"),
    ("java-httpclient", "java-httpclient@17.0.15"),
    ("java-httpurlconnection", "java-httpurlconnection@17.0.15"),
    ("kubectl", "go"),
    ("mvn", "java-apache-httpclient@4.5.14"),
    ("node26-fetch", "node-fetch-use-env-proxy@26.10.0"),
    ("node26-got", "node-http-use-env-proxy@26.10.0"),
    ("npm", "npm@11.19.1"),
    ("perl-lwp", "perl-lwp@6.68"),
    ("php-curl", "php-curl@7.88.1"),
    ("pip", "python-requests@2.34.2"),
    ("py-kubernetes-34", "python-kubernetes@34.1.0"),
    ("py-kubernetes-37", "python-kubernetes@37.0.3"),
    ("ruby-net-http", "ruby-net-http@3.1.7"),
    ("undici", "node-undici@6.29.2"),
    ("uv", "uv@0.13.15"),
];

/// Programs whose rows are left out. Each went direct with every proxy variable set, so it has no
/// reading of a list to model.
const TAKE_NO_PROXY: &[&str] =
    &["etcdctl", "got", "node-kubernetes", "node-kubernetes-use-env", "node20-fetch"];

/// Rows of Ruby that are left out. Ruby resolved the name and found its address in a listed range,
/// and the model resolves no names.
const RESOLVED_BY_RUBY: &[&str] = &[
    "http://cart.shop.svc.cluster.local.:13114/",
    "https://cart.shop.svc:13135/",
    "http://cart.shop.svc.cluster.local:13136/",
    "https://cart.shop.svc.cluster.local.:13137/",
];

#[derive(Debug, Deserialize)]
struct Row {
    #[serde(alias = "client")]
    program: String,
    version: String,
    #[serde(deserialize_with = "in_written_order")]
    env: Vec<String>,
    url: String,
    route: String,
}

/// Reads an object as `NAME=value` settings. Their order matters to npm.
fn in_written_order<'de, D: Deserializer<'de>>(object: D) -> Result<Vec<String>, D::Error> {
    struct Settings;

    impl<'de> Visitor<'de> for Settings {
        type Value = Vec<String>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object of strings")
        }

        fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Vec<String>, M::Error> {
            let mut settings = Vec::new();
            while let Some((name, value)) = map.next_entry::<String, String>()? {
                settings.push(format!("{name}={value}"));
            }
            Ok(settings)
        }
    }

    object.deserialize_map(Settings)
}

#[expect(clippy::disallowed_methods, reason = "only the library is kept free of I/O")]
fn rows(file: &str) -> Vec<Row> {
    let text = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The rows of modelled programs, each with its client as `NAME[@VERSION]`.
fn program_rows() -> impl Iterator<Item = (String, Row)> {
    rows(PROGRAM_ROWS).into_iter().filter_map(|row| {
        let (_, client) = MODELLED.iter().find(|(program, _)| *program == row.program)?;
        Some(((*client).to_owned(), row))
    })
}

/// The same for a file whose rows name their client.
fn client_rows(file: &str) -> impl Iterator<Item = (String, Row)> {
    rows(file).into_iter().map(|row| (format!("{}@{}", row.program, row.version), row))
}

fn assert_routes(rows: impl Iterator<Item = (String, Row)>) {
    let (mut count, mut wrong) = (0, String::new());
    for (client, row) in rows {
        let environment = Environment::new(&row.env, true);
        let decision = route(client.parse().unwrap(), &environment, &row.url.parse().unwrap());
        if decision.route.to_string() != row.route {
            writeln!(wrong, "{row:?}\n  model: {decision:?}").unwrap();
        }
        count += 1;
    }
    println!("{count} rows");
    assert!(count > 0 && wrong.is_empty(), "{wrong}");
}

#[test]
fn the_model_gives_the_route_of_every_modelled_program() {
    let resolved =
        |row: &Row| row.program == "ruby-net-http" && RESOLVED_BY_RUBY.contains(&row.url.as_str());
    assert_routes(program_rows().filter(|(_, row)| !resolved(row)));
}

#[test]
fn the_model_gives_the_route_in_corner_cases() {
    assert_routes(client_rows(CORNER_ROWS));
}

#[test]
fn a_program_is_left_out_only_if_it_never_took_a_proxy() {
    for row in rows(PROGRAM_ROWS) {
        let modelled = MODELLED.iter().any(|(program, _)| *program == row.program);
        let excused = TAKE_NO_PROXY.contains(&row.program.as_str()) && row.route == "direct";
        assert_ne!(modelled, excused, "{row:?}");
    }
}

#[test]
fn a_version_is_called_measured_only_if_it_has_rows() {
    let all = program_rows().chain(client_rows(CLIENT_ROWS)).chain(client_rows(CORNER_ROWS));
    let recorded: BTreeSet<_> = all.map(|(client, _)| client).collect();
    for client in Client::all() {
        let versions: Vec<_> = recorded
            .iter()
            .filter(|text| text.parse() == Ok(client))
            .filter_map(|text| Some(text.split_once('@')?.1))
            .collect();
        assert_eq!(client.measured(), versions, "{client}");
    }
}

/// No rows exist for these versions. The routes follow from each client's source.
#[test]
fn unmeasured_clients_follow_their_source() {
    for (client, list, url, want) in [
        ("java-fabric8@5.12", "NO_PROXY=10.0.0.0/8", "https://10.45.0.1", "proxy"),
        ("java-fabric8@5.12", "NO_PROXY=10.45.0.0/16", "https://10.45.0.1", "direct"),
        ("java-fabric8@5.12", "NO_PROXY=10.45.0.1", "https://10.45.0.12", "proxy"),
        ("java-fabric8@5.12", "NO_PROXY=.svc", "https://a.b.svc.cluster.local", "direct"),
        ("java-fabric8@6.5", "NO_PROXY=.svc", "https://a.b.svc.cluster.local", "proxy"),
        ("java-fabric8@6.5", "NO_PROXY=10.0.0.0/8", "https://10.45.0.1", "direct"),
        ("java-fabric8@7.0.1", "NO_PROXY=fd00::/64", "https://[fd00::1]", "proxy"),
        ("java-fabric8", "NO_PROXY=fd00::/64", "https://[fd00::1]", "direct"),
        ("java-fabric8", "no_proxy=.svc", "https://a.b.svc", "proxy"),
        ("java-fabric8", "NO_PROXY=.svc,*.local", "https://a.b.svc", "direct"),
        ("java-fabric8", "NO_PROXY=*.local,.svc", "https://a.b.svc", "error"),
        ("java-fabric8", "NO_PROXY=[fd00::1]", "https://[fd00::1]", "error"),
        ("jenkins-remoting", "no_proxy=x|*.svc", "http://a.b.svc", "direct"),
        ("jenkins-remoting", "no_proxy=*", "http://a.b.svc", "proxy"),
        ("jenkins-remoting", "no_proxy=10.45.0.0/16", "http://10.45.0.1", "direct"),
        ("jenkins-remoting", "no_proxy=10.45.0.1/32", "http://10.45.0.1", "proxy"),
        ("fluent-bit@1.6.4", "NO_PROXY=a.b.svc", "https://a.b.svc", "proxy"),
        ("fluent-bit@1.8", "no_proxy=a.b.svc", "https://a.b.svc", "proxy"),
        ("fluent-bit", "no_proxy=x, a.b.svc", "https://a.b.svc", "direct"),
        ("fluent-bit", "NO_PROXY=.svc", "https://a.b.svc", "proxy"),
        ("node-grpc-js@1.12.6", "no_proxy=.svc", "https://a.b.svc", "proxy"),
        ("node-undici@7.21", "no_proxy=b.svc", "https://a.b.svc", "proxy"),
        ("node-undici@7.22", "no_proxy=b.svc", "https://a.b.svc", "direct"),
    ] {
        let settings = ["http_proxy=http://p:1", "HTTP_PROXY=http://p:1", "HTTPS_PROXY=http://p:1"];
        let environment = Environment::new(settings.into_iter().chain([list]), true);
        let went = route(client.parse().unwrap(), &environment, &url.parse().unwrap());
        assert_eq!(went.route.to_string(), want, "{client} with {list} for {url}");
    }
}
