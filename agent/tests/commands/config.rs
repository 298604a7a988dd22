//! Settings: where they come from, how they may be typed, and what is said when they are wrong.

use proxywatch::commands::RunSettings;
use proxywatch::config::Layers;

use crate::capture_file::{RAW, pcap, refused};
use crate::{file, proxywatch, run};

fn read(content: impl AsRef<[u8]>, flags: &[&str]) -> RunSettings {
    let (file, command) = (file(content), proxywatch::cli::command());
    let command = command.find_subcommand("run").unwrap().clone();
    let words = ["run", "--config", file.path().to_str().unwrap()];
    let matches = command.get_matches_from(words.iter().chain(flags));
    RunSettings::new(Layers::new(&matches).unwrap()).unwrap()
}

const CLEAN: &str = "proxy: [3128]\npod-cidr: [10.44.0.0/16, 10.46.0.0/16]\ninternal: [corp.example]\nread-process: false\n\
    allow:\n- {reason: why, target: [db.prod.svc], expires: 2030-01-31}\n";

#[test]
fn files_and_lists_as_people_type_them_read_as_clean_ones() {
    let utf16: Vec<_> =
        "\u{feff}".encode_utf16().chain(CLEAN.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let typed = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        format!("---\n{CLEAN}---\n"),
        CLEAN
            .replace("[3128]", "3128")
            .replace("[corp.example]", "'*.Corp.Example.'")
            .replace("[db.prod.svc]", "db.prod.svc"),
        CLEAN.replace("[10.44.0.0/16, 10.46.0.0/16]", "' 10.44.0.0/16 ,, 10.46.0.0/16, '"),
        CLEAN.replace(
            "[10.44.0.0/16, 10.46.0.0/16]",
            "\n  - 10.44.3.1/16\n  -\n  - ''\n  - ::ffff:10.46.0.0/112",
        ),
        CLEAN.replace("pod-cidr", "pod_cidr").replace("false", "No").replace("\n- {", " {")
            + "node-cidr:\n",
    ];
    for content in typed.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(read(&content, &[]), read(CLEAN, &[]), "{}", String::from_utf8_lossy(&content));
    }
    assert_eq!(
        read(CLEAN, &["--pod-cidr", "10.44.0.9/16, ,", "--pod-cidr", "10.46.0.0/16"]),
        read(CLEAN, &[])
    );
    assert_eq!(read("# nothing yet\n", &["--proxy", "1"]), read("proxy: 1", &[]));
}

#[test]
fn a_file_that_is_not_plain_unicode_text_is_refused_with_the_reason() {
    let unmarked: Vec<_> = CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (content, words) in [
        (&unmarked[..], "not valid YAML"),
        (b"proxy: 1\r\n\x1a", "not valid YAML"),
        ("allow:\n- reason: r\n\u{a0}\u{a0}proxy: 1\n".as_bytes(), "unknown key"),
    ] {
        run(proxywatch("replay - --config").arg(file(content).path())).is_error(&[words]);
    }
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let capture = file(pcap(RAW, 999, &refused("10.0.0.1:1", "10.0.0.2:3128", "localhost:1")));
    let config = file("proxy: 3128\nnode-name: file");
    for (variable, flag, want) in
        [("", "", "file"), ("variable", "", "variable"), ("variable", "--node-name flag", "flag")]
    {
        let mut command = proxywatch(&format!("replay {flag}"));
        command
            .arg(capture.path())
            .env("PROXYWATCH_CONFIG", config.path())
            .env("PROXYWATCH_NODE_NAME", variable);
        assert_eq!(run(&mut command).lines()[0]["node"], want);
    }
}

