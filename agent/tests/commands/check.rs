//! `proxywatch check`

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Ran, file, proxywatch, run};

const CHECK: &str = "check --service-cidr 10.45.0.0/16 --pod-cidr 10.44.0.0/16";
const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/settings");
const LIST: &str = "localhost,127.0.0.1,10.45.0.1,.svc,.cluster.local,10.45.0.0/16,10.44.0.0/16";
const PROXY: &str = "http://me:SESAME@egress:3128";

pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn command(folder: &TempDir, options: &str) -> Command {
    let mut command = proxywatch(&format!("{CHECK} . {options}"));
    command.current_dir(folder);
    command
}

fn check(files: &[(&str, &str)], options: &str) -> Ran {
    let ran = run(&mut command(&folder(files), options));
    assert!(!ran.stdout.contains("SESAME") && !ran.stderr.contains("SESAME"), "{}", ran.stdout);
    ran
}

/// Each problem as `file:line severity cause`.
pub fn problems(ran: &Ran) -> Vec<String> {
    let brief =
        |it: &Value| format!("{}:{} {} {}", it["file"], it["line"], it["severity"], it["cause"]);
    let report = ran.lines().remove(0);
    report["problems"].as_array().unwrap().iter().map(|it| brief(it).replace('"', "")).collect()
}

pub fn not_read(ran: &Ran) -> String {
    ran.lines()[0]["not_read"].to_string()
}

