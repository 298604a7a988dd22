//! Sets the model against measured clients, and keeps its page in the docs current.

use std::fmt::Write as _;
use std::path::Path;

use proxywatch_dialects::{Client, Environment, Route, route};
use serde_json::Value;

/// Rows that the model gets wrong, as (client, case, why).
const DISAGREEMENTS: &[(&str, &str, &str)] = &[];

fn rows() -> Vec<Value> {
    include_str!("cases/dialects.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn text<'a>(row: &'a Value, key: &str) -> &'a str {
    row[key].as_str().unwrap()
}

fn client_of(row: &Value) -> Client {
    format!("{}@{}", text(row, "client"), text(row, "version")).parse().unwrap()
}

#[test]
fn the_model_agrees_with_measured_clients() {
    let rows = rows();
    let (mut wrong, mut unexplained) = (0, String::new());
    for row in &rows {
        let settings = row["env"].as_object().unwrap().iter();
        let environment =
            Environment::new(settings.map(|(k, v)| format!("{k}={}", v.as_str().unwrap())), true);
        let decision = route(client_of(row), &environment, &text(row, "url").parse().unwrap());
        if decision.route.to_string() != text(row, "route") {
            wrong += 1;
            let key = (text(row, "client"), text(row, "case"));
            if !DISAGREEMENTS.iter().any(|&(client, case, _)| (client, case) == key) {
                writeln!(unexplained, "{row}\n  model: {decision:?}").unwrap();
            }
        }
    }
    println!("{} of {} rows agree", rows.len() - wrong, rows.len());
    assert!(unexplained.is_empty(), "{unexplained}");
    assert!(wrong * 100 <= rows.len());
}

#[test]
fn only_an_old_go_takes_the_end_of_an_address_for_a_domain() {
    let environment = Environment::new(["HTTP_PROXY=http://p", "NO_PROXY=2.10"], true);
    for (client, want) in [
        ("go@1.19.8", "direct"),
        ("go@1.23.7", "proxy"),
        ("go@1.24.0", "direct"),
        ("go@1.24.1", "proxy"),
        ("go", "proxy"),
    ] {
        let url = "http://192.0.2.10/".parse().unwrap();
        assert_eq!(route(client.parse().unwrap(), &environment, &url).route.to_string(), want);
    }
}

#[test]
fn grpc_takes_a_range_with_too_many_bits_for_one_address() {
    let environment = Environment::new(["http_proxy=http://p", "no_proxy=192.0.2.10/33"], true);
    for (url, want) in [("http://192.0.2.10/", "direct"), ("http://192.0.2.11/", "proxy")] {
        let went = route("python-grpcio".parse().unwrap(), &environment, &url.parse().unwrap());
        assert_eq!(went.route.to_string(), want);
    }
}

#[test]
fn a_client_is_named_with_or_without_a_version() {
    for (text, want) in [
        ("curl", "curl (>=8.18)"),
        ("curl@7.61.1", "curl (<7.86)"),
        ("curl@8.10.0-DEV", "curl (>=8.9, <8.18)"),
        ("python-kubernetes@v35", "python-kubernetes (>=34, <36)"),
        ("go@1.20", "go (<1.23.7)"),
        ("ruby-net-http@3.1", "ruby-net-http"),
        ("helm", "go (>=1.24.1)"),
        ("kubectl", "go (>=1.24.1)"),
        ("ansible", "python-urllib"),
        ("python@3.11", "python-urllib"),
        ("java@17", "java-httpurlconnection"),
        ("pip", "python-requests (>=2.34)"),
    ] {
        assert_eq!(text.parse::<Client>().unwrap().to_string(), want);
    }
    let error = |text: &str| text.parse::<Client>().unwrap_err();
    assert!(error("lynx").contains("curl, deno, dotnet"));
    assert!(error("kubectl@1.20").contains("write go@VERSION"));
    assert!(error("curl@new").contains("not a version"));
}

/// A column of the docs: its heading, the list, and the URL.
type Column = (&'static str, &'static str, &'static str);

const NAMES: &[Column] = &[
    ("`b.c` covers `a.b.c`", "b.c", "http://a.b.c"),
    ("`.b.c` covers `a.b.c`", ".b.c", "http://a.b.c"),
    ("`.b.c` covers `b.c`", ".b.c", "http://b.c"),
    ("`*.b.c` covers `a.b.c`", "*.b.c", "http://a.b.c"),
    ("`b.c` covers `b.c.`", "b.c", "http://b.c."),
    ("`b.c:81`", "b.c:81", "http://b.c:81"),
    ("`*` alone", "*", "http://b.c"),
    ("`*` among others", "x,*", "http://b.c"),
    ("Spaces separate", "x b.c", "http://b.c"),
];

const ADDRESSES: &[Column] = &[
    ("`10.0.0.1`", "10.0.0.1", "http://10.0.0.1"),
    ("`10.0.0.0/24`", "10.0.0.0/24", "http://10.0.0.1"),
    ("`10.*`", "10.*", "http://10.0.0.1"),
    ("`fd00::a`", "fd00::a", "http://[fd00::a]"),
    ("`[fd00::a]`", "[fd00::a]", "http://[fd00::a]"),
    ("`fd00::/64`", "fd00::/64", "http://[fd00::a]"),
    ("Unlisted `localhost`", "x", "http://localhost"),
];

const PROXY_VARIABLES: [&str; 3] =
    ["http_proxy=http://p", "HTTP_PROXY=http://p", "https_proxy=http://p"];

fn route_with(client: Client, settings: &[&str], url: &str) -> Route {
    // The property is only for those that need it, since it turns the Jenkins agent's own rules off.
    let reads_variables = client.has_proxy(&Environment::new(PROXY_VARIABLES, true));
    let proxies: &[&str] = if reads_variables { &PROXY_VARIABLES } else { &["-Dhttp.proxyHost=p"] };
    client.route(&Environment::new(proxies.iter().chain(settings), true), &url.parse().unwrap())
}

/// The clients that take a proxy from their environment at all.
fn proxy_users() -> impl Iterator<Item = Client> {
    Client::all().filter(|&client| route_with(client, &[], "http://b.c") == Route::Proxy)
}

fn syntax_table(columns: &[Column]) -> String {
    let headings: Vec<_> = columns.iter().map(|column| column.0).collect();
    let mut table =
        format!("| Client | {} |\n|---|{}\n", headings.join(" | "), "---|".repeat(columns.len()));
    for client in proxy_users() {
        write!(table, "| `{client}` |").unwrap();
        for (_, list, url) in columns {
            let property = format!("-Dhttp.nonProxyHosts={}", list.replace(',', "|"));
            let (lower, upper) = (format!("no_proxy={list}"), format!("NO_PROXY={list}"));
            table += match route_with(client, &[&lower, &upper, &property], url) {
                Route::Direct => " yes |",
                Route::Proxy => " - |",
                Route::Error => " **fails** |",
            };
        }
        table += "\n";
    }
    table
}

fn client_table() -> String {
    let mut table = "| Client | List it obeys | Measured | Note |\n|---|---|---|---|\n".to_owned();
    for client in Client::all() {
        let obeys = |settings: &[&str]| route_with(client, settings, "http://b.c") == Route::Direct;
        let list = match () {
            () if obeys(&[]) => "none; takes no proxy from the environment",
            () if obeys(&["-Dhttp.nonProxyHosts=b.c"]) => "`-Dhttp.nonProxyHosts`",
            () if obeys(&["no_proxy=x", "NO_PROXY=b.c"])
                && obeys(&["NO_PROXY=x", "no_proxy=b.c"]) =>
            {
                "the later of `no_proxy` and `NO_PROXY`"
            }
            () if obeys(&["NO_PROXY=b.c"]) && !obeys(&["no_proxy=b.c"]) => "`NO_PROXY`",
            () if obeys(&["NO_PROXY=b.c", "no_proxy=x"]) => {
                if obeys(&["NO_PROXY=", "no_proxy=b.c"]) {
                    "`NO_PROXY`, else `no_proxy`"
                } else {
                    "`NO_PROXY` even if empty, else `no_proxy`"
                }
            }
            () if obeys(&["NO_PROXY=b.c", "no_proxy="]) => "`no_proxy`, else `NO_PROXY`",
            () if obeys(&["NO_PROXY=b.c"]) => "`no_proxy` even if empty, else `NO_PROXY`",
            () if obeys(&["no_proxy=b.c"]) => "`no_proxy`",
            () => "none",
        };
        let measured = if client.measured().is_empty() {
            "no".to_owned()
        } else {
            client.measured().join(", ")
        };
        writeln!(
            table,
            "| `{client}` | {list} | {measured} | {} |",
            client.caveat().unwrap_or_default()
        )
        .unwrap();
    }
    table
}

fn familiar_names_table() -> String {
    let mut table = "| Client | Also taken |\n|---|---|\n".to_owned();
    let mut clients: Vec<_> = Client::all().filter(|c| !c.familiar_names().is_empty()).collect();
    clients.dedup_by_key(|client| client.name());
    for client in clients {
        let names = client.familiar_names().join("`, `");
        writeln!(table, "| `{}` | `{names}` |", client.name()).unwrap();
    }
    table
}

#[test]
fn the_page_on_clients_is_current() {
    let page = format!(
        "# How clients read NO_PROXY

<!-- Generated from the model: UPDATE_DOCS=1 cargo test --test dialects -->

There is no standard, so a list that works in one client can fail in the next. These tables come from the model
behind `proxywatch explain` and every diagnosis. A client's name is what `--client NAME[@VERSION]` takes.

## Which list a client obeys

\"Measured\" names the versions recorded in `dialects.jsonl` and `programs.jsonl` under `agent/tests/cases`, and in
`agent/crates/dialects/tests/corners.jsonl`. The other rows follow the client's source. `-Dhttp.nonProxyHosts`
separates entries with `|`; the variables use commas.

{}
## Names

\"yes\" means that the request goes direct, and \"-\" that it goes to the proxy. \"fails\" means that the entry stops
the client from sending any request.

{}
## Addresses

{}
## Familiar names

`--client` takes these names too, and gives the newest rules. For older rules, write the client's own name and
version: `go@1.22`, not `kubectl@1.30`.

{}",
        client_table(),
        syntax_table(NAMES),
        syntax_table(ADDRESSES),
        familiar_names_table(),
    );
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/clients.md");
    if std::env::var_os("UPDATE_DOCS").is_some_and(|value| value == "1") {
        std::fs::write(&path, &page).unwrap();
    }
    let current = std::fs::read_to_string(&path).unwrap_or_default() == page;
    assert!(current, "docs/clients.md is stale: run this test with UPDATE_DOCS=1");
}