#[test]
fn each_bad_setting_gives_one_message_with_its_cause_and_remedy() {
    for (flags, words) in [
        ("--find-proxies false", ["no proxy to watch", "--proxy"]),
        ("--proxy egress", ["--proxy `egress`", "host:3128"]),
        ("--pod-cidr 10.44.0.0/33", ["--pod-cidr `10.44.0.0/33`", "10.96.0.0/12"]),
        ("--internal 10.0.0.256", ["--internal `10.0.0.256`", "not a range"]),
        ("--output yaml", ["--output `yaml`", "text, json"]),
        ("--config /nowhere", ["config file /nowhere", "No such file"]),
    ] {
        run(&mut proxywatch(&format!("replay - {flags}"))).is_error(&words);
    }
    for (content, words) in [
        ("servce-cidr: 10.0.0.0/8", ["unknown key `servce-cidr`", "did you mean `service-cidr`"]),
        ("colour: blue", ["unknown key `colour`", "the keys are proxy"]),
        ("node-cidr: 10.0.0/8", ["node-cidr `10.0.0/8`", "not a range"]),
        ("proxy: [::1]:3128", ["not valid YAML", "quotes"]),
        ("pod-cidr: a\npod_cidr: b", ["`pod-cidr`", "twice"]),
        ("proxy: 1\nproxy: 2", ["line 2", "twice"]),
        (
            "allow: [{reason: r, kind: pod, source: {namespace: ''}}]",
            ["`namespace` is empty", "remove it"],
        ),
        ("listen: [1, 2]", ["listen", "one value"]),
        ("allow: [{target: db}]", ["allow rule 1", "no `reason`"]),
        ("allow: [{reason: r}]", ["allow rule 1", "would allow everything"]),
        (
            "allow: [{reason: r, source: {pod: a}}]",
            ["unknown key `pod`", "process, namespace, workload"],
        ),
        ("allow: [{reason: r, target: db, expires: 01/02/2027}]", ["not a date", "2027-01-31"]),
        ("allow: [{reason: r, proxy: 'egress:1'}]", ["egress:1", "not among the watched proxies"]),
    ] {
        run(proxywatch("replay - --config").arg(file(content).path())).is_error(&words);
    }
    run(&mut proxywatch("status --status-socket /nowhere"))
        .is_error(&["/nowhere", "start `proxywatch run`"]);
}

#[test]
fn no_error_or_help_repeats_a_password() {
    let url = "http://me:SESAME,SESAME@egress:port";
    let files =
        [format!("proxy: {url}"), format!("proxy: [\"{url}"), format!("proxy:{url}: 1")].map(file);
    let mut commands = vec![
        proxywatch(&format!("replay - --proxy {url}")),
        proxywatch("replay -"),
        proxywatch("run --help"),
    ];
    commands.push(proxywatch(&format!("replay - {url}")));
    commands.push(proxywatch(&format!("explain http://a/ --client {url}")));
    commands[1].env("https_proxy", url);
    commands[2].env("PROXYWATCH_PROXY", url);
    commands.extend(
        files
            .iter()
            .map(|config| proxywatch(&format!("replay - --config {}", config.path().display()))),
    );
    for mut command in commands {
        let ran = run(&mut command);
        let said = ran.stdout + &ran.stderr;
        assert!(!said.is_empty() && !said.to_uppercase().contains("SESAME"), "{said}");
    }
}

#[test]
fn a_file_of_4_mib_is_read_to_its_end_and_a_limit_is_named() {
    let of_size = |bytes: usize| {
        let (start, end) =
            (format!("internal:\n{}#", "- a.example\n".repeat(300_000)), "\nproxy: 1\n");
        [&start, &"-".repeat(bytes - start.len() - end.len()), end].concat()
    };
    let internal = "a.example,".repeat(300_000);
    let (from_file, from_flags) =
        (read(of_size(4 << 20), &[]), read("", &["--proxy", "1", "--internal", &internal]));
    // A failed `assert_eq` would print megabytes.
    assert!(from_file.eq(&from_flags));
    for (content, limit) in [
        (of_size((4 << 20) + 1), "larger than 4 MiB"),
        (format!("proxy: {}1{}", "[".repeat(64), "]".repeat(64)), "nested more than 64 deep"),
    ] {
        let ran = run(proxywatch("replay - --config").arg(file(content).path()));
        ran.is_error(&[limit]);
        assert!(!ran.stderr.contains("not valid"), "{}", ran.stderr);
    }
}

#[test]
fn at_most_256_proxies_can_be_given() {
    let capture = file(pcap(RAW, 999, &refused("10.0.0.1:1", "10.0.0.2:256", "localhost:1")));
    let replay = |count: u16| {
        let ports: Vec<_> = (1..=count).map(|port| port.to_string()).collect();
        run(proxywatch("replay --proxy").arg(ports.join(",")).arg(capture.path()))
    };
    assert_eq!(replay(256).lines()[0]["proxy"], "10.0.0.2:256");
    replay(257).is_error(&["more than 256 proxies"]);
}
