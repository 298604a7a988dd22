//! Diagnoses reported incidents and made-up faults, and audits environments.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proxywatch_core::traffic::decode::{self, Connection, Event};
use proxywatch_dialects::{
    Cause, Client, ClientSet, Destination, Diagnosis, DirectHosts, Environment, Evidence, Fix,
    Host, PossibleClients, Program, Sender, Surroundings, Target, TargetRole, Url, apply, flaws,
    recommend, route, sentences,
};
use serde_json::Value;
use strum::IntoEnumIterator as _;

const PROXY: [&str; 2] = ["http_proxy=http://proxy:3128", "https_proxy=http://proxy:3128"];
static NO_PROGRAM: Program = Program { executable: None, script: None, libraries: Vec::new() };
const NOWHERE: Surroundings<'_> =
    Surroundings { role: TargetRole::Other, range: None, domain: "cluster.local" };
const UNREAD: Sender<'_> = Sender { environment: None, process: None, program: &NO_PROGRAM };
const CURL: &str = "curl/8.23.0";
const GO: &str = "Go-http-client/1.1";
const JAVA: &str = "Java/17.0.15";
const URLLIB: &str = "Python-urllib/3.11";
const WGET: &str = "Wget/1.21.3";

/// What the decoder makes of a client's writes.
struct Request(decode::Request);

fn decode(writes: &[&str]) -> Request {
    let bytes: Vec<_> = writes.concat().chars().map(|c| u8::try_from(c).unwrap()).collect();
    let mut events = Vec::new();
    Connection::default().client_sent(0, &bytes, &mut events);
    let Some(Event::Request(request)) = events.pop() else { panic!("no request in {writes:?}") };
    Request(request)
}

impl Request {
    fn get(user_agent: &str, authority: &str) -> Self {
        decode(&[&format!("GET http://{authority}/ HTTP/1.1\r\nUser-Agent: {user_agent}\r\n\r\n")])
    }

    fn evidence<'a>(&'a self, environment: &'a Environment) -> Evidence<'a> {
        Evidence {
            sender: Sender { environment: Some(environment), process: None, program: &NO_PROGRAM },
            protocol: self.0.protocol,
            target: &self.0.target,
            user_agent: self.0.user_agent.as_deref(),
            shape: self.0.shape,
            aliases: &[],
            around: NOWHERE,
        }
    }
}

fn diagnose(evidence: &Evidence<'_>) -> Diagnosis {
    proxywatch_dialects::diagnose(evidence, &ClientSet::default())
}

fn proxied(settings: &[&str]) -> Environment {
    Environment::new(PROXY.iter().chain(settings), true)
}

fn diagnosis(user_agent: &str, authority: &str, settings: &[&str]) -> Diagnosis {
    diagnose(&Request::get(user_agent, authority).evidence(&proxied(settings)))
}

fn lines(cases: &str) -> impl Iterator<Item = Value> {
    cases.lines().map(|line| serde_json::from_str(line).unwrap())
}

fn strings(array: &Value) -> Vec<&str> {
    array.as_array().unwrap().iter().map(|item| item.as_str().unwrap()).collect()
}

#[test]
fn a_mistyped_range_is_not_called_a_url() {
    for (entry, shortfall) in [
        ("10.96.0.1/33", "a range written that way"),
        ("10.96.0.1/12x", "a range written that way"),
        ("10.96.0.1/api", "a URL"),
        ("http://10.96.0.1/1", "a URL"),
    ] {
        let summary = diagnosis(GO, "10.96.0.1", &[&format!("NO_PROXY={entry}")]).summary;
        assert!(summary.contains(shortfall), "{summary}");
    }
}

#[test]
fn every_incident_gets_one_of_its_causes() {
    for incident in lines(include_str!("cases/incidents.jsonl")) {
        let causes = strings(&incident["expect"]["causes"]);
        let settings = incident["env"].as_object().unwrap().iter();
        let environment =
            Environment::new(settings.map(|(k, v)| format!("{k}={}", v.as_str().unwrap())), true);
        let request = decode(&strings(&incident["send"]));
        let found = diagnose(&Evidence {
            sender: Sender {
                environment: Some(&environment),
                process: incident["process"].as_str(),
                ..UNREAD
            },
            ..request.evidence(&environment)
        });
        println!("{}: {}", incident["name"], serde_json::to_string(&found).unwrap());
        assert!(
            causes.is_empty() || causes.contains(&found.cause.into()),
            "{}: {found:?}",
            incident["name"]
        );
    }
}

