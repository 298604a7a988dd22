//! Objects in the shape of `OpenShift`'s, and Calico's public pools. No real `OpenShift` is involved.

use anyhow::Result;
use serde_json::json;

use crate::agent::Agent;
use crate::lab::Lab;
use crate::objects::{definition, object};

pub fn its_objects_give_names_ranges_and_routes(lab: &Lab, agent: &mut Agent) -> Result<()> {
    let mut routes = definition("route.openshift.io", "v1", "Route", "routes");
    routes["spec"]["scope"] = "Namespaced".into();
    lab.define(&[
        definition("config.openshift.io", "v1", "Infrastructure", "infrastructures"),
        definition("config.openshift.io", "v1", "Network", "networks"),
        definition("projectcalico.org", "v3", "IPPool", "ippools"),
        routes,
    ])?;
    let mut infrastructure =
        object("config.openshift.io/v1", "Infrastructure", "cluster", &json!({}));
    infrastructure["status"] = json!({"apiServerInternalURI": "https://api-int.os.corp.test:6443"});
    let network = json!({
        "clusterNetwork": [{"cidr": "10.128.0.0/14", "hostPrefix": 23}],
        "serviceNetwork": ["172.31.0.0/16"],
    });
    let objects = [
        infrastructure,
        object("config.openshift.io/v1", "Network", "cluster", &network),
        object(
            "route.openshift.io/v1",
            "Route",
            "console",
            &json!({"host": "console.apps.os.corp.test"}),
        ),
        object("projectcalico.org/v3", "IPPool", "pods", &json!({"cidr": "172.25.0.0/16"})),
    ];
    lab.create("default", &objects)?;
    // The public group is asked only where the other has no pools.
    lab.kubectl(
        "delete customresourcedefinition --ignore-not-found ippools.crd.projectcalico.org",
    )?;
    agent.restart(json!({}))?;
    for (host, want) in [
        ("api-int.os.corp.test", "api_server"),
        ("10.130.0.9", "pod"),
        ("172.31.0.9", "service"),
        ("console.apps.os.corp.test", "internal Route default/console"),
        ("172.25.0.9", "pod"),
    ] {
        agent.await_verdict(host, want)?;
    }
    Ok(())
}
