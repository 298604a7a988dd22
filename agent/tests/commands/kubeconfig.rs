//! The operator's commands take kubeconfigs as kubectl does.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use crate::{Ran, file, proxywatch, run};

/// The kubeconfig of a stand-in that has these objects, and its port.
pub fn cluster(objects: Value) -> (Value, u16) {
    let (kubeconfig, _) = crate::api_server::serve(objects);
    let kubeconfig: Value = serde_json::from_slice(&fs::read(&kubeconfig).unwrap()).unwrap();
    let server = kubeconfig["clusters"][0]["cluster"]["server"].as_str().unwrap();
    let port = server.rsplit(':').next().unwrap().parse().unwrap();
    (kubeconfig, port)
}

pub fn with_user(mut kubeconfig: Value, user: &Value) -> Value {
    kubeconfig["contexts"][0]["context"]["user"] = "u".into();
    kubeconfig["users"] = json!([{"name": "u", "user": user}]);
    kubeconfig
}

pub fn audit(kubeconfig: &Value, variables: &[(&str, &str)]) -> Ran {
    let kubeconfig = file(kubeconfig.to_string());
    let ran = run(proxywatch("audit --kubeconfig").arg(kubeconfig.path()).envs(variables.to_vec()));
    assert!(!ran.stderr.contains("SESAME"), "{}", ran.stderr);
    ran
}

/// A proxy whose every tunnel leads to this port of loopback. Returns its URL, and each head.
fn proxy_to(port: u16) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://me:SESAME@{}", listener.local_addr().unwrap());
    let (seen, heads) = channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let _ = seen.send(lines.take_while(|line| !line.is_empty()).collect());
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            let _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || {
                    let _ = io::copy(&mut from, &mut to);
                    to.shutdown(Shutdown::Write)
                });
            }
        }
    });
    (url, heads)
}

