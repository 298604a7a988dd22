//! Names the webhooks and policies that can change a pod as it is made.

use kube::Client;
use kube::ResourceExt;
use kube::api::ListParams;
use proxywatch_core::render::page::some_of;
use serde_json::Value;

use crate::discovery::{custom, each};

const GROUP: &str = "admissionregistration.k8s.io";
/// Each kind's version and name, and what a sentence calls one.
const KINDS: [(&str, &str, &str); 3] = [
    ("v1", "MutatingWebhookConfiguration", "webhook"),
    ("v1", "MutatingAdmissionPolicy", "policy"),
    ("v1beta1", "MutatingAdmissionPolicy", "policy"),
];
const SHOWN: usize = 6;

/// Those that there are, since a pod does not show which has changed it.
pub(super) async fn names(client: &Client) -> String {
    let mut names = Vec::new();
    for (version, kind, title) in KINDS {
        let api = custom(client.clone(), GROUP, version, kind);
        // A cluster may lack the kind, and a team may not list it.
        let _ = each(&api, ListParams::default().limit(250), |object| {
            names
                .extend(takes_pods(&object.data).then(|| format!("{title} {}", object.name_any())));
        })
        .await;
    }
    names.sort();
    names.dedup();
    if names.is_empty() {
        "a webhook or a policy".to_owned()
    } else {
        some_of(&names, SHOWN, " or ")
    }
}

fn takes_pods(object: &Value) -> bool {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let of_webhooks = items(&object["webhooks"]).flat_map(|webhook| items(&webhook["rules"]));
    let mut rules = of_webhooks.chain(items(&object["spec"]["matchConstraints"]["resourceRules"]));
    rules.any(|rule| {
        items(&rule["resources"]).any(|it| ["pods", "*", "*/*"].iter().any(|name| it == name))
    })
}
