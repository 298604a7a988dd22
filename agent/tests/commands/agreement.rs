//! One Deployment gets the same answer from `check`, `audit`, `report` and the agent.

use std::collections::BTreeSet;

use jiff::Timestamp;
use proxywatch_core::traffic::classify::Layout;
use serde_json::{Value, json};

use crate::api_server::serve;
use crate::fed_agent::{Deed, witness};
use crate::{file, proxywatch, run};

const SERVICES: &str = "10.96.0.0/12";
const PODS: &str = "192.168.0.0/16";
const PROXY: &str = "http://198.51.100.1:3128";
const LIST: &str = "localhost,127.0.0.1,10.96.0.1,.svc,.cluster.local,10.96.0.0/12,192.168.0.0/16";
const GO: &str = "Go-http-client/1.1";

struct Case {
    program: &'static str,
    variables: Vec<(&'static str, String)>,
    /// Each as `severity cause`.
    problems: &'static [&'static str],
    /// Each as its `op`, its variable and its text. `both` stands for both letter cases of the list.
    edits: &'static [&'static str],
    /// What the program does, and the edits that the agent then gives.
    deeds: &'static [(Deed, &'static [&'static str])],
}

fn variables(proxy: &str, lower: &str, upper: &str) -> Vec<(&'static str, String)> {
    let proxies = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"].map(|it| (it, proxy));
    let all = proxies.into_iter().chain([("no_proxy", lower), ("NO_PROXY", upper)]);
    all.map(|(name, value)| (name, value.to_owned())).collect()
}

fn with_list(list: &str) -> Vec<(&'static str, String)> {
    variables(PROXY, list, list)
}

/// What takes the place of `*`, given that `NO_PROXY` is `localhost,.corp.example`.
const FOR_STAR: &[&str] = &[
    "remove no_proxy *",
    "align no_proxy",
    "add both 127.0.0.1",
    "add both ::1",
    "add both 10.96.0.1",
    "add both 169.254.169.254",
    "add both .svc",
    "add both .cluster.local",
    "add both 10.96.0.0/12",
    "add both 192.168.0.0/16",
];

/// What gives curl the proxy, and keeps all of the cluster from it.
const FOR_LOWER_CASE: &[&str] = &[
    "set http_proxy http://198.51.100.1:3128",
    "align no_proxy",
    "add both ::1",
    "add both 169.254.169.254",
];

fn cases() -> Vec<Case> {
    let case = |program, variables, problems, edits, deeds| Case {
        program,
        variables,
        problems,
        edits,
        deeds,
    };
    let upper_case = with_list(LIST).into_iter().filter(|(name, _)| *name == name.to_uppercase());
    vec![
        case("app", with_list(LIST), &[][..], &[][..], &[][..]),
        case(
            "app",
            variables("http://localhost:3128", LIST, LIST),
            &["error proxy_on_loopback"],
            &[],
            &[(Deed::TriesLoopback, &[])],
        ),
        case(
            "app",
            variables("http://me:SESAME#1@198.51.100.1:3128", LIST, LIST),
            &["error proxy_url_invalid"],
            &[],
            &[],
        ),
        case(
            "python3",
            with_list(&LIST.replace("10.96.0.1,", "")),
            &["warning syntax_unsupported"],
            &["add both 10.96.0.1"],
            &[(Deed::Asks("10.96.0.1", "Python-urllib/3.11"), &["add both 10.96.0.1"])],
        ),
        case(
            "curl",
            upper_case.collect(),
            &["warning variable_not_read"],
            FOR_LOWER_CASE,
            &[(Deed::GoesDirect, FOR_LOWER_CASE)],
        ),
        case(
            "helm",
            with_list(&format!("\"{LIST}\"")),
            &["error malformed_list"],
            &["repair both quotes"],
            &[(Deed::Asks("192.168.1.7", GO), &["repair both quotes"])],
        ),
        case(
            "helm",
            with_list(&LIST.replace(".svc", ".s\u{200b}vc")),
            &["error malformed_list"],
            &["repair both invisible_character"],
            &[(Deed::Asks("db.shop.svc", GO), &["repair both invisible_character"])],
        ),
        case(
            "curl",
            variables(PROXY, "*", "localhost,.corp.example"),
            &["error list_too_broad", "warning variable_shadowed"],
            FOR_STAR,
            &[(Deed::GoesDirect, FOR_STAR)],
        ),
        case(
            "helm",
            with_list("localhost,.com"),
            &["error entry_missing", "error list_too_broad"],
            &[
                "remove both .com",
                "add both .svc",
                "add both .cluster.local",
                "add both 10.96.0.0/12",
                "add both 192.168.0.0/16",
            ],
            &[
                (Deed::Asks("db.shop.svc", GO), &["add both .svc"]),
                (Deed::GoesDirect, &["remove both .com"]),
            ],
        ),
        case(
            "helm",
            with_list(&LIST.replace(",10.96.0.0/12", "")),
            &["warning entry_missing"],
            &["add both 10.96.0.0/12"],
            &[(Deed::Asks("10.96.1.7", GO), &["add both 10.96.0.0/12"])],
        ),
    ]
}

