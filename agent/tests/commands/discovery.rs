//! What discovery asks of the API server.

use serde_json::json;

use crate::api_server::serve;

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