#[test]
fn no_recorded_request_is_taken_for_another_client() {
    let environment = proxied(&["-Dhttp.proxyHost=p", "-Dhttps.proxyHost=p"]);
    for row in lines(include_str!("cases/wire.jsonl")) {
        let writes = strings(&row["send"]);
        if writes[0].contains(" HTTP/1.") {
            let request = decode(&writes);
            let found = diagnose(&Evidence { sender: UNREAD, ..request.evidence(&environment) });
            assert!(
                found.client.as_deref().is_none_or(|client| client == row["client"]),
                "{row}: {found:?}"
            );
            assert!(found.client.is_some() || request.0.user_agent.is_none(), "{row}");
        }
    }
}

/// `User-Agent`, target, settings; then cause, summary and fix.
type Fault =
    (&'static str, &'static str, &'static [&'static str], Cause, &'static str, &'static str);

#[rustfmt::skip]
const FAULTS: &[Fault] = &[
    ("Wget", "localhost", &["no_proxy=localhost"], Cause::ClientIgnoresNoProxy,
        "BusyBox wget ignores no_proxy and NO_PROXY",
        "No list can help: run wget with -Y off, or without http_proxy."),
    (GO, "db.a.svc", &["NO_PROXY=.svc", "no_proxy=.svc"], Cause::ClientIgnoresNoProxy,
        "NO_PROXY has .svc, but the program did not apply that",
        "No list can help: upgrade the program, or give it the exception in its own settings."),
    (GO, "db", &["no_proxy=db", "NO_PROXY=x"], Cause::VariableShadowed,
        "no_proxy covers db, but Go reads NO_PROXY instead",
        "Give no_proxy and NO_PROXY the same value."),
    (WGET, "db", &["NO_PROXY=x,db"], Cause::VariableShadowed,
        "NO_PROXY covers db, but GNU wget does not read it in that letter case",
        "Give no_proxy and NO_PROXY the same value."),
    (URLLIB, "db", &["no_proxy=", "NO_PROXY=*"], Cause::VariableShadowed,
        "NO_PROXY covers db, but Python's urllib obeys the empty no_proxy", "Add db to no_proxy."),
    (WGET, "10.0.0.1", &["NO_PROXY=10.0.0.0/24"], Cause::NoProxyUnset,
        "no_proxy is not set, and GNU wget does not use NO_PROXY",
        "Give no_proxy and NO_PROXY the same value. Add 10.0.0.1 to no_proxy and NO_PROXY."),
    (JAVA, "db", &["-Dhttp.proxyHost=p", "no_proxy=db"], Cause::NoProxyUnset,
        "-Dhttp.nonProxyHosts is not set, and the JVM does not use no_proxy",
        "Add db to -Dhttp.nonProxyHosts."),
    (CURL, "db", &["no_proxy=\"db,x\""], Cause::MalformedList,
        "no_proxy has quotes, so curl does not find db in it", "Remove the quotes from no_proxy."),
    (CURL, "db", &["no_proxy=x db"], Cause::MalformedList,
        "no_proxy has stray spaces, so curl does not find db in it",
        "Leave nothing but commas between the entries of no_proxy."),
    (CURL, "db", &["no_proxy='*'"], Cause::MalformedList,
        "no_proxy has quotes, so curl does not find db in it",
        "Remove the quotes from no_proxy. Take * out of no_proxy. Add db to no_proxy."),
    (JAVA, "db", &["-Dhttp.proxyHost=p", "-Dhttp.nonProxyHosts=x,db"], Cause::MalformedList,
        "-Dhttp.nonProxyHosts has commas, so the JVM does not find db in it",
        "Leave nothing but | between the entries of -Dhttp.nonProxyHosts."),
    (URLLIB, "10.0.0.1", &["no_proxy=x;10.0.0.0/24"], Cause::SyntaxUnsupported,
        "no_proxy has 10.0.0.0/24, but Python's urllib does not understand ranges",
        "Leave nothing but commas between the entries of no_proxy. Add 10.0.0.1 to no_proxy."),
    ("curl/7.81.0", "10.0.0.1", &["NO_PROXY=10.0.0.0/24"], Cause::SyntaxUnsupported,
        "NO_PROXY has 10.0.0.0/24, but curl before 7.86 does not understand ranges",
        "Add 10.0.0.1 to NO_PROXY."),
    (CURL, "db.a.svc", &["no_proxy=*.svc"], Cause::SyntaxUnsupported,
        "no_proxy has *.svc, but curl does not understand that wildcard", "Add .svc to no_proxy."),
    (CURL, "db:81", &["no_proxy=db:81"], Cause::SyntaxUnsupported,
        "no_proxy has db:81, but curl does not match an entry with that port", "Add db to no_proxy."),
    (GO, "db", &["no_proxy=http://db/"], Cause::SyntaxUnsupported,
        "no_proxy has http://db/, but Go does not take a URL for a host", "Add db to no_proxy."),
    (URLLIB, "[fd00::1]", &["no_proxy=fd00::1"], Cause::SyntaxUnsupported,
        "no_proxy has fd00::1, but Python's urllib does not match an IPv6 address without brackets",
        "Add [fd00::1] to no_proxy."),
    (CURL, "127.0.0.1", &["no_proxy=localhost"], Cause::SpellingDiffers,
        "no_proxy has localhost, but the request spells it 127.0.0.1", "Add 127.0.0.1 to no_proxy."),
    (GO, "db.a.svc", &["NO_PROXY=.local"], Cause::SpellingDiffers,
        "NO_PROXY has .local, which covers db.a.svc.cluster.local, but the request spells it db.a.svc",
        "Add .svc to NO_PROXY."),
    (GO, "db.", &["NO_PROXY=db"], Cause::SpellingDiffers,
        "NO_PROXY has db, but the requested name ends in a dot, which Go does not overlook",
        "Add db. to NO_PROXY."),
    (GO, "db:81", &["NO_PROXY=db:82"], Cause::EntryMissing,
        "nothing in NO_PROXY covers db", "Add db to NO_PROXY."),
    (CURL, "db", &["no_proxy=x;y"], Cause::EntryMissing,
        "nothing in no_proxy covers db",
        "Leave nothing but commas between the entries of no_proxy. Add db to no_proxy."),
];