/// A pod whose container has a proxy, `list`, and the fields of `more`.
fn pod(list: &str, more: &Value) -> Value {
    let variable = |name, value| json!({"name": name, "value": value});
    let proxies = ["http_proxy", "https_proxy", "HTTPS_PROXY"].map(|name| variable(name, PROXY));
    let lists = ["no_proxy", "NO_PROXY"].map(|name| variable(name, list));
    let mut container = json!({"name": "app", "env": ([&proxies[..], &lists[..]].concat())});
    container.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({"kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [container]}})
}

#[test]
fn every_case_is_judged_as_expected_however_it_is_saved() {
    let read = |name: &str| fs::read_to_string(Path::new(CASES).join(name)).unwrap();
    let expected: Value = serde_json::from_str(&read("expected.json")).unwrap();
    for (name, want) in expected.as_object().unwrap() {
        let windows = format!("\u{feff}{}", read(name).replace('\n', "\r\n"));
        let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let results = [read(name).into_bytes(), windows.into_bytes(), wide].map(|bytes| {
            let folder = TempDir::new().unwrap();
            fs::write(folder.path().join(name), bytes).unwrap();
            let mut explain = proxywatch("explain https://10.45.0.1/ --client go --env-file");
            if let Some(route) = want.get("route") {
                assert_eq!(&run(explain.arg(folder.path().join(name))).lines()[0]["route"], route);
            }
            run(&mut command(&folder, "")).lines().remove(0)
        });
        let causes = results[0]["problems"].as_array().unwrap().iter().map(|it| &it["cause"]);
        assert_eq!(json!(causes.collect::<Vec<_>>()), want["causes"], "{name}");
        assert_eq!(results[0]["not_read"], json!([]), "{name}");
        assert!(results.iter().all(|result| *result == results[0]), "{name}");
    }
}

#[test]
fn a_config_map_in_another_file_is_the_one_thing_to_edit_and_its_fix_mends_all() {
    let map = |list: &str| {
        format!(
            "kind: ConfigMap\nmetadata: {{name: egress}}\ndata:\n  HTTPS_PROXY: {PROXY}\n  NO_PROXY: {list}"
        )
    };
    let user = |name| {
        let containers =
            json!([{"name": "app", "envFrom": [{"configMapRef": {"name": "egress"}}]}]);
        let template = json!({"template": {"spec": {"containers": containers}}});
        json!({"kind": "Rollout", "metadata": {"name": name, "namespace": "shop"}, "spec": template})
    };
    let users = json!({"kind": "List", "items": [user("web"), user("db")]}).to_string();
    let (bad, good) = (map("localhost"), map(LIST));
    let files = [("dev/map.yaml", &*good), ("prod/apps.json", &*users), ("prod/map.yaml", &*bad)];
    let ran = check(&files, "");
    assert_eq!((ran.code, problems(&ran)), (1, vec!["prod/map.yaml:5 error entry_missing".into()]));
    let problem = &ran.lines()[0]["problems"][0];
    assert_eq!(problem["affects"].as_array().unwrap().len(), 2);

    let added = problem["edits"].as_array().unwrap().iter().filter(|it| it["op"] == "add");
    let added: Vec<_> = added.map(|edit| edit["entry"].as_str().unwrap()).collect();
    let mended = map(&format!("localhost,{}", added.join(",")));
    let ran = check(&[files[1], ("prod/map.yaml", &mended)], "--strict");
    assert_eq!((ran.code, problems(&ran)), (0, vec![]), "{mended}");
}

#[test]
fn what_depends_on_the_client_is_a_warning_and_what_cannot_work_is_an_error() {
    let probe = |command: Value| json!({"livenessProbe": {"exec": {"command": command}}});
    let upper_case =
        json!([{"name": "HTTP_PROXY", "value": PROXY}, {"name": "no_proxy", "value": "*"}]);
    for (list, more, want) in [
        (LIST, json!({}), None),
        (&LIST.replace("10.45.0.1,", ""), json!({}), Some("warning syntax_unsupported")),
        (&LIST.replace(',', ";"), json!({}), Some("error malformed_list")),
        (&format!("{LIST},a\u{200b}"), json!({}), Some("error malformed_list")),
        (&LIST.replace("10.45.0.1", "$(KUBERNETES_SERVICE_HOST)"), json!({}), None),
        (&format!("{LIST},.com"), json!({}), Some("error list_too_broad")),
        (LIST, json!({"command": ["curl"], "env": upper_case}), Some("warning variable_not_read")),
        (
            LIST,
            probe(json!(["sh", "-c", "wget localhost:$PORT"])),
            Some("warning client_ignores_no_proxy"),
        ),
        (LIST, probe(json!(["busybox", "wget", "-Y", "off", "http://localhost/"])), None),
        (LIST, probe(json!(["curl", "http://localhost/"])), None),
        (LIST, probe(json!(["curl", "http://u:SESAME@db/"])), Some("error entry_missing")),
    ] {
        let ran = check(&[("a.json", &pod(list, &more).to_string())], "");
        let mut found = problems(&ran);
        found.dedup();
        assert_eq!(found, Vec::from_iter(want.map(|it| format!("a.json:1 {it}"))), "{list} {more}");
        assert_eq!(ran.code, i32::from(want.is_some_and(|it| it.starts_with("error"))));
    }
}

#[test]
fn a_proxy_on_loopback_is_fine_where_something_listens_there() {
    let sidecar = |port| json!({"name": "relay", "ports": [{"containerPort": port}]});
    for (sidecar, host_network, want) in [
        (None, false, Some("error")),
        (None, true, None),
        (Some(sidecar(3128)), false, None),
        (Some(sidecar(80)), false, Some("warning")),
    ] {
        let mut pod = pod(LIST, &json!({}));
        pod["spec"]["hostNetwork"] = host_network.into();
        pod["spec"]["containers"].as_array_mut().unwrap().extend(sidecar);
        let ran = check(&[("a.json", &pod.to_string().replace("egress", "localhost"))], "");
        let want = want.map(|severity| format!("a.json:1 {severity} proxy_on_loopback"));
        assert_eq!(problems(&ran), Vec::from_iter(want));
    }
}

#[test]
fn a_url_that_does_not_parse_as_meant_is_named_and_never_shown() {
    for (url, want) in [
        ("http://me:SESAME%23@[fd00::1]:3128/", None),
        ("http://me:SESAME/1@egress:3128", Some("error")),
        ("http://me:SESAME%@egress:3128", Some("error")),
        ("http://me:SESAME", Some("error")),
        ("htp://egress:3128", Some("error")),
        ("http://egress:3128 ", Some("error")),
        ("http://me@corp:SESAME@egress:3128", Some("warning")),
        ("egress:3128", Some("warning")),
    ] {
        let ran = check(&[(".env", &format!("HTTPS_PROXY='{url}'\nNO_PROXY={LIST}"))], "");
        let want = want.map(|severity| format!(".env:1 {severity} proxy_url_invalid"));
        assert_eq!(problems(&ran), Vec::from_iter(want), "{url}");
    }
}

#[test]
fn a_unit_and_its_drop_ins_are_one_environment() {
    let proxy = format!("[Service]\nEnvironment=HTTPS_PROXY={PROXY}");
    let list = format!("[Service]\nEnvironment=NO_PROXY={LIST}");
    let unit = ("crio.service", &*proxy);
    assert_eq!(check(&[unit, ("crio.service.d/list.conf", &list)], "").code, 0);
    let ran = check(&[unit, ("other.service.d/list.conf", &list)], "");
    assert_eq!(problems(&ran), ["crio.service:2 error no_proxy_unset"]);
}

#[test]
fn what_cannot_be_judged_is_named_and_the_rest_is_still_checked() {
    let from_secret = json!({"env": [], "envFrom": [{"secretRef": {"name": "egress"}}]});
    let documents = format!("no_proxy: [\"SESAME\n---\n{}\n", pod("", &from_secret));
    let script = format!("export HTTPS_PROXY={PROXY}\nexport NO_PROXY={LIST},$(hostname)");
    let files = [
        ("broken.yaml", &*documents),
        ("compose.yaml", "services:\n  a:\n    environment: [HTTP_PROXY=x]"),
        ("plain.yaml", "kind: Service"),
        ("proxy.sh", &*script),
        ("a.service", "[Service]\nExecStart=/bin/env https_proxy=http://p app"),
    ];
    let ran = check(&files, "");
    assert_eq!((ran.code, problems(&ran), check(&files, "--strict").code), (0, vec![], 1));
    let said = not_read(&ran);
    for part in [
        "not valid YAML",
        "broken.yaml:3: Pod/a",
        "Secret egress",
        "compose.yaml:3",
        "proxy.sh:2",
        "a.service:2",
    ] {
        assert!(said.contains(part), "{part}: {said}");
    }
    assert_eq!(check(&files[2..3], "--strict").code, 0);
    assert_eq!(check(&files[1..2], "").code, 0);
}

#[test]
fn a_secret_among_the_files_is_read_through_anchors_and_base64() {
    let text = "kind: Secret\nmetadata: {name: s}\nx: &x {HTTPS_PROXY: aHR0cDovL3A6MzEyOA==}\n\
                data: {<<: *x}\nstringData:\n  NO_PROXY: a";
    assert_eq!(problems(&check(&[("s.yml", text)], "")), ["s.yml:6 error entry_missing"]);
}

#[test]
fn stdin_is_read_and_without_ranges_it_says_what_it_left_out() {
    let input = file(pod("localhost,127.0.0.1,.svc,.cluster.local", &json!({})).to_string());
    let ran = run(proxywatch("check -").stdin(File::open(&input).unwrap()));
    assert_eq!((ran.code, problems(&ran)), (0, vec![]));
    assert!(not_read(&ran).contains("--service-cidr"));
    let ran = run(proxywatch(CHECK).arg("-").stdin(File::open(&input).unwrap()));
    assert_eq!(problems(&ran), ["-:1 warning entry_missing"]);
}

#[test]
fn a_proposed_list_is_judged_alone_or_in_place_of_those_in_the_files() {
    let ran = run(&mut proxywatch(&format!("{CHECK} --no-proxy localhost")));
    assert_eq!((ran.code, problems(&ran)), (1, vec!["--no-proxy:1 error entry_missing".into()]));
    let pod = pod("localhost", &json!({})).to_string();
    assert_eq!(check(&[("a.json", &pod)], &format!("--strict --no-proxy {LIST}")).code, 0);
}

#[test]
fn what_an_allow_rule_covers_is_left_out() {
    let pod = pod(&LIST.replace(",10.45.0.0/16", ""), &json!({})).to_string();
    for (rule, code) in [
        ("kind: service", 0),
        ("source: {workload: Pod}", 0),
        ("kind: pod", 1),
        ("kind: service, expires: 2020-01-01", 1),
    ] {
        let config = file(format!("allow: [{{reason: meant, {rule}}}]"));
        let options = format!("--config {}", config.path().display());
        assert_eq!(check(&[("a.json", &pod)], &format!("{options} --strict")).code, code, "{rule}");
    }
}

#[test]
fn a_source_that_may_send_anything_to_the_proxy_may_have_any_list() {
    let pod = pod("localhost;.svc", &json!({})).to_string();
    for (rule, code) in [("source: {workload: Pod}", 0), ("kind: pod", 1)] {
        let config = file(format!("allow: [{{reason: meant, {rule}}}]"));
        let options = format!("--config {}", config.path().display());
        assert_eq!(check(&[("a.json", &pod)], &options).code, code, "{rule}");
    }
}

#[test]
fn a_public_suffix_is_too_broad_unless_it_may_be_a_namespace() {
    for (entry, code) in
        [(".org", 1), (".co.uk", 1), (".io", 1), (".dev", 0), (".qa", 0), (".corp.com", 0)]
    {
        let ran =
            check(&[("a.json", &pod(&format!("{LIST},{entry}"), &json!({})).to_string())], "");
        let is_removed = ran.stdout.contains(r#""op":"remove""#);
        assert_eq!((ran.code, is_removed), (code, code == 1), "{entry}: {}", ran.stdout);
    }
}

#[test]
fn a_runtime_without_a_list_is_an_error_even_where_no_range_is_known() {
    let unit = format!("[Service]\nEnvironment=HTTPS_PROXY={PROXY}");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("containerd.service"), unit).unwrap();
    let ran = run(proxywatch("check .").current_dir(folder.path()));
    assert_eq!(
        (ran.code, problems(&ran)),
        (1, vec!["containerd.service:2 error no_proxy_unset".into()])
    );
}

#[test]
fn text_fits_80_columns_and_has_colour_only_where_it_is_wanted() {
    let text = |variables: &[(&str, &str)]| {
        let mut command = proxywatch(&format!("{CHECK} . --output text"));
        run(command.current_dir(CASES).envs(variables.iter().copied())).stdout
    };
    let plain = text(&[]);
    assert!(plain.contains("Dockerfile:3: warning: entry_missing\n"), "{plain}");
    assert!(plain.lines().all(|line| line.chars().count() <= 80) && !plain.contains('\x1b'));
    assert!(text(&[("CLICOLOR_FORCE", "1")]).contains("\x1b[31m"));
    assert_eq!(text(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]), plain);
}

#[test]
fn sarif_has_each_problem_at_its_line() {
    let ran = check(&[("my app/.env", &format!("\nHTTPS_PROXY={PROXY}"))], "--output sarif");
    let result = &ran.lines()[0]["runs"][0]["results"][0];
    assert_eq!((&result["ruleId"], &result["level"]), (&json!("no_proxy_unset"), &json!("error")));
    let want = json!({"artifactLocation": {"uri": "my%20app/.env"}, "region": {"startLine": 2}});
    assert_eq!(result["locations"][0]["physicalLocation"], want);
    run(&mut proxywatch("explain http://a/ --output sarif")).is_error(&["only for check"]);
}

#[test]
fn a_check_that_could_not_run_is_an_error() {
    run(&mut proxywatch("check")).is_error(&["nothing to check"]);
    run(&mut proxywatch("check -")).is_error(&["stdin is empty"]);
    run(&mut proxywatch("check /nowhere.yaml")).is_error(&["/nowhere.yaml", "No such file"]);
    run(proxywatch("check").arg(crate::file("\n").path())).is_error(&["it is empty"]);
    check(&[], "").is_error(&["found no file"]);
    check(&[("a.yaml", "no_proxy: b: c")], "").is_error(&["a.yaml:1", "not valid YAML"]);
}

#[test]
fn the_size_and_the_number_of_files_are_bounded() {
    let folder = folder(&[]);
    let too_much = |folder: &TempDir| run(&mut command(folder, "")).stderr.contains("in parts");
    let large = folder.path().join("large.env");
    File::create(&large).unwrap().set_len((64 << 20) + 1).unwrap();
    run(&mut command(&folder, "")).is_error(&["larger than 64 MiB"]);
    fs::remove_file(large).unwrap();
    // Links keep the test from filling the disk.
    let link = |target: &Path, folder: &TempDir, n: usize| {
        symlink(target, folder.path().join(format!("{n}.txt"))).unwrap();
    };
    let (small, full) =
        (file("no_proxy"), file(format!("no_proxy\n{}", "a".repeat((64 << 20) - 9))));
    (0..4).for_each(|n| link(full.path(), &folder, n));
    assert!(!too_much(&folder));
    link(small.path(), &folder, 4);
    assert!(too_much(&folder));

    let folder = TempDir::new().unwrap();
    (0..100_000).for_each(|n| link(small.path(), &folder, n));
    fs::write(folder.path().join("of-no-concern.txt"), "").unwrap();
    assert!(!too_much(&folder));
    link(small.path(), &folder, 100_000);
    assert!(too_much(&folder));
}

#[test]
fn an_allow_rule_covers_a_foreseen_bypass_if_it_names_that_fault_and_no_target() {
    let settings =
        crate::file("export https_proxy=http://proxy:3128\nexport no_proxy='*' NO_PROXY='*'\n");
    for (rule, is_covered) in [
        ("fault: bypass", true),
        ("fault: bypass, target: a.example", false),
        ("fault: proxy_failure", false),
    ] {
        let config = crate::file(format!("allow: [{{reason: meant, {rule}}}]"));
        let ran = run(proxywatch("check --config").arg(config.path()).arg(settings.path()));
        assert_eq!(
            !ran.stdout.contains("list_too_broad"),
            is_covered,
            "{rule}: {}{}",
            ran.stdout,
            ran.stderr
        );
    }
}

#[test]
fn a_fix_without_new_values_names_every_entry() {
    let hosts: Vec<_> = (0..20).map(|n| format!("host{n}.corp")).collect();
    let file = [("a.env", "HTTPS_PROXY=http://p:3128\nNO_PROXY=other.corp\n")];
    let text = check(&file, &format!("--output text --internal {}", hosts.join(","))).stdout;
    assert!(hosts.iter().all(|host| text.contains(host)) && !text.contains("others"), "{text}");
}
