//! `proxywatch explain`

use std::process::{Command, Stdio};

use crate::{file, proxywatch, run};

const VARIABLES: [(&str, &str); 2] =
    [("https_proxy", "http://me:SESAME@egress:3128"), ("no_proxy", "10.96.0.0/12")];

fn route(command: &mut Command) -> String {
    let ran = run(command);
    let [answer] = &ran.lines()[..] else { panic!("{}", ran.stderr) };
    assert!(ran.code == 0 && answer["reason"].as_str().is_some_and(|reason| !reason.is_empty()));
    answer["route"].as_str().unwrap().to_owned()
}

#[test]
fn the_variables_may_come_from_the_command_a_process_or_a_file() {
    let mut process = Command::new("sh")
        .args(["-c", "echo; read -r _"])
        .env_clear()
        .envs(VARIABLES)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    std::io::Read::read_exact(process.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    let written =
        file(VARIABLES.map(|(name, value)| format!("export {name}=\"{value}\"\r\n")).concat());
    for (client, want) in [("curl", "direct"), ("curl@7.68.0", "proxy"), ("python-urllib", "proxy")]
    {
        let explain =
            || proxywatch(&format!("explain https://10.96.0.1/ --client {client} --output json"));
        assert_eq!(route(explain().envs(VARIABLES)), want);
        assert_eq!(route(explain().args(["--pid", &process.id().to_string()])), want);
        assert_eq!(route(explain().arg("--env-file").arg(written.path())), want);
    }
    process.wait().unwrap();
}

#[test]
fn jvm_properties_come_from_java_tool_options() {
    let mut explain = proxywatch("explain https://a.svc/ --client java-httpclient");
    assert_eq!(
        route(explain.env("JAVA_TOOL_OPTIONS", "-Dhttps.proxyHost=p -Dhttp.nonProxyHosts=.svc")),
        "proxy"
    );
    assert_eq!(
        route(explain.env("JAVA_TOOL_OPTIONS", "-Dhttps.proxyHost=p -Dhttp.nonProxyHosts=*.svc")),
        "direct"
    );
}

#[test]
fn without_a_client_every_one_gets_a_row() {
    let table = run(proxywatch("explain https://10.96.0.1/ --output text").envs(VARIABLES)).stdout;
    assert_eq!(table.lines().count(), 1 + proxywatch_dialects::Client::all().count());
    let row = |client: &str| table.lines().find(|line| line.starts_with(client)).unwrap();
    assert!(
        row("go ").contains(" direct ")
            && row("gnu-wget").contains(" proxy ")
            && row("reqwest").contains("not measured")
    );
    assert!(!table.contains("SESAME"));
}

#[test]
fn what_cannot_be_explained_is_an_error() {
    run(&mut proxywatch("explain https://a/ --client lynx")).is_error(&["lynx", "gnu-wget"]);
    run(&mut proxywatch("explain https://a/ --pid 4194305")).is_error(&["process 4194305"]);
    run(&mut proxywatch("explain gopher://a/")).is_error(&["http"]);
}

#[test]
fn a_client_that_skips_the_proxy_for_an_external_host_is_told_why() {
    let (proxy, list) = ("http://egress:3128", "10.0.0.0/8,.svc,.example.org");
    let explain = |arguments: &str| {
        let mut command = proxywatch(&format!("explain {arguments}"));
        run(command.envs([("HTTP_PROXY", proxy), VARIABLES[0], ("no_proxy", list)]))
    };
    for (arguments, want) in [
        ("http://example.com/ --client curl", Some("variable_not_read")),
        ("https://example.com/ --client java-httpclient", Some("client_ignores_variables")),
        ("https://www.example.org/ --client go", Some("list_too_broad")),
        ("https://example.com/ --client curl", None),
        ("https://db.shop.svc/ --client go", None),
        ("https://10.96.0.1/ --client go", None),
    ] {
        let ran = explain(arguments);
        assert_eq!(
            (ran.code, ran.lines()[0]["bypass"]["cause"].as_str()),
            (0, want),
            "{arguments}"
        );
    }
    let text = explain("http://example.com/ --output text").stdout;
    assert!(text.contains(&format!("fix: Set http_proxy to {proxy}. ")), "{text}");
    assert!(!explain("https://example.com/ --output text").stdout.contains("SESAME"));
}

#[test]
fn ssh_goes_direct_and_is_told_what_works() {
    let explain =
        |arguments: &str| run(proxywatch(&format!("explain {arguments}")).envs(VARIABLES));
    let row = &explain("ssh://git@example.com/team/app.git").lines()[0];
    assert_eq!(
        (&row["route"], &row["bypass"]["cause"]),
        (&"direct".into(), &"client_ignores_variables".into())
    );
    let fix = row["bypass"]["fix"].as_str().unwrap();
    assert!(
        fix.contains("https:// URL") && fix.contains("nc -X connect -x egress:3128 %h %p"),
        "{fix}"
    );
    let text = explain("git+ssh://git@example.com:2222/app --output text").stdout;
    assert!(text.contains("ProxyCommand") && !text.contains("SESAME"), "{text}");
    assert!(explain("ssh://git@10.0.0.7/app").lines()[0]["bypass"].is_null());
}

#[test]
fn no_client_can_use_a_url_in_quotes() {
    let ran = run(
        proxywatch("explain https://example.com/").env("https_proxy", "\"http://egress:3128\"")
    );
    assert!(ran.stderr.contains("Remove the quotes."), "{}", ran.stderr);
    for row in ran.lines() {
        assert_ne!(row["route"], "proxy", "{row}");
        let is_told = row["reason"].as_str().unwrap().starts_with("https_proxy has quotes");
        assert!(is_told || row["client"] != "curl", "{row}");
    }
}

#[test]
fn a_url_in_quotes_is_the_one_thing_to_fix_and_gits_short_form_is_ssh() {
    let explain = |url: &str, proxy: &str| {
        run(proxywatch(&format!("explain {url} -o text")).env("https_proxy", proxy)).stdout
    };
    let text = explain("https://a.example.com", "\"http://me:SESAME@proxy.corp.example:3128\"");
    assert!(text.matches("  fix: ").count() == 1 && text.contains("Remove the quotes"), "{text}");
    let [short, long] = ["git@example.com:x/y.git", "ssh://git@example.com/x/y.git"]
        .map(|url| explain(url, "http://proxy.corp.example:3128"));
    assert!(short == long && short.contains("ProxyCommand"), "{short}");
}

#[test]
fn a_client_that_reads_no_variable_is_given_none() {
    let mut explain = proxywatch("explain https://example.com/ --client python-kubernetes@33");
    let bypass = &run(explain.envs(VARIABLES)).lines()[0]["bypass"];
    assert_eq!(bypass["cause"], "client_ignores_variables");
    assert!(!bypass.to_string().contains(r#""op":"#), "{bypass}");
}
