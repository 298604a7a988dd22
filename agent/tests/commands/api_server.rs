//! An API server on loopback that serves fixed objects, and remembers what it was asked.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

/// Serves `objects` by path: an array as a list, a number as that error, and the rest as empty lists.
/// A `token` among them is required of each request.
/// Returns a kubeconfig, and the URLs that are asked for.
pub fn serve(objects: Value) -> (NamedTempFile, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://me:SESAME@{}", listener.local_addr().unwrap());
    let (asked, urls) = channel();
    std::thread::spawn(move || {
        let mut watches = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let Some(url) = head.first().and_then(|line| line.split(' ').nth(1)) else { continue };
            let _ = asked.send(url.to_owned());
            let token = head.iter().find_map(|line| line.strip_prefix("authorization: Bearer "));
            if objects["token"].as_str().is_some_and(|needed| token != Some(needed)) {
                let _ = write!(stream, "HTTP/1.1 401 X\r\nConnection: close\r\n\r\n");
                continue;
            }
            if url.contains("watch=true") {
                watches.push(stream);
                continue;
            }
            let (code, body) = match &objects[url.split('?').next().unwrap()] {
                Value::Number(code) => {
                    (code.clone(), json!({"status": "Failure", "code": code, "message": "refused"}))
                }
                object @ Value::Object(_) => (200.into(), object.clone()),
                items => {
                    (200.into(), json!({"metadata": {"resourceVersion": "1"}, "items": items}))
                }
            };
            let _ = write!(stream, "HTTP/1.1 {code} X\r\nConnection: close\r\n\r\n{body}");
        }
    });
    let kubeconfig = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": server}}],
    });
    (crate::file(kubeconfig.to_string()), urls)
}

#[tokio::test]
async fn a_nodes_pods_are_listed_from_the_cache_by_its_index() {
    let (kubeconfig, urls) = serve(json!({}));
    let api = proxywatch::discovery::Api::new(Some(kubeconfig.path())).await.unwrap().unwrap();
    let mut tasks = tokio::task::JoinSet::new();
    proxywatch::discovery::Discovery::new(api, tokio::sync::watch::Sender::default(), |_, _| {})
        .follow_node("n1", &mut tasks);
    let list = tokio::task::spawn_blocking(move || {
        urls.iter().find(|url| url.starts_with("/api/v1/pods"))
    })
    .await
    .unwrap()
    .unwrap();
    assert!(
        list.contains("spec.nodeName%3Dn1")
            && list.contains("resourceVersion=0")
            && !list.contains("limit"),
        "{list}"
    );
}