#[test]
fn the_files_in_kubeconfig_are_merged_and_a_context_can_be_chosen() {
    let (first, _) = cluster(json!({"/api/v1/pods": 403}));
    let second = cluster(json!({})).0.to_string().replace("\"c\"", "\"other\"");
    let files = [file(r#"current-context: """#), file(first.to_string()), file(&second)];
    let list = files.each_ref().map(|it| format!(":{}", it.path().display())).concat();
    let list = format!("/missing{list}");
    let audit = |options: &str| {
        run(proxywatch(&format!("audit --cluster {options}")).env("KUBECONFIG", &list))
    };
    audit("-A").is_error(&["cannot list pods", "403"]);
    assert_eq!(audit("--context other").code, 0);
    audit("--context none").is_error(&["no context `none`", "c, other"]);

    let home = TempDir::new().unwrap();
    let from_home = || run(proxywatch("audit --cluster").env("HOME", home.path()));
    from_home().is_error(&["found no kubeconfig"]);
    fs::create_dir(home.path().join(".kube")).unwrap();
    fs::write(home.path().join(".kube/config"), second).unwrap();
    assert_eq!(from_home().code, 0);
}

#[test]
fn an_audit_of_the_host_says_that_it_ignores_kubeconfig() {
    let said = |command: &mut Command| run(command).stderr.contains("pass --cluster to use it");
    assert!(said(proxywatch("audit").env("KUBECONFIG", "/missing")));
    assert!(!said(&mut proxywatch("audit")));
}

#[test]
fn a_plugin_gives_the_token_and_is_told_of_no_proxy_that_is_not_there() {
    let told = NamedTempFile::new().unwrap();
    let plugin = file(
        r#"printf %s "$KUBERNETES_EXEC_INFO" > "$1"
           echo '{"kind": "ExecCredential", "status": {"token": "SESAME"}}'"#,
    );
    let (mut kubeconfig, port) = cluster(json!({"token": "SESAME"}));
    kubeconfig["clusters"][0]["cluster"]["server"] = format!("http://127.0.0.1:{port}").into();
    let using = |exec: Value| audit(&with_user(kubeconfig.clone(), &json!({"exec": exec})), &[]);
    let ran = using(
        json!({"command": "/bin/sh", "args": [plugin.path(), told.path()], "provideClusterInfo": true}),
    );
    let told = fs::read_to_string(told).unwrap();
    assert!(ran.code == 0 && told.contains("127.0.0.1") && !told.contains("proxy"), "{told}");

    using(json!({"command": "/missing/plugin", "installHint": "Ask\nthe team"}))
        .is_error(&["`/missing/plugin` cannot be started", "Ask the team"]);
    let failing = file("echo SESAME; exit 3");
    using(json!({"command": "/bin/sh", "args": [failing.path()]}))
        .is_error(&["`/bin/sh` failed", "3"]);
}

#[test]
fn a_client_certificate_of_version_1_is_named_as_the_cause() {
    // An Ed25519 key of all zeros. The certificate is refused before it is compared with that.
    let key = format!("MC4CAQAwBQYDK2VwBCIEI{}", "A".repeat(43));
    let label = "PRIVATE KEY-----";
    let key = file(format!("-----BEGIN {label}\n{key}\n-----END {label}\n"));
    let certificate = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/version-1-certificate.pem");
    let (mut kubeconfig, port) = cluster(json!({}));
    kubeconfig["clusters"][0]["cluster"] = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": certificate});
    let user = json!({"client-certificate": certificate, "client-key": key.path()});
    audit(&with_user(kubeconfig, &user), &[]).is_error(&["X.509 version 1"]);
}

#[test]
fn the_proxy_is_the_one_that_kubectl_would_use() {
    let (mut kubeconfig, port) = cluster(json!({}));
    // Go exempts this name only in lower case.
    kubeconfig["clusters"][0]["cluster"]["server"] = format!("http://LOCALHOST:{port}").into();
    let (proxy, heads) = proxy_to(port);
    let is_proxied = |kubeconfig: &Value, variables: &[(&str, &str)]| {
        let ran = audit(kubeconfig, variables);
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        heads.try_iter().filter(|head| head.contains("Basic ")).count() > 5
    };
    assert!(is_proxied(&kubeconfig, &[("HTTP_PROXY", &proxy), ("NO_PROXY", ",")]));
    assert!(!is_proxied(&kubeconfig, &[("HTTP_PROXY", &proxy), ("no_proxy", "localhost")]));

    let closing = TcpListener::bind("127.0.0.1:0").unwrap();
    let broken = format!("me:SESAME@{}", closing.local_addr().unwrap());
    std::thread::spawn(move || closing.incoming().for_each(drop));
    let ran = audit(&kubeconfig, &[("http_proxy", &broken)]);
    assert!(ran.code == 0 && ran.stderr.contains("going direct"), "{}", ran.stderr);

    kubeconfig["clusters"][0]["cluster"]["proxy-url"] = proxy.into();
    assert!(is_proxied(&kubeconfig, &[("NO_PROXY", "*")]));
    kubeconfig["clusters"][0]["cluster"]["proxy-url"] = "ftp://me:SESAME@localhost".into();
    audit(&kubeconfig, &[]).is_error(&["proxy-url"]);
}

#[tokio::test]
async fn the_agent_does_not_use_a_proxy_url() {
    let (mut kubeconfig, port) = cluster(json!({}));
    let (proxy, heads) = proxy_to(port);
    kubeconfig["clusters"][0]["cluster"]["proxy-url"] = proxy.into();
    let kubeconfig = file(kubeconfig.to_string());
    let api = proxywatch::discovery::Api::new(Some(kubeconfig.path())).await.unwrap().unwrap();
    let request = hyper::Request::get("/api/v1/pods").body(Vec::new()).unwrap();
    assert!(api.client.request_text(request).await.unwrap().contains("resourceVersion"));
    assert_eq!(heads.try_iter().count(), 0);
}

#[test]
fn a_kubeconfig_may_have_very_many_values_and_a_limit_is_named() {
    let (mut kubeconfig, _) = cluster(json!({}));
    kubeconfig["extensions"] = json!([{"name": "large", "extension": vec![1; 300_000]}]);
    let ran = audit(&kubeconfig, &[]);
    assert_eq!(ran.code, 0, "{}", ran.stderr);

    kubeconfig["extensions"][0]["extension"] = (0..64).fold(json!(1), |inner, _| json!([inner]));
    audit(&kubeconfig, &[]).is_error(&["nested more than 64 deep"]);

    let large = file("");
    large.as_file().set_len((64 << 20) + 1).unwrap();
    run(proxywatch("audit --kubeconfig").arg(large.path())).is_error(&["larger than 64 MiB"]);
}
