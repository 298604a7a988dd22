//! Targets are classified and named with no range given.

use anyhow::Result;
use rig::stand_in::StandIn;
use serde_json::json;

use crate::agent::{Agent, EXTERNAL};
use crate::lab::{Lab, NODE, NODE_ADDRESS};
use crate::objects::{object, pod, server, service};

pub fn targets_are_shown_as_objects(lab: &Lab, agent: &mut Agent) -> Result<()> {
    lab.populate("shop", &[service("cart", 80), pod("cart", &[server()])])?;
    let service = lab.field("service -n shop cart", "/spec/clusterIP")?;
    agent.await_verdict(&service, "service Service shop/cart")?;
    agent.await_verdict(&lab.field("pod -n shop cart", "/status/podIP")?, "pod Pod shop/cart")?;
    agent.expect_verdicts(&[
        ("cart.shop.svc", "service Service shop/cart"),
        ("cart.shop.svc.cluster.local", "service Service shop/cart"),
        ("10.96.0.1", "api_server Service default/kubernetes"),
        ("kubernetes.default.svc", "api_server Service default/kubernetes"),
        (NODE, "node Node lab-node"),
        (NODE_ADDRESS, "node Node lab-node"),
        // Only the API server's certificate has this name.
        ("api.lab.test", "api_server"),
        ("www.lab.test", "external"),
        // In the cluster's ranges, but nobody's.
        ("10.111.255.254", "service"),
        ("10.244.200.1", "pod"),
        // Private, and beside the node, but not the cluster's.
        ("10.50.0.11", "external"),
    ])?;
    lab.ask_proxy(&format!("{NODE}:6443"), &[])?;
    let which = json!({"target": {"host": NODE, "port": 6443}});
    agent.finding(&which, &json!({"target": {"kind": "api_server"}})).map(drop)
}

pub fn name_dot_namespace_is_internal_only_while_the_service_exists(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    lab.populate("dev", &[service("db", 80)])?;
    agent.await_verdict("db.dev", "service Service dev/db")?;
    agent.expect_verdicts(&[("web.dev", "external"), ("www.db.dev", "external")])?;
    lab.kubectl("delete service -n dev db")?;
    agent.await_verdict("db.dev", "external")
}

pub fn the_clusters_own_entrances_count_only_when_the_proxy_fails(
    lab: &Lab,
    agent: &mut Agent,
) -> Result<()> {
    let (mut router, mut broker) = (service("router", 443), service("broker", 9092));
    router["spec"]["externalIPs"] = json!(["172.30.5.81"]);
    broker["spec"]["clusterIP"] = "None".into();
    let rules = json!({"rules": [{"host": "login.apps.corp.test"}]});
    lab.populate(
        "edge",
        &[router, broker, object("networking.k8s.io/v1", "Ingress", "login", &rules)],
    )?;
    agent.await_verdict("172.30.5.81", "service Service edge/router")?;
    agent.await_verdict("broker-0.broker", "service Service edge/broker")?;
    agent.await_verdict("login.apps.corp.test", "internal Ingress edge/login")?;

    let _willing = StandIn::answering(&lab.node, "127.0.0.1:8119", Some(200))?;
    let external = agent.metrics()?.sum(EXTERNAL);
    lab.run(&["exec", "http_proxy=127.0.0.1:8119", "curl", "-s", "http://login.apps.corp.test/"])?;
    agent.await_metric(EXTERNAL, external + 1)
}
