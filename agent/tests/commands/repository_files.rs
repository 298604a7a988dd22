//! `proxywatch check` with no flags, on the kinds of file that repositories have.

use std::fs;

use serde_json::{Value, json};

use crate::check::{folder, not_read, problems};
use crate::{Ran, file, proxywatch, run};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/repository-files");
const PROXY: &str = "http://gate.example:3128";

fn check(files: &[(&str, &str)], options: &str) -> Ran {
    let files: Vec<_> =
        files.iter().map(|(name, text)| (*name, text.replace("@P", PROXY))).collect();
    let folder = folder(&files.iter().map(|(name, text)| (*name, &**text)).collect::<Vec<_>>());
    run(proxywatch(&format!("check . {options}")).current_dir(&folder))
}

/// The first problem, or else `not_judged` or `silent`.
fn worst(ran: &Ran) -> String {
    let rest = if not_read(ran) == "[]" { "silent" } else { "not_judged" };
    problems(ran).into_iter().next().unwrap_or(rest.to_owned())
}

#[track_caller]
fn assert_worst(cases: &[(&str, &str, &str)]) {
    for (name, text, want) in cases {
        let ran = check(&[(name, text)], "");
        let found = worst(&ran);
        assert_eq!(
            found.strip_prefix(name).unwrap_or(&found),
            *want,
            "{name}: {text}\n{}",
            ran.stdout
        );
    }
}

#[test]
fn every_case_is_judged_as_expected() {
    let expected = fs::read_to_string(format!("{CASES}/expected.json")).unwrap();
    for (name, want) in serde_json::from_str::<Value>(&expected).unwrap().as_object().unwrap() {
        let ran = run(proxywatch("check").arg(name).current_dir(CASES));
        let worst = worst(&ran);
        let worst = json!(worst.split(' ').nth(1).unwrap_or(&worst));
        assert!(want["worst"].as_array().unwrap().contains(&worst), "{name}: {}", ran.stdout);
        assert_eq!(ran.code, i32::from(worst == "error"), "{name}");
    }
}

