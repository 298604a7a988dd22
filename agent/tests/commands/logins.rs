//! Credentials, and API servers that are slow to answer, as kubectl deals with them.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::kubeconfig::{audit, cluster, with_user};
use crate::{file, proxywatch, run};

/// A server that gives the status and the body for each request by its number and its own URL.
/// Returns that URL, and the requests.
fn server(
    answer: impl Fn(usize, &str) -> (u16, Value) + Send + 'static,
) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (seen, requests)) = (format!("http://{}", listener.local_addr().unwrap()), channel());
    let own = url.clone();
    std::thread::spawn(move || {
        for (number, mut stream) in listener.incoming().flatten().enumerate() {
            let mut reader = BufReader::new(&stream);
            let head: Vec<_> = (&mut reader)
                .lines()
                .map_while(Result::ok)
                .take_while(|it| !it.is_empty())
                .collect();
            let length =
                head.iter().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
            let mut request = head.join("\n");
            let _ = reader.take(length.unwrap_or(0)).read_to_string(&mut request);
            let _ = seen.send(request);
            let (status, body) = answer(number, &own);
            let _ = write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{body}");
        }
    });
    (url, requests)
}

fn leading_to(url: &str) -> Value {
    serde_json::from_str(&stand_in_api::kubeconfig(url)).unwrap()
}

/// The stand-in's own URL has a password, which would take the place of a token.
fn needing(token: &str) -> Value {
    leading_to(&format!("http://127.0.0.1:{}", cluster(json!({"token": token})).1))
}

#[test]
fn an_empty_token_does_not_hide_a_plugin_which_runs_once() {
    let runs = NamedTempFile::new().unwrap();
    let plugin = file(r#"echo ran >>"$1"; echo '{"status": {"token": "SESAME"}}'"#);
    let user =
        json!({"token": "", "exec": {"command": "/bin/sh", "args": [plugin.path(), runs.path()]}});
    let ran = audit(&with_user(needing("SESAME"), &user), &[]);
    assert_eq!((ran.code, &*fs::read_to_string(runs).unwrap()), (0, "ran\n"), "{}", ran.stderr);
}

#[test]
fn an_expired_oidc_token_is_refreshed_once_and_saved() {
    let token = |exp: u64| {
        format!("h.{}.SESAME", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": exp}).to_string()))
    };
    let (expired, current) = (token(1), token(1 << 40));
    let new = json!({"id_token": current, "refresh_token": "second"});
    let (issuer, requests) = server(move |number, url| match number {
        0 | 2 => (200, json!({"token_endpoint": format!("{url}/token")})),
        1 => (200, new.clone()),
        _ => (400, json!({"error": "SESAME has been used"})),
    });
    let config = json!({"idp-issuer-url": issuer, "client-id": "me", "id-token": expired, "refresh-token": "fir+st"});
    let before =
        with_user(needing(&current), &json!({"auth-provider": {"name": "oidc", "config": config}}));
    let text = format!("# Kept.\n{before:#}");
    let kubeconfig = file(&text);
    for _ in 0..2 {
        let ran = run(proxywatch("audit --kubeconfig").arg(kubeconfig.path()));
        assert_eq!(ran.code, 0, "{}", ran.stderr);
    }
    let requests: Vec<_> = requests.try_iter().collect();
    assert!(requests.len() == 2 && requests[1].contains("refresh_token=fir%2Bst"), "{requests:?}");
    assert_eq!(
        fs::read_to_string(&kubeconfig).unwrap(),
        text.replace(&expired, &current).replace("fir+st", "second")
    );
    audit(&before, &[]).is_error(&["cannot be refreshed; log in again", "refuses"]);
}

#[test]
fn a_401_is_blamed_on_the_credentials() {
    let ran = audit(&needing("other"), &[]);
    assert!(!ran.stderr.contains("-n"), "{}", ran.stderr);
    ran.is_error(&["does not accept these credentials"]);
}

#[test]
fn a_429_is_retried_and_kinds_that_the_cluster_lacks_are_not_logged() {
    let (url, _requests) = server(|number, _| match number {
        0 | 1 => (429, json!({"code": 429})),
        _ => (200, json!({"metadata": {"resourceVersion": "1"}, "items": []})),
    });
    assert_eq!(audit(&leading_to(&url), &[]).code, 0);

    let lacking = json!({
        "/apis/config.openshift.io/v1/networks": 404,
        "/apis/crd.projectcalico.org/v1/ippools": 403,
        "/api/v1/namespaces/kube-system/configmaps/kubeadm-config": 404,
    });
    assert_eq!(audit(&cluster(lacking).0, &[]).stderr, "");
}

#[test]
fn a_server_that_never_answers_is_an_error() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    audit(&leading_to(&format!("http://{}", silent.local_addr().unwrap())), &[])
        .is_error(&["no answer came in time"]);
}
