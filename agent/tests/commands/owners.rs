//! `report` names what writes a setting, and gives no command that it would undo.

use serde_json::{Value, json};

use crate::fed_agent::Deed;
use crate::watched_cluster::{WatchedCluster, variables, with_env, with_env_from, words};

/// The kind and the place of its `edit`.
fn owner(item: &Value) -> String {
    let parts = ["kind", "namespace", "name"].map(|key| item["edit"][key].as_str());
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn managed_by(manager: &str, operation: &str, fields: &Value) -> Value {
    json!({"managedFields": [{"manager": manager, "operation": operation, "fieldsV1": fields}]})
}

#[test]
fn each_tool_is_named_from_its_marks() {
    let helm =
        json!({"meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": "shop"});
    let flux = |group: &str| json!({format!("{group}.toolkit.fluxcd.io/name"): "apps", format!("{group}.toolkit.fluxcd.io/namespace"): "flux"});
    let owned =
        |version, kind| json!([{"apiVersion": version, "kind": kind, "name": "main", "uid": "u"}]);
    let settings = json!({"f:data": {}});
    let tracked = json!({"argocd.argoproj.io/tracking-id": "team_web:apps/Deployment:shop/web"});
    for (marks, want, phrase) in [
        (json!({"annotations": helm}), "helm_release shop web", "values of Helm release shop/web"),
        (
            json!({"annotations": helm, "labels": flux("helm")}),
            "gitops_source flux apps",
            "Flux HelmRelease flux/apps",
        ),
        (json!({"labels": flux("kustomize")}), "gitops_source flux apps", "Flux Kustomization"),
        (json!({"annotations": tracked}), "gitops_source team web", "Argo CD application team/web"),
        (
            managed_by("argocd-controller", "Update", &settings),
            "gitops_source argocd-controller",
            "Argo CD",
        ),
        (
            json!({"annotations": helm, "ownerReferences": owned("a.example/v1", "Store"), "namespace": "shop"}),
            "operator shop Store/main",
            "spec of shop/Store/main",
        ),
        (
            json!({"ownerReferences": owned("operators.coreos.com/v1alpha1", "ClusterServiceVersion"), "namespace": "shop"}),
            "operator shop ClusterServiceVersion/main",
            "Subscription",
        ),
        (
            managed_by("Terraform", "Apply", &settings),
            "gitops_source Terraform",
            "Terraform configuration",
        ),
        (
            managed_by("kubectl", "Apply", &settings),
            "gitops_source kubectl",
            "field manager kubectl",
        ),
        (
            managed_by("store-operator", "Update", &settings),
            "operator store-operator",
            "settings of the controller",
        ),
        (
            json!({"annotations": {"config.openshift.io/inject-proxy": "app"}}),
            "platform proxy/cluster",
            "to spec.noProxy.",
        ),
        (
            json!({"labels": {"generate.kyverno.io/policy-name": "sync"}}),
            "operator sync",
            "Kyverno policy sync",
        ),
        (
            json!({"annotations": {"reflector.v1.k8s.emberstack.com/reflects": "infra/p"}}),
            "operator infra/p",
            "a copy",
        ),
        (managed_by("kubectl-client-side-apply", "Update", &settings), "", ""),
        (managed_by("kube-controller-manager", "Update", &json!({"f:metadata": {}})), "", ""),
        (json!({"labels": {"app.kubernetes.io/managed-by": "Helm"}}), "", ""),
    ] {
        let given = variables("localhost");
        for container in [with_env(&given), with_env_from("configMapRef")] {
            let mut cluster = WatchedCluster::new(&container, &given)
                .seeing(&given, &[Deed::Asks("db.shop.svc", "curl/8")]);
            let object = if container["env"].is_null() {
                &mut cluster.config_map
            } else {
                &mut cluster.deployment
            };
            object["metadata"].as_object_mut().unwrap().extend(marks.as_object().unwrap().clone());
            let item = cluster.only_item();
            assert_eq!(item["commands"] != json!([]), want.is_empty(), "{marks}: {item:#}");
            assert!(
                want.is_empty() || (owner(&item) == want && words(&item).contains(phrase)),
                "{marks}: {item:#}"
            );
        }
    }
}

#[test]
fn what_a_pod_has_and_its_template_lacks_comes_from_admission_unless_the_pod_is_old() {
    let given = variables("localhost");
    for template in [json!({"name": "app"}), json!({"name": "other"})] {
        let mut cluster = WatchedCluster::new(&with_env(&given), &[])
            .seeing(&given, &[Deed::Asks("db.shop.svc", "curl/8")]);
        cluster.deployment["spec"]["template"]["spec"]["containers"] = json!([template]);
        let item = cluster.only_item();
        assert_eq!(
            (&*owner(&item), &item["commands"]),
            ("admission a webhook or a policy", &json!([]))
        );

        cluster.deployment["status"] =
            json!({"observedGeneration": 7, "replicas": 2, "updatedReplicas": 1});
        let item = cluster.only_item();
        assert_eq!(
            (&*owner(&item), &item["commands"]),
            ("workload shop Deployment/web", &json!([]))
        );
    }
}

#[test]
fn a_nodes_setting_is_named_where_its_platform_keeps_it() {
    let labelled = |label: &str| json!({"metadata": {"name": "n1", "labels": {label: "x"}}});
    let running = |system, version| json!({"metadata": {"name": "n1"}, "status": {"nodeInfo": {"osImage": system, "kubeletVersion": version}}});
    let (plain, rke2) = (running("Debian", "v1.34.0"), running("Debian", "v1.34.0+rke2r1"));
    for (node, part, want, phrase) in [
        (
            &plain,
            "k3s.service",
            "node_file /etc/systemd/system/k3s.service.env",
            "CONTAINERD_NO_PROXY",
        ),
        (&rke2, "rke2-agent.service", "node_file /etc/default/rke2-agent", "CONTAINERD_NO_PROXY"),
        (&rke2, "StaticPod/etcd", "node_file /etc/default/rke2-server", "manifest anew"),
        (&plain, "StaticPod/etcd", "static_pod etcd", "manifest of static pod"),
        (
            &plain,
            "snap.microk8s.daemon-containerd.service",
            "node_file /var/snap/microk8s/current/args/containerd-env",
            "microk8s stop",
        ),
        (
            &labelled("node.openshift.io/os_id"),
            "crio.service",
            "platform proxy/cluster",
            "Add .svc to spec.noProxy.",
        ),
        (
            &labelled("node.openshift.io/os_id"),
            "backup.service",
            "unit backup.service",
            "EnvironmentFile=",
        ),
        (
            &running("Talos (v1.11.0)", "v1.34.0"),
            "",
            "platform machine.env",
            "Add .svc to no_proxy.",
        ),
        (
            &running("Bottlerocket OS 1.40.0", "v1.34.0"),
            "containerd.service",
            "platform settings.network",
            "Add .svc to no-proxy.",
        ),
        (
            &labelled("kubernetes.azure.com/cluster"),
            "kubelet.service",
            "platform HTTP proxy configuration",
            "az aks update",
        ),
        (
            &plain,
            "docker",
            "process curl in a container outside Kubernetes",
            "~/.docker/config.json",
        ),
    ] {
        let (source, origin) = match part {
            "" => (json!({"kind": "host", "process": "containerd"}), Value::Null),
            "docker" => {
                (json!({"kind": "host", "process": "curl", "container_id": "c"}), Value::Null)
            }
            "StaticPod/etcd" => (
                json!({"kind": "pod", "namespace": "kube-system", "workload": part}),
                json!({"kind": "static_pod", "name": "etcd"}),
            ),
            unit => (json!({"kind": "host", "unit": unit}), json!({"kind": "unit", "name": unit})),
        };
        let edits = ["no_proxy", "NO_PROXY"]
            .map(|it| json!({"op": "add", "variable": it, "entry": ".svc"}));
        let diagnosis = json!({"cause": "entry_missing", "certain": true, "summary": "s", "edits": edits, "origin": origin});
        let mut cluster = WatchedCluster::new(&json!({"name": "app"}), &[]);
        cluster.node = node.clone();
        cluster.findings = vec![json!({
            "fault": "misroute", "severity": "error", "time": "2026-01-02T03:04:05Z", "count": 1,
            "outcome": "denied", "source": source, "diagnosis": diagnosis,
        })];
        let item = cluster.only_item();
        assert!(owner(&item) == want && words(&item).contains(phrase), "{part}: {item:#}");
    }
}