#[test]
fn each_fault_gets_its_cause_and_its_fix() {
    for &(user_agent, authority, settings, cause, summary, fix) in FAULTS {
        let found = diagnosis(user_agent, authority, settings);
        assert_eq!(
            (found.cause, &*found.summary, &*sentences(&found.fix).join(" ")),
            (cause, summary, fix)
        );
        assert_eq!(found.certain, ![GO, URLLIB, JAVA].contains(&user_agent), "{found:?}");
        assert_eq!(found.fix.edits.is_empty(), cause == Cause::ClientIgnoresNoProxy, "{found:?}");
    }
    let tested: BTreeSet<_> = FAULTS.iter().map(|fault| fault.3).collect();
    let of_misroutes = Cause::iter().take_while(|cause| *cause != Cause::ProxyUnset);
    let others: Vec<_> = of_misroutes.filter(|cause| !tested.contains(cause)).collect();
    assert_eq!(others, [Cause::Unknown, Cause::ProxySetElsewhere]);
}

#[test]
fn absence_proves_something_only_after_a_full_read() {
    let request = Request::get(URLLIB, "10.0.0.1");
    let unread = diagnose(&Evidence { sender: UNREAD, ..request.evidence(&proxied(&[])) });
    assert_eq!((unread.cause, unread.certain, unread.fix), (Cause::Unknown, false, Fix::default()));
    for (settings, whole, partial) in [
        (&["no_proxy=x", "http_proxy="][..], Cause::ProxySetElsewhere, Cause::Unknown),
        (&[PROXY[0]], Cause::NoProxyUnset, Cause::Unknown),
        (&[PROXY[0], "no_proxy=x"], Cause::EntryMissing, Cause::Unknown),
        (&[PROXY[0], "NO_PROXY=10.0.0.1"], Cause::ClientIgnoresNoProxy, Cause::Unknown),
        (&[PROXY[0], "no_proxy=10.0.0.0/24"], Cause::SyntaxUnsupported, Cause::SyntaxUnsupported),
    ] {
        assert_eq!(diagnose(&request.evidence(&Environment::new(settings, true))).cause, whole);
        let partly_read = Environment::new(settings, false);
        let found = diagnose(&request.evidence(&partly_read));
        let values = apply(&found.fix.edits, &partly_read).unwrap_or_default();
        assert_eq!((found.cause, found.certain, values), (partial, false, vec![]));
        assert!(found.summary.contains("not read in full"));
    }
}

