//! Diagnoses of real programs' requests, and whether their fixes last.

use proxywatch_core::cluster::{Pod, Snapshot, Workload};
use proxywatch_core::diagnostic::{Owner, Present, changes as values, origin_of};
use proxywatch_core::render::json::Advice;
use proxywatch_core::traffic::attribute::Source;
use proxywatch_core::traffic::classify::{Classifier, Layout, parse_range};
use proxywatch_core::traffic::decode::{Connection, Event};
use proxywatch_dialects::{Cause, Change, ClientSet, Environment, Evidence, Program, diagnose};
use serde_json::{Value, json};

const PROXY: [&str; 2] = ["http_proxy=http://proxy:3128", "https_proxy=http://proxy:3128"];
const GO: &str = "Go-http-client/1.1";

/// What is known of a request's sender.
#[derive(Default)]
struct Sender<'a> {
    process: Option<&'a str>,
    program: Program,
    source: Source,
}

/// What the agent would write.
#[derive(Debug)]
struct Diagnosis {
    cause: Cause,
    client: Option<String>,
    certain: bool,
    summary: String,
    fix: Option<String>,
    changes: Vec<Change>,
    origin: Value,
}

fn diagnose_bytes(sent: &str, settings: &[String], sender: &Sender<'_>) -> Diagnosis {
    let mut events = Vec::new();
    Connection::default().client_sent(0, sent.as_bytes(), &mut events);
    let Some(Event::Request(request)) = events.into_iter().next() else { panic!("{sent}") };
    let ranges = |text| vec![parse_range(text).unwrap()];
    let layout = Layout {
        service_ranges: ranges("10.45.0.0/16"),
        pod_ranges: [ranges("10.44.0.0/16"), ranges("192.168.0.0/16")].concat(),
        ..Layout::default()
    };
    let cluster = Classifier::new(layout, Snapshot::default());
    let (host, kind) = (&request.target.host, cluster.classify(&request.target).unwrap());
    let (environment, Sender { process, program, source }) =
        (Environment::new(settings, true), sender);
    let evidence = Evidence {
        sender: proxywatch_dialects::Sender {
            environment: Some(&environment),
            process: *process,
            program,
        },
        protocol: request.protocol,
        target: &request.target,
        user_agent: request.user_agent.as_deref(),
        shape: request.shape,
        aliases: &cluster.identify(host, kind, None).aliases,
        around: cluster.surroundings(host, kind),
    };
    let found = diagnose(&evidence, &ClientSet::default());
    let origin = origin_of(&found, source, Some(&environment), None);
    let owner = Owner::of(source, origin.as_ref());
    let advice = json!(Advice::new(&found.fix, Some(&owner), origin.as_ref(), Vec::new()));
    Diagnosis {
        cause: found.cause,
        client: found.client,
        certain: found.certain,
        summary: found.summary,
        fix: advice["fix"].as_str().map(str::to_owned),
        changes: values(&found.fix.edits, &[Present::Read(environment.into())]),
        origin: json!(origin),
    }
}

fn settings(lists: &[&str]) -> Vec<String> {
    PROXY.iter().chain(lists).map(ToString::to_string).collect()
}

fn get(user_agent: &str, host: &str) -> String {
    format!("GET http://{host}/ HTTP/1.1\r\nUser-Agent: {user_agent}\r\n\r\n")
}

fn changes(diagnosis: &Diagnosis) -> Vec<String> {
    diagnosis.changes.iter().map(|it| format!("{}={}", it.variable, it.value)).collect()
}

fn diagnose_row(row: &Value, sent: &str, process: &Value) -> Diagnosis {
    let variables = row["env"].as_object().unwrap().iter();
    let settings: Vec<_> =
        variables.map(|(name, it)| format!("{name}={}", it.as_str().unwrap())).collect();
    let program = Program::new(row["exe"].as_str().unwrap_or_default().as_bytes(), b"", []);
    diagnose_bytes(
        sent,
        &settings,
        &Sender { process: process.as_str(), program, ..Sender::default() },
    )
}

fn rows(cases: &str) -> impl Iterator<Item = Value> {
    cases.lines().map(|line| serde_json::from_str(line).unwrap())
}