/// Fixes that would do harm if they only copied what is there.
fn traps() -> Vec<Case> {
    let case = |program, variables, problems, edits| Case {
        program,
        variables,
        problems,
        edits,
        deeds: &[],
    };
    let upper_case = |proxy, list| {
        let all = variables(proxy, list, list).into_iter();
        all.filter(|(name, _)| *name == name.to_uppercase()).collect()
    };
    vec![
        case(
            "curl",
            variables(PROXY, LIST, &format!("{LIST},.com")),
            &["warning variable_shadowed"][..],
            &["remove NO_PROXY .com"][..],
        ),
        case("curl", upper_case("http://localhost:3128", LIST), &["error proxy_on_loopback"], &[]),
    ]
}

fn container(program: &str, variables: &[(&str, String)]) -> Value {
    let env: Vec<_> =
        variables.iter().map(|(name, it)| json!({"name": name, "value": it})).collect();
    json!({"name": "app", "image": "app", "command": [program], "env": env})
}

fn all(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn expected(edits: &[&str]) -> BTreeSet<String> {
    edits
        .iter()
        .flat_map(|edit| ["no_proxy", "NO_PROXY"].map(|it| edit.replace("both", it)))
        .collect()
}

fn edits<'a>(holders: impl Iterator<Item = &'a Value>) -> BTreeSet<String> {
    let brief = |edit: &Value| {
        let parts = ["op", "variable", "entry", "value", "flaw"].map(|key| edit[key].as_str());
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    holders.flat_map(|holder| all(&holder["edits"])).map(brief).collect()
}

/// One command's exit status, problems and edits, and the values that it gives.
fn answer(
    command: &str,
    container: &Value,
) -> ((i32, BTreeSet<String>, BTreeSet<String>), Vec<Value>) {
    let deployment = json!({
        "kind": "Deployment",
        "metadata": {"name": "web", "namespace": "shop"},
        "spec": {"template": {"spec": {"containers": [container]}}},
    });
    let (manifest, (kubeconfig, _urls)) =
        (file(deployment.to_string()), serve(json!({"/apis/apps/v1/deployments": [deployment]})));
    let mut command = proxywatch(&format!("{command} --service-cidr {SERVICES} --pod-cidr {PODS}"));
    let is_check = command.get_args().next().is_some_and(|word| word == "check");
    let ran =
        run(command.args(is_check.then(|| manifest.path())).env("KUBECONFIG", kubeconfig.path()));
    assert!(!ran.stdout.contains("SESAME"), "{}", ran.stdout);
    let answer = ran.lines().remove(0);
    let holders: Vec<_> = ["problems", "findings", "bypasses", "items"]
        .iter()
        .flat_map(|it| all(&answer[it]))
        .collect();
    let problems = holders.iter().flat_map(|&it| all(&it["problems"]).chain([it]));
    let problems = problems
        .filter_map(|it| Some(format!("{} {}", it["severity"].as_str()?, it["cause"].as_str()?)));
    let mut values: Vec<_> = holders.iter().flat_map(|it| all(&it["changes"])).cloned().collect();
    values.sort_by_key(Value::to_string);
    values.dedup();
    ((ran.code, problems.collect(), edits(holders.into_iter())), values)
}

#[test]
fn check_audit_and_report_agree_and_their_values_leave_nothing_to_edit() {
    for Case { program, mut variables, problems, edits, .. } in cases().into_iter().chain(traps()) {
        let has_error = problems.iter().any(|problem| problem.starts_with("error"));
        let want = (
            i32::from(has_error),
            problems.iter().map(|&it| it.to_owned()).collect(),
            expected(edits),
        );
        let given = container(program, &variables);
        let [(checked, _), (audited, values), (reported, same_values)] =
            ["check", "audit --cluster", "report"].map(|command| answer(command, &given));
        assert_eq!([&checked, &audited, &reported], [&want; 3], "{given}");
        assert_eq!((values.is_empty(), &values), (edits.is_empty(), &same_values), "{given}");
        assert_eq!(
            answer("check --strict", &given).0.0,
            i32::from(!problems.is_empty()),
            "{given}"
        );

        let had_own_entry = variables.iter().any(|(_, value)| value.contains(".corp.example"));
        for change in &values {
            let name = ["no_proxy", "NO_PROXY", "http_proxy"]
                .into_iter()
                .find(|it| change["variable"] == *it)
                .unwrap();
            let value = change["value"].as_str().unwrap();
            assert_eq!(value.contains(".corp.example"), had_own_entry, "{value}");
            assert_eq!(values.iter().filter(|it| it["variable"] == name).count(), 1, "{values:?}");
            variables.retain(|(old, _)| *old != name);
            variables.push((name, value.to_owned()));
        }
        if !edits.is_empty() {
            let (_, _, edits_left) = answer("check", &container(program, &variables)).0;
            assert_eq!(edits_left, BTreeSet::new(), "{variables:?}");
        }
    }
}

#[test]
fn the_advised_values_leave_no_error_behind() {
    let upper_case =
        with_list("localhost").into_iter().filter(|(name, _)| *name == name.to_uppercase());
    for (program, mut variables, code) in
        [("wget", upper_case.collect(), 0), ("app", variables(PROXY, LIST, "*"), 1)]
    {
        let ((exit, ..), values) = answer("audit --cluster", &container(program, &variables));
        assert_eq!(exit, code, "{variables:?}");
        for change in &values {
            let mut names = with_list("").into_iter().map(|(name, _)| name);
            let name = names.find(|it| change["variable"] == *it).unwrap();
            variables.retain(|(old, _)| *old != name);
            variables.push((name, change["value"].as_str().unwrap().to_owned()));
        }
        let (exit, _, edits_left) = answer("check", &container(program, &variables)).0;
        assert_eq!((exit, edits_left), (0, BTreeSet::new()), "{variables:?}");
    }
}

#[test]
fn the_agent_gives_the_same_edits_for_the_target_that_it_sees() {
    let layout = Layout {
        service_ranges: vec![SERVICES.parse().unwrap()],
        pod_ranges: vec![PODS.parse().unwrap()],
        ..Layout::default()
    };
    for case in cases() {
        let given = container(case.program, &case.variables);
        let variables: Vec<_> = case.variables.iter().map(|(name, it)| (*name, &**it)).collect();
        for &(deed, want) in case.deeds {
            let seen = witness(layout.clone(), &given, &variables, &[deed], Timestamp::UNIX_EPOCH);
            let [sighting] = &seen.sightings[..] else { panic!("{deed:?}: {:?}", seen.sightings) };
            let diagnosis = &sighting.finding.diagnosis;
            let found = edits([json!({"edits": diagnosis.fix.edits})].iter());
            assert_eq!(found, expected(want), "{given}");
            assert!(found.is_subset(&expected(case.edits)), "{given}");
            assert!(
                case.problems.iter().any(|it| it.ends_with(<&str>::from(diagnosis.cause))),
                "{diagnosis:?}"
            );
        }
    }
}
