//! Every command reads a list as long as Linux allows to its end, and says so of a longer one.

use std::io::Read;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::api_server::serve;
use crate::{Ran, file, proxywatch, run};

const RANGES: &str = "--service-cidr 10.96.0.0/12 --pod-cidr 10.244.0.0/16";
const NEEDED: &str =
    "localhost,127.0.0.1,::1,10.96.0.1,.svc,.cluster.local,10.96.0.0/12,10.244.0.0/16";
const PROXY: &str = "http://egress:3128";
/// Linux counts the name and the closing zero too.
const LONGEST: usize = (128 << 10) - "--no-proxy=\0".len();
const TOO_LONG: usize = (128 << 10) + 1;

/// A list of `bytes`, in which the entries that matter come last.
fn list(bytes: usize) -> String {
    let others: Vec<_> =
        (0..bytes / 200).map(|n| format!("h{n:060}.").repeat(4) + "test").collect();
    let end = format!("z,{NEEDED}");
    others.join(",")[..bytes - end.len()].to_owned() + &end
}

fn variables(list: &str) -> [(&str, &str); 4] {
    [("http_proxy", PROXY), ("https_proxy", PROXY), ("no_proxy", list), ("NO_PROXY", list)]
}

fn pod(list: &str) -> Value {
    let env = variables(list).map(|(name, value)| json!({"name": name, "value": value}));
    json!({
        "kind": "Pod",
        "metadata": {"name": "a", "namespace": "ci"},
        "spec": {"containers": [{"name": "app", "env": env}]},
    })
}

fn check(list: &str) -> Ran {
    let manifest = file(pod(list).to_string());
    run(proxywatch(&format!("check {RANGES} --strict")).arg(manifest.path()))
}

fn audit_cluster(list: &str, arguments: &[&str]) -> Value {
    let (kubeconfig, _urls) = serve(json!({"/api/v1/pods": [pod(list)]}));
    let mut audit = proxywatch(&format!("audit {RANGES} --kubeconfig"));
    run(audit.arg(kubeconfig.path()).args(arguments)).lines().remove(0)
}

#[test]
fn explain_finds_the_last_entry() {
    let explain = || proxywatch("explain https://10.244.0.7/ --client go");
    let longest = list(LONGEST);
    let mut process = Command::new("sh")
        .args(["-c", "echo; read -r _"])
        .env_clear()
        .envs(variables(&longest))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    process.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let env_file = file(format!("https_proxy={PROXY}\nNO_PROXY={}\n", list(64 << 10)));
    let many_entries = "a,".repeat(60_000) + NEEDED;
    for ran in [
        run(explain().envs(variables(&longest))),
        run(explain().envs(variables(&many_entries))),
        run(explain().args(["--pid", &process.id().to_string()])),
        run(explain().arg("--env-file").arg(env_file.path())),
    ] {
        let answer = &ran.lines()[0];
        assert_eq!(answer["route"], "direct", "{answer}");
        assert_eq!(answer["reason"], "NO_PROXY has 10.244.0.0/16");
    }
    process.wait().unwrap();
}

#[test]
fn explain_refuses_a_file_whose_list_it_cannot_read_whole() {
    for (start, end) in
        [("no_proxy=", "\n"), ("no_proxy=", "\0"), ("[Service]\nEnvironment=no_proxy=", "\n")]
    {
        let written = file(format!("{start}{}{end}", list(TOO_LONG)));
        run(proxywatch("explain https://a/ --env-file").arg(written.path()))
            .is_error(&["longer than", "KiB"]);
    }
}

#[test]
fn check_judges_the_whole_list_or_says_that_it_cannot() {
    let longest = list(LONGEST);
    let clean = check(&longest);
    assert_eq!((clean.code, &clean.lines()[0]["problems"]), (0, &json!([])), "{}", clean.stdout);
    let lacking = check(&longest.replace(".svc,", ""));
    assert_eq!(lacking.lines()[0]["problems"][0]["severity"], "warning", "{}", lacking.stdout);

    let too_long = check(&list(TOO_LONG));
    let report = &too_long.lines()[0];
    assert_eq!((too_long.code, &report["problems"]), (1, &json!([])));
    assert!(report["not_read"].to_string().contains("128 KiB"), "{report}");
}

#[test]
fn audit_judges_the_whole_list_or_says_that_it_cannot() {
    let clean = audit_cluster(&list(LONGEST), &[]);
    assert_eq!([&clean["findings"], &clean["not_judged"]], [&json!([]); 2]);
    assert_eq!(clean["with_proxy"], 1);

    let too_long = audit_cluster(&list(TOO_LONG), &[]);
    assert_eq!(too_long["findings"], json!([]));
    assert!(too_long["not_judged"].to_string().contains("128 KiB"));
}

#[test]
fn a_proposed_list_is_judged_whole_or_refused() {
    let proposal = format!("--no-proxy={}", list(LONGEST));
    let ran = run(proxywatch(&format!("check {RANGES}")).arg(&proposal));
    assert_eq!((ran.code, &ran.lines()[0]["problems"]), (0, &json!([])), "{}", ran.stdout);
    assert_eq!(audit_cluster("a", &[&proposal])["findings"], json!([]));

    let config = file(format!("no-proxy: {}", list(TOO_LONG)));
    let ran = run(proxywatch("check --config").arg(config.path()));
    ran.is_error(&["no-proxy", "128 KiB"]);
    assert!(ran.stderr.len() < 1024);
}