#[test]
fn nearly_every_cause_of_a_real_program_is_right_and_no_strong_claim_is_wrong() {
    let (mut total, mut wrong, mut certain) = (0, 0, 0);
    let mut overclaims = Vec::new();
    for row in rows(include_str!("cases/programs.jsonl")).filter(|row| row["causes"].is_array()) {
        let found = diagnose_row(&row, row["send"].as_str().unwrap(), &row["comm"]);
        let is_right = row["causes"].as_array().unwrap().contains(&json!(found.cause));
        let fix = found.fix.as_deref().unwrap_or_default();
        let can_help = row["a_list_can_help"] == true;
        let told = format!("{} {} {}: {found:?}", row["program"], row["url"], row["causes"]);
        if !is_right {
            println!("{told}");
        }
        if (found.certain && !is_right)
            || (can_help && (fix.contains("No list can help") || found.changes.is_empty()))
            || (fix.contains("kubernetes")
                && !row["program"].to_string().contains("kubernetes")
                && is_right)
        {
            overclaims.push(told);
        }
        (total, wrong, certain) =
            (total + 1, wrong + u32::from(!is_right), certain + u32::from(found.certain));
    }
    println!("{total} misroutes: {wrong} with a wrong cause, {certain} certain");
    assert!(overclaims.is_empty(), "{}", overclaims.join("\n"));
    assert!(total > 900 && wrong * 50 <= total && certain * 4 > total);
}

#[test]
fn every_reported_case_gets_one_of_its_causes() {
    for row in rows(include_str!("cases/advice.jsonl")) {
        let found = diagnose_row(&row, row["send"][0].as_str().unwrap(), &row["process"]);
        let causes = row["expect"]["causes"].as_array().unwrap();
        assert!(causes.contains(&json!(found.cause)), "{}: {found:?}", row["name"]);
    }
}

#[test]
fn a_fix_covers_the_targets_neighbours_or_says_why_it_will_not_last() {
    let jvm = "-Dhttp.proxyHost=proxy";
    for (user_agent, host, list, want, remark) in [
        (GO, "10.44.1.7", "NO_PROXY=x", "NO_PROXY=x,10.44.0.0/16", ""),
        (GO, "10.45.0.1", "NO_PROXY=x", "NO_PROXY=x,10.45.0.0/16", ""),
        (GO, "db.shop.svc", "NO_PROXY=x", "NO_PROXY=x,.svc", ""),
        (GO, "db.shop.svc.cluster.local", "NO_PROXY=x", "NO_PROXY=x,.cluster.local", ""),
        (GO, "db.shop.svc.", "NO_PROXY=.svc", "NO_PROXY=.svc,.svc.", ""),
        (GO, "192.168.1.7", "NO_PROXY=x", "NO_PROXY=x,192.168.0.0/16", ""),
        ("Wget/1.21.3", "10.44.1.7", "no_proxy=x", "no_proxy=x,10.44.1.7", "while the pod keeps"),
        ("Wget/1.21.3", "10.45.0.9", "no_proxy=x", "no_proxy=x,10.45.0.9", "one Service"),
        ("curl/8.5.0", "a.b.svc", "no_proxy=*.svc,*.corp", "no_proxy=*.svc,*.corp,.svc,.corp", ""),
        ("Java/17", "10.44.1.7", jvm, "-Dhttp.nonProxyHosts=10.44.*", ""),
        ("Java/17", "db.shop.svc", jvm, "-Dhttp.nonProxyHosts=*.svc", ""),
    ] {
        let found = diagnose_bytes(&get(user_agent, host), &settings(&[list]), &Sender::default());
        assert_eq!(changes(&found), [want], "{found:?}");
        let fix = found.fix.unwrap();
        assert!(fix.contains(remark) && fix.contains("The entry") != remark.is_empty(), "{fix}");
    }
}