#[test]
fn of_several_fitting_clients_those_that_explain_the_request_count() {
    let request = decode(&["CONNECT 127.0.0.1:6443 HTTP/1.0\r\n\r\n"]);
    for (list, cause) in [
        ("no_proxy=127.0.0.0/8", Cause::SyntaxUnsupported),
        ("no_proxy=127.0.0.1", Cause::ClientIgnoresNoProxy),
        ("no_proxy=x", Cause::EntryMissing),
    ] {
        let found = diagnose(&request.evidence(&proxied(&[list])));
        assert_eq!((found.cause, found.client, found.certain), (cause, None, false));
    }
}

#[test]
fn a_known_alias_makes_a_difference_of_spelling() {
    let (request, environment) = (Request::get(GO, "worker-1"), proxied(&["NO_PROXY=10.0.0.0/24"]));
    let aliases = [Host::parse("10.0.0.7")];
    let found = diagnose(&Evidence { aliases: &aliases, ..request.evidence(&environment) });
    assert_eq!(found.cause, Cause::SpellingDiffers);
    let change = serde_json::json!({"variable": "NO_PROXY", "value": "10.0.0.0/24,worker-1"});
    assert_eq!(serde_json::json!(apply(&found.fix.edits, &environment))[0], change);
}

#[test]
fn a_target_cannot_smuggle_a_pattern_into_the_fix() {
    for host in ["*", "a,*", ".example", "*.example"] {
        let found = diagnosis(GO, host, &["NO_PROXY=x"]);
        assert_eq!(found.fix, Fix::default(), "{host}");
    }
}

#[test]
fn no_secret_is_kept_or_shown() {
    for setting in [
        "TOKEN=s3cret",
        "ALL_PROXY=http://user:s3cret@proxy:3128",
        "ALL_PROXY=user:s3cret@s3cret/s3cret#s3cret@proxy",
        "ALL_PROXY=http://user:s3cret",
        "no_proxy=x,http://user:s3cret@db",
        "no_proxy=x,http://s3cret:1,s3cret s3cret/#@s3cret@db",
        "no_proxy=s3cret:s3cret@db,https://s3cret@y",
        "no_proxy=http://db/?token=s3cret",
        "-Dhttp.proxyPassword=s3cret",
        "-Dhttp.proxyHost=user:s3cret@proxy",
        "JAVA_OPTS=-Dkey=s3cret -Dhttp.nonProxyHosts=x -Dhttps.proxyPassword=s3cret",
    ] {
        let environment = proxied(&[setting]);
        let found =
            diagnose(&Request::get("curl/8.23.0-s3cret s3cret", "db").evidence(&environment));
        let all = format!("{environment:?} {found:?} {:?}", flaws(&environment));
        assert!(!all.contains("s3cret"), "{all}");
    }
}

#[test]
fn an_audit_names_the_clients_that_would_misroute() {
    let environment = proxied(&["no_proxy=10.96.0.0/12,.svc"]);
    let found = |environment, process| {
        let clients = PossibleClients::of(environment, process);
        let certainty = |host| {
            let urls = &[Url::new(true, host, None), Url::new(false, host, None)];
            let found =
                clients.misroute(Destination { urls, around: NOWHERE, stands_for: None })?;
            Some((host, found.diagnosis.certain))
        };
        ["10.96.0.1", "db.a.svc", "localhost"].into_iter().filter_map(certainty).collect::<Vec<_>>()
    };
    assert_eq!(found(&environment, Some("kubelet")), []);
    assert_eq!(found(&environment, Some("java")), []);
    // No client for a JVM reads this variable, so its program's own code would have to.
    let for_no_jvm = Environment::new([PROXY[1], "no_proxy=10.96.0.0/12,.svc"], true);
    assert_eq!(found(&for_no_jvm, Some("java")), [("10.96.0.1", false), ("localhost", false)]);
    assert_eq!(found(&environment, Some("python3")), [("10.96.0.1", false), ("localhost", true)]);
    assert_eq!(found(&environment, Some("busybox")).len(), 3);
    assert_eq!(found(&Environment::new(["no_proxy=x"], true), None), []);
}

