//! Bypasses and proxy failures that need no program but the rig's own. The demonstration and the
//! virtual machines play them.

use std::net::Ipv4Addr;

use anyhow::Result;
use serde_json::Value;

use crate::Rig;
use crate::agent::Agent;
use crate::dns::StandInDns;
use crate::script::{Script, Step, send};
use crate::stand_in::StandIn;

/// The node takes this address's network for local, so a connection to it is refused.
const OWN_ADDRESS: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 1);
const SITE: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 7);

/// One fault.
pub struct ScriptedFault {
    /// What happens.
    pub story: &'static str,
    /// The cause that the agent must give.
    pub cause: &'static str,
    /// The host that it must name.
    pub host: Option<&'static str>,
    /// How it ends.
    pub outcome: &'static str,
    process: &'static str,
    unit: &'static str,
    variables: &'static [(&'static str, &'static str)],
    server: &'static str,
}

/// They assume an agent that knows a proxy.
pub const ALL: [ScriptedFault; 4] = [
    ScriptedFault {
        story: "containerd has no proxy setting, so an image pull goes direct and the firewall refuses it.",
        cause: "proxy_unset",
        host: Some("registry.example.com"),
        outcome: "refused",
        process: "containerd",
        unit: "containerd.service",
        variables: &[],
        server: "203.0.113.7:443",
    },
    ScriptedFault {
        story: "A job sets HTTP_PROXY, which curl reads only in lower case.",
        cause: "variable_not_read",
        host: Some("mirror.example.com"),
        outcome: "refused",
        process: "curl",
        unit: "backup.service",
        variables: &[("HTTP_PROXY", "http://127.0.0.1:3128")],
        server: "203.0.113.7:80",
    },
    ScriptedFault {
        story: "A unit names the proxy with the wrong port.",
        cause: "proxy_unreachable",
        host: None,
        outcome: "refused",
        process: "helm",
        unit: "deploy.service",
        variables: &[("HTTPS_PROXY", "http://127.0.0.1:3182")],
        server: "127.0.0.1:3182",
    },
    ScriptedFault {
        story: "The proxy inspects TLS, and a job's curl does not know the company's CA.",
        cause: "certificate_rejected",
        host: Some("charts.example.com"),
        outcome: "forwarded",
        process: "curl",
        unit: "mirror.service",
        variables: &[("https_proxy", "http://127.0.0.1:3129")],
        server: "127.0.0.1:3129",
    },
];

impl ScriptedFault {
    /// Causes it, and returns what the agent's status has of it.
    pub fn play(&self, rig: &Rig, agent: &Agent<'_>) -> Result<Value> {
        self.cause_it(rig)?;
        agent.fault_of(self.unit)
    }

    /// Runs its client.
    pub fn cause_it(&self, rig: &Rig) -> Result<()> {
        rig.node.add_to_loopback(OWN_ADDRESS)?;
        let _dns = self.host.map(|_| StandInDns::start(&rig.node, |_| Some(SITE))).transpose()?;
        let mut client = rig.client(self.process, &rig.node, &format!("watched/{}", self.unit))?;
        client.envs(self.variables.iter().copied());
        let Some(host) = self.host.filter(|_| self.outcome == "forwarded") else {
            return Script::in_vain(self.server.parse()?, self.host).run(&mut client).map(drop);
        };
        let proxy = StandIn::answering(&rig.node, self.server, Some(200))?;
        Script::new(proxy.address, distrusting(host)).run(&mut client).map(drop)
    }
}

/// The stand-in's tunnel echoes, so the client's own greeting comes back in place of a certificate.
fn distrusting(host: &str) -> [Step; 5] {
    [
        send(format!("CONNECT {host}:443 HTTP/1.1\r\n\r\n")),
        Step::Until("\r\n\r\n".into()),
        send(format!("\x16\x03\x01\x02\x00{}", "x".repeat(512))),
        Step::Take(517),
        send("\x15\x03\x03\x00\x02\x02\x30"),
    ]
}