#[test]
fn settings_are_read_wherever_yaml_or_json_keeps_them() {
    assert_worst(&[
        ("values.yaml", "env:\n  HTTPS_PROXY: @P\n  NO_PROXY: a;b", ":3 error malformed_list"),
        ("values.yaml", "proxy:\n  httpsProxy: @P\n  noProxy: a;b", ":3 warning malformed_list"),
        ("values.yaml", "proxy: {httpsProxy: @P, noProxy: [localhost, 127.0.0.1]}", "silent"),
        ("values.yaml", "http_proxy: ''\nno_proxy:\n# https_proxy: @P", "silent"),
        (
            "hr.yaml",
            "kind: HelmRelease\nspec:\n  values:\n    env: [{name: HTTPS_PROXY, value: '@P'}]",
            ":4 warning no_proxy_unset",
        ),
        (
            "app.yaml",
            "kind: Application\nspec:\n  values: |\n    a: b\n    env: {NO_PROXY: a b}",
            ":5 error malformed_list",
        ),
        (
            "kustomization.yaml",
            "configMapGenerator:\n- literals:\n  - HTTPS_PROXY=@P\n  - NO_PROXY=a;b",
            ":4 error malformed_list",
        ),
        ("kustomization.yaml", "configMapGenerator:\n- literals: ['NO_PROXY=\"a\"']", "silent"),
        (
            "ci.yml",
            "variables: {NO_PROXY: {value: a;b, description: c}}",
            ":1 error malformed_list",
        ),
        ("en.json", r#"{"NO_PROXY": "Hosts that skip it", "no_proxy": "不使用 代理"}"#, "silent"),
        ("compose.yml", "services: {a: {environment: {no_proxy: ' a, b'}}}", "silent"),
        (
            "compose.yml",
            "services: {a: {environment: {ftp_proxy: 'ftp://gate:21', no_proxy: 'localhost,127.0.0.1'}}}",
            ":1 warning proxy_url_invalid",
        ),
        (
            "compose.yml",
            "services:\n  a:\n    environment:\n    - https_proxy=https://gate.example:3128\n    - no_proxy=localhost,127.0.0.1",
            ":4 warning proxy_scheme_wrong",
        ),
        (
            ".gitlab-ci.yml",
            "variables:\n  HTTPS_PROXY: http://u:a#b@gate.example:3128",
            ":2 error proxy_url_invalid",
        ),
        ("daemon.json", r#"{"proxies": {"https-proxy": "@P"}}"#, ":1 error no_proxy_unset"),
        ("daemon.json", r#"{"proxies": {"https-proxy": "@P", "no-proxy": "localhost"}}"#, "silent"),
        (
            "config.json",
            r#"{"proxies": {"default": {"httpsProxy": "@P", "noProxy": "a;b"}}}"#,
            ":1 error malformed_list",
        ),
        (
            "package.json",
            r#"{"dependencies": {"http-proxy": "^1.18.1", "https-proxy": "2.0.0"}}"#,
            "silent",
        ),
    ]);
}

#[test]
fn what_is_unknown_is_never_taken_for_empty() {
    let pod = |env: &str| format!("kind: Pod\nspec: {{containers: [{{env: [{env}]}}]}}");
    let optional =
        pod("{name: HTTPS_PROXY, valueFrom: {secretKeyRef: {name: s, key: k, optional: true}}}");
    let substituted = pod("{name: HTTPS_PROXY, value: '@P'}, {name: NO_PROXY, value: $SKIP}");
    let cases = [
        ("a.sh", "export https_proxy=@P no_proxy=${no_proxy:-}"),
        ("a.sh", "export https_proxy=<your-proxy>"),
        ("a.env", "HTTPS_PROXY=http://proxy.example:port"),
        ("Dockerfile", "FROM x\nARG LIST=\"\"\nENV https_proxy=@P no_proxy=$LIST"),
        ("Dockerfile", "FROM x\nENV https_proxy $HTTPS_PROXY"),
        ("pod.yaml", &optional),
        ("pod.yaml", &substituted),
        ("values.yaml", "env: {HTTPS_PROXY: '@P', NO_PROXY: '{{ list }}'}"),
        ("compose.yml", "services: {a: {environment: [https_proxy=@P, no_proxy]}}"),
        ("compose.yml", "services: {a: {env_file: a.env, environment: {https_proxy: '@P'}}}"),
        ("ci.yml", "env: {https_proxy: '@P'}\njob:\n  env: {no_proxy: localhost}"),
        (
            "sops.yaml",
            "kind: Secret\nstringData:\n  HTTP_PROXY: ENC[AES256_GCM,data:a/b==,type:str]",
        ),
        ("sealed.yaml", "kind: SealedSecret\nspec: {encryptedData: {HTTP_PROXY: AgB3+i/4==}}"),
        ("values.yaml", "env: {HTTP_PROXY: 'ref+vault://secret/proxy#/url'}"),
        ("patch.yaml", "- {op: add, path: /a, value: [{name: HTTPS_PROXY, value: '@P'}]}"),
    ];
    assert_worst(&cases.map(|(name, text)| (name, text, "not_judged")));
}

#[test]
fn a_file_is_listed_if_and_only_if_it_mentions_a_proxy() {
    assert_worst(&[
        ("user-data.tftpl", "export HTTPS_PROXY=${proxy}", "not_judged"),
        ("Vagrantfile", "config.proxy.no_proxy = 'localhost'", "not_judged"),
        ("daemon.json", "// Old.\n{\"proxies\": {\"http-proxy\": \"@P\"}}", "not_judged"),
        ("ci.yml", "script: export https_proxy=@P", "not_judged"),
        ("program", "\0\0HTTP_PROXY\0no_proxy\0", "silent"),
        ("main.tf.j2", "{{ region }}", "silent"),
        ("broken.yaml", "kind: Secret\na: b: c", "silent"),
        (
            "pod.yaml",
            "kind: Pod\nspec: {containers: [{envFrom: [{secretRef: {name: db}}]}]}",
            "silent",
        ),
    ]);
    for name in ["a.sh", "a.env", "a.service", "a.yaml", "Dockerfile"] {
        let ran = check(&[(name, "A=1\0\nexport https_proxy=@P\n"), ("b.txt", "")], "");
        assert!(not_read(&ran).contains("zero byte"), "{name}: {}", ran.stdout);
    }
}

#[test]
fn a_unit_is_put_together_as_systemd_does_it() {
    const UNIT: &str = "usr/lib/systemd/system/containerd.service";
    let with_file =
        "[Service]\nEnvironmentFile=-/etc/app/proxy.env\nEnvironment=HTTPS_PROXY=@P NO_PROXY=a;b";
    let (broken, mended) =
        ("[Service]\nEnvironment=NO_PROXY=a;b", "[Service]\nEnvironment=NO_PROXY=a");
    let manager = (
        "etc/systemd/system.conf",
        "[Manager]\nDefaultEnvironment=HTTPS_PROXY=@P NO_PROXY=localhost,127.0.0.1 no_proxy=localhost,127.0.0.1",
    );
    let (shipped, own) =
        ("usr/lib/systemd/system/a.service.d/20.conf", "etc/systemd/system/a.service.d/20.conf");
    for (files, want) in [
        (&[(UNIT, with_file), ("etc/app/proxy.env", "NO_PROXY=a")][..], "silent"),
        (
            &[(UNIT, with_file), ("etc/app/proxy.env", "export NO_PROXY=a")],
            "etc/app/proxy.env:1 error assignment_dropped",
        ),
        (
            &[(UNIT, with_file), ("etc/app/proxy.env", "NO_PROXY=a # why")],
            "etc/app/proxy.env:1 error malformed_list",
        ),
        (
            &[
                (UNIT, "[Service]\nEnvironmentFile=/etc/a/vars"),
                ("etc/a/vars", "export NO_PROXY=a"),
            ],
            "etc/a/vars:1 error assignment_dropped",
        ),
        (&[("etc/a/vars", "export NO_PROXY=a")], "not_judged"),
        (
            &[("etc/default/docker", "export NO_PROXY=a")],
            "etc/default/docker:1 warning assignment_dropped",
        ),
        (&[(shipped, broken), (own, mended)], "silent"),
        (
            &[(shipped, broken), ("etc/systemd/system/a.service.d/10.conf", mended)],
            "usr/lib/systemd/system/a.service.d/20.conf:2 error malformed_list",
        ),
        (
            &[
                (UNIT, "[Service]\nUnsetEnvironment=NO_PROXY"),
                ("etc/systemd/system/containerd.service.d/a.conf", broken),
            ],
            "silent",
        ),
        (&[manager, (UNIT, "[Service]\nEnvironment=")], "silent"),
        (
            &[manager, (UNIT, "[Service]\nUnsetEnvironment=NO_PROXY no_proxy")],
            "etc/systemd/system.conf:2 error no_proxy_unset",
        ),
    ] {
        assert_eq!(worst(&check(files, "")), want, "{files:?}");
    }
}

#[test]
fn files_and_lines_can_be_left_out() {
    let broken = "export no_proxy='a;b'";
    let files = [
        (".gitignore", "build/\n"),
        ("build/a.sh", broken),
        ("docs/examples/a.sh", broken),
        ("above.sh", "# proxywatch: ignore\nexport no_proxy='a;b'"),
        ("on.yaml", "env:\n- name: NO_PROXY\n  value: a;b # proxywatch: ignore"),
        ("notes.md", "<!-- proxywatch: ignore --> Set no_proxy."),
        ("below.sh", "A=1 # proxywatch: ignore\nexport no_proxy='a;b'"),
    ];
    let found = |options| problems(&check(&files, options));
    assert_eq!(
        found(""),
        ["below.sh:2 error malformed_list", "docs/examples/a.sh:1 error malformed_list"]
    );
    assert_eq!(found("--exclude docs/*/a.sh").len(), 1);
    assert_eq!(check(&files, "--strict --exclude ./docs/ --exclude b*.sh").code, 0);
    check(&files, "--exclude [").is_error(&["--exclude"]);
    assert_eq!(run(proxywatch("check --exclude .tmp*").arg(file(broken).path())).code, 0);
}

#[test]
fn sarif_fingerprints_outlast_added_lines_and_stdin_is_no_file() {
    let result = |ran: Ran| ran.lines()[0]["runs"][0]["results"][0].take();
    let of =
        |text| result(check(&[("a.env", text)], "--output sarif"))["partialFingerprints"].take();
    assert!(of("no_proxy=a;b").is_object() && of("no_proxy=a;b") == of("A=1\nno_proxy=a;b"));
    assert_ne!(of("no_proxy=a;b"), of("https_proxy=@P"));
    let input = fs::File::open(file("no_proxy=a;b")).unwrap();
    let piped = result(run(proxywatch("check - --output sarif").stdin(input)));
    assert_eq!(piped["locations"], json!([{"logicalLocations": [{"name": "line 1 of stdin"}]}]));
}