#[test]
fn a_stranger_gets_both_letter_cases_and_the_plain_host_beside_the_range() {
    let lists = settings(&["NO_PROXY=a, b", "no_proxy=c"]);
    // Its layout is that of GNU wget.
    let request = "CONNECT 10.45.0.9:443 HTTP/1.1\r\nUser-Agent: novel/1\r\nHost: h\r\n\r\n";
    let found = diagnose_bytes(request, &lists, &Sender::default());
    assert_eq!((found.certain, &found.client), (false, &None));
    let mut changes = changes(&found);
    changes.sort();
    let value = "a,b,c,10.45.0.0/16,10.45.0.9";
    assert_eq!(changes, [format!("NO_PROXY={value}"), format!("no_proxy={value}")]);
}

#[test]
fn no_list_is_said_to_help_only_once_both_variables_are_as_plain_as_they_can_be() {
    let fix =
        |lists| diagnose_bytes(&get("novel/1", "db"), &settings(lists), &Sender::default()).fix;
    assert!(!fix(&["no_proxy=db"]).unwrap().contains("No list can help"));
    assert!(fix(&["no_proxy=db", "NO_PROXY=db"]).unwrap().starts_with("No list can help"));
    let by_suffix = settings(&["no_proxy=.shop.svc", "NO_PROXY=.shop.svc"]);
    let found = diagnose_bytes(&get("novel/1", "db.shop.svc"), &by_suffix, &Sender::default());
    assert!(found.changes.is_empty(), "{found:?}");
}

#[test]
fn a_script_names_the_client_that_a_layout_only_suggests() {
    let diagnose = |arguments: &[u8]| {
        let program = Program::new(b"python3.11", arguments, []);
        assert!(!format!("{program:?}").contains("SESAME"));
        let sender = Sender { process: Some("python3"), program, ..Sender::default() };
        diagnose_bytes(
            "CONNECT 10.45.0.1:443 HTTP/1.0\r\n\r\n",
            &settings(&["no_proxy=x"]),
            &sender,
        )
    };
    let unknown = diagnose(b"python3\0/SESAME/SESAME.py\0--token=SESAME\0");
    assert!(!unknown.certain && unknown.fix.unwrap().contains("Python kubernetes"));
    let ansible = diagnose(b"python3\0-u\0/SESAME/AnsiballZ_uri.py\0");
    assert_eq!((ansible.certain, ansible.client.as_deref()), (true, Some("python-urllib")));
    assert!(!ansible.fix.unwrap().contains("kubernetes"));
}

#[test]
fn only_a_program_that_is_known_to_read_the_variables_has_a_certain_cause() {
    let lists = settings(&["no_proxy=x", "NO_PROXY=x"]);
    for (process, user_agent, is_certain, phrase) in [
        ("helm", GO, true, ""),
        ("app", "curl/8.5.0", true, ""),
        ("app", GO, false, ""),
        ("python3", "python-requests/2.32.0", false, ""),
        ("prometheus", GO, false, "proxy_url"),
        ("app", "Prometheus/2.53.0", false, "proxy_url"),
    ] {
        let sender = Sender { process: Some(process), ..Sender::default() };
        let found = diagnose_bytes(&get(user_agent, "db.shop.svc"), &lists, &sender);
        assert!(
            found.certain == is_certain && found.fix.as_ref().unwrap().contains(phrase),
            "{found:?}"
        );
    }
}

#[test]
fn a_user_agent_that_clients_share_names_none_and_its_fix_serves_all() {
    let request = "CONNECT db.shop.svc:443 HTTP/1.1\r\nHost: h\r\nProxy-Connection: Keep-Alive\r\n\
                   User-Agent: okhttp/4.12.0\r\n\r\n";
    let both = ["HTTPS_PROXY=http://proxy:3128", "-Dhttps.proxyHost=proxy"].map(String::from);
    let found = diagnose_bytes(request, &both, &Sender::default());
    assert_eq!((found.certain, &found.client), (false, &None));
    for change in ["NO_PROXY=.svc", "-Dhttp.nonProxyHosts=*.svc"] {
        assert!(changes(&found).iter().any(|it| it == change), "{found:?}");
    }
}

