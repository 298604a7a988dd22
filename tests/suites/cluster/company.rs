//! A company's network around the lab: real Squid, and real `CoreDNS` that knows no external name
//! but that of the one site which the firewall allows.

use anyhow::{Context, Result};
use rig::Rig;
use rig::netns::Netns;
use rig::process::Running;
use rig::proxies::{Mode, Product};
use rig::stand_in::StandIn;
use serde_json::{Value, json};

use crate::lab::{Lab, NODE_ADDRESS};

pub const SQUID: &str = "198.51.100.1:3129";
pub const SQUID_WITH_PASSWORD: &str = "198.51.100.1:3130";
/// Only Squid has its name.
pub const REGISTRY: &str = "203.0.113.11:443";

const INSIDE: &str = "
allowed.example.com.    A 203.0.113.10
wiki.acme.example.      A 203.0.113.7
";
const OUTSIDE: &str = "
www.example.com.        A 203.0.113.10
acme.example.           A 203.0.113.10
down.example.net.       A 203.0.113.7
registry.example.org.   A 203.0.113.11
";

pub struct Company {
    pub network: Netns,
    squid: Option<Running>,
    _servers: Vec<Running>,
    _site: StandIn,
    rig: Rig,
}

impl Company {
    pub fn around(lab: &Lab) -> Result<Self> {
        let (rig, status) = (Rig::new("ebpf")?, lab.run(&["status"])?);
        let pid =
            status.lines().find_map(|line| line.strip_prefix("proxy ")).context("no proxy")?;
        let network = Netns::of(pid.parse()?)?;
        network
            .sh("ip address replace 203.0.113.10 dev lo; ip address replace 203.0.113.11 dev lo")?;
        let servers = vec![
            rig.dns_server(&lab.node, "127.0.0.1", INSIDE)?,
            rig.dns_server(&lab.node, NODE_ADDRESS, INSIDE)?,
            rig.dns_server(&network, "127.0.0.1", OUTSIDE)?,
            rig.proxy(Product::Squid, Mode::Password, &network, SQUID_WITH_PASSWORD.parse()?)?,
        ];
        let site = StandIn::answering(&network, "203.0.113.10:80", Some(200))?;
        let mut this = Self { network, squid: None, _servers: servers, _site: site, rig };
        this.start_squid()?;
        Ok(this)
    }

    pub fn stop_squid(&mut self) {
        self.squid = None;
    }

    pub fn start_squid(&mut self) -> Result<()> {
        self.squid =
            Some(self.rig.proxy(Product::Squid, Mode::Allow, &self.network, SQUID.parse()?)?);
        Ok(())
    }

    /// Has the pod with this `spec` use the company's DNS, with the search path of any pod.
    pub fn serve_names_to(spec: &mut Value) {
        spec["dnsPolicy"] = "None".into();
        spec["dnsConfig"] = json!({
            "nameservers": [NODE_ADDRESS],
            "searches": ["soak.svc.cluster.local", "svc.cluster.local", "cluster.local"],
            "options": [{"name": "ndots", "value": "5"}],
        });
    }
}