#[test]
fn an_audit_flags_malformed_lists_and_shadowed_variables() {
    for (settings, want) in [
        (&["no_proxy=a, b", "NO_PROXY=b,a"][..], &[][..]),
        (&["no_proxy=a;b"], &[Cause::MalformedList]),
        (&["no_proxy=a,$(MORE)"], &[Cause::MalformedList]),
        (&["no_proxy=a", "NO_PROXY='b'"], &[Cause::MalformedList, Cause::VariableShadowed]),
        (&["no_proxy=", "NO_PROXY=a"], &[Cause::VariableShadowed]),
        (&["NO_PROXY=a"], &[Cause::VariableShadowed]),
        (&["-Dhttps.nonProxyHosts=a"], &[Cause::VariableShadowed]),
    ] {
        let found: Vec<_> = flaws(&proxied(settings)).iter().map(|flaw| flaw.cause).collect();
        assert_eq!(found, want, "{settings:?}");
    }
}

#[test]
fn the_recommended_list_names_the_clients_it_cannot_serve() {
    let mut cluster = DirectHosts {
        ranges: vec!["10.96.0.0/12".parse().unwrap()],
        addresses: vec!["10.96.0.1".parse().unwrap()],
        names: vec!["api.example".into(), "kubernetes.default.svc".into(), "*".into()],
        suffixes: vec!["svc".into(), ".cluster.local".into()],
    };
    let reason = |cluster: &DirectHosts, name: &str| {
        let client: Client = name.parse().unwrap();
        recommend(cluster, &[]).unserved.into_iter().find(|u| u.client == client).map(|u| u.reason)
    };
    let want = "localhost,127.0.0.1,::1,10.96.0.1,api.example,.svc,.cluster.local,10.96.0.0/12";
    assert_eq!(recommend(&cluster, &[]).value, want);
    assert_eq!(reason(&cluster, "go").or(reason(&cluster, "curl")), None);
    assert!(reason(&cluster, "gnu-wget").unwrap().contains("ranges"));
    assert!(reason(&cluster, "busybox-wget").unwrap().contains("ignores"));
    assert!(reason(&cluster, "java-httpclient").unwrap().contains("nonProxyHosts"));
    cluster.ranges.push("fd00::/108".parse().unwrap());
    assert!(reason(&cluster, "python-httpx").unwrap().contains("fails"));
}

fn list_like() -> impl Strategy<Value = String> {
    "(db|svc|10\\.0\\.0\\.1|::1|http://|/8|:80|[-.,*:/@|; \"\\[\\]\n\u{1b}\u{e9}\u{202e}]|.){0,12}"
}

proptest! {
    #[test]
    fn nothing_panics_and_all_text_is_safe(
        lists in [list_like(), list_like(), list_like()],
        bytes in any::<Vec<u8>>(),
        host in prop_oneof![list_like(), "db|10\\.0\\.0\\.1|\\[::1\\]"],
        user_agent in "(curl/|Java/|axios/|Wget)?.{0,8}",
        complete in any::<bool>(),
    ) {
        let mut settings = vec![[b"No_Proxy=", &bytes[..]].concat(), bytes];
        let names =
            ["no_proxy=", "NO_PROXY=", "JAVA_OPTS=-Dhttp.proxyHost=p -Dhttp.nonProxyHosts="];
        let assignments = names.iter().zip(&lists).map(|(name, list)| format!("{name}{list}"));
        settings.extend(assignments.map(String::into_bytes));
        settings.extend(PROXY.map(Vec::from));
        let environment = Environment::new(settings, complete);
        let target = Target::parse(host.as_bytes());
        let user_agent = Some(user_agent);
        let request = Request(decode::Request { target, user_agent, ..Request::get("", "").0 });

        let found = diagnose(&request.evidence(&environment));
        let mut texts = sentences(&found.fix);
        let values = apply(&found.fix.edits, &environment).unwrap_or_default();
        texts.extend(values.iter().map(|change| change.value.to_string()).chain([found.summary]));
        texts.extend(flaws(&environment).into_iter().map(|flaw| flaw.summary));
        if let Ok(url) = format!("https://{host}").parse() {
            texts.extend(Client::all().map(|client| route(client, &environment, &url).reason));
        }
        for text in texts {
            let unsafe_char = |c: char| c.is_control() || c == '\u{202e}';
            prop_assert!(text.len() < 2048 && !text.contains(unsafe_char), "{:?}", text);
        }
    }
}