#[test]
fn a_trailing_dot_is_blamed_unless_the_client_overlooks_it() {
    let lists = settings(&["no_proxy=*.svc", "NO_PROXY=*.svc"]);
    for (user_agent, cause) in [
        (GO, Cause::SpellingDiffers),
        ("Python-urllib/3.11", Cause::SpellingDiffers),
        ("novel/1", Cause::SpellingDiffers),
        ("curl/8.5.0", Cause::SyntaxUnsupported),
    ] {
        let found = diagnose_bytes(&get(user_agent, "db.shop.svc."), &lists, &Sender::default());
        assert_eq!(found.cause, cause, "{user_agent}: {found:?}");
    }
}

#[test]
fn each_stray_character_is_named_and_mended() {
    for (list, flaw, mended) in [
        (r"x\,10.45.0.0/16\,y", "backslashes", "x,10.45.0.0/16,y"),
        ("x\u{a0}10.45.0.1", "no-break space", "x,10.45.0.1"),
        ("x,10.45.0\u{200b}.1", "an invisible character", "x,10.45.0.1"),
        ("$(API)", "$(API), which was never expanded", "$(API),10.45.0.0/16"),
    ] {
        let lists = settings(&[&format!("NO_PROXY={list}")]);
        let found = diagnose_bytes(&get(GO, "10.45.0.1"), &lists, &Sender::default());
        assert!(found.cause == Cause::MalformedList && found.summary.contains(flaw), "{found:?}");
        assert_eq!(changes(&found), [format!("NO_PROXY={mended}")]);
    }
}

#[test]
fn the_origin_is_what_the_pods_spec_takes_the_variable_from() {
    let key = json!({"name": "egress", "key": "list"});
    let from =
        |reference: &str| json!({"env": [{"name": "NO_PROXY", "valueFrom": {reference: key}}]});
    let bulk = json!([{"secretRef": {"name": "proxy-env"}}, {"configMapRef": {"name": "other"}}]);
    for (mut container, kind, name, phrase) in [
        (
            json!({"env": [{"name": "NO_PROXY", "value": "x"}]}),
            "env",
            "app",
            "in Deployment/web in shop (container app).",
        ),
        (from("configMapKeyRef"), "config_map", "egress", "in ConfigMap shop/egress, then restart"),
        (from("secretKeyRef"), "secret", "egress", "in Secret shop/egress, then restart"),
        (json!({"envFrom": bulk}), "secret", "proxy-env", "likely Secret shop/proxy-env"),
        (json!({}), "outside_pod_spec", "app", "entry point"),
    ] {
        container["name"] = "app".into();
        let pod = Pod::new(
            &serde_json::from_value(json!({"spec": {"containers": [container]}})).unwrap(),
        );
        let source = Source {
            namespace: Some("shop".into()),
            workload: Some(Workload::object("Deployment", "web")),
            container: Some("app".into()),
            spec: Some(pod.containers[0].spec.clone()),
            ..Source::default()
        };
        let sender = Sender { source, ..Sender::default() };
        let found = diagnose_bytes(&get(GO, "db"), &settings(&["NO_PROXY=x"]), &sender);
        assert_eq!(found.origin, json!({"kind": kind, "name": name}));
        assert!(found.fix.as_ref().unwrap().contains(phrase), "{found:?}");
    }
}

#[test]
fn a_fix_on_the_node_says_where_to_make_it() {
    let unit = |name: &str| Source {
        unit: Some(name.into()),
        workload: Some(Workload::Named(name.into())),
        process: Some("curl".into()),
        ..Source::default()
    };
    let etcd = Source {
        namespace: Some("kube-system".into()),
        workload: Some(Workload::StaticPod("etcd".into())),
        ..Source::default()
    };
    for (source, kind, want) in [
        (etcd, "static_pod", "the manifest of static pod etcd."),
        (
            unit("k3s.service"),
            "unit",
            "/etc/systemd/system/k3s.service.env, then restart that unit.",
        ),
        (unit("ssh.service"), "parent_process", "whatever starts curl, which may be"),
    ] {
        let found = diagnose_bytes(
            &get(GO, "db.a.svc"),
            &settings(&[]),
            &Sender { source, ..Sender::default() },
        );
        let want = format!("Add .svc to no_proxy and NO_PROXY. Make the change in {want}");
        assert!(
            found.fix.as_ref().unwrap().starts_with(&want) && found.origin["kind"] == kind,
            "{found:?}"
        );
    }
}
