//! A node behind a firewall, with real `CoreDNS`, real Squid, and web sites that only Squid reaches.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::Result;

use crate::process::{Running, output};
use crate::proxies::{Mode, Product};
use crate::stand_in::StandIn;
use crate::topology::{PROXY, Topology};
use crate::{Rig, UNWATCHED};

/// Squid, which forwards everything.
pub const PROXY_URL: &str = "http://proxy.corp.example:3128";

/// The names that clients can resolve on any node.
const INTERNAL_NAMES: &str = "
proxy.corp.example.          A    198.51.100.1
dual.corp.example.           A    198.51.100.1
dual.corp.example.           AAAA 2001:db8::1
wiki.corp.example.           A    10.9.0.7
db.prod.svc.cluster.local.   A    10.45.0.7
empty.example.com.           TXT  none
";

/// The sites. Their names say what the firewall does with a direct connection.
const SITES: &str = "
dropped.example.com.    A     203.0.113.7
reset.example.com.      A     203.0.113.8
prohibited.example.com. A     203.0.113.9
open.example.com.       A     203.0.113.10
open.example.net.       A     203.0.113.12
open.example.org.       A     203.0.113.13
rejected.example.com.   A     203.0.113.11
cdn.example.com.        CNAME reset.example.com.
twin.example.net.       A     203.0.113.7
six.example.org.        AAAA  2001:db8::1
dual.example.com.       A     203.0.113.10
dual.example.com.       AAAA  2001:db8:1::8
";

/// Nothing listens on this port of any site.
pub const CLOSED_PORT: u16 = 8080;

const NETWORK: &str = r#"
ip route add local 203.0.113.0/24 dev lo; ip addr add 10.9.0.7 dev lo
ip addr add 2001:db8:1::8 dev lo nodad
echo 0 >/proc/sys/net/ipv4/icmp_ratelimit
nft -f - <<EOF
table inet firewall {
  chain input {
    type filter hook input priority 0
    iifname "eth0" ip daddr 203.0.113.7 drop
    iifname "eth0" ip daddr 203.0.113.8 reject with tcp reset
    iifname "eth0" ip daddr 203.0.113.9 reject with icmp admin-prohibited
    iifname "eth0" ip daddr 203.0.113.11 reject with icmp port-unreachable
    iifname "eth0" ip6 daddr 2001:db8:1::8 reject with tcp reset
    iifname "eth0" tcp dport 3130 drop
  }
}
EOF"#;

/// Whether the DNS server that clients use knows the sites.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExternalNames {
    /// It does.
    Resolve,
    /// Only the proxy's own does.
    DoNotResolve,
}

/// The network, and its servers.
pub struct Firewalled<'a> {
    /// The namespaces beside the node's.
    pub topology: Topology,
    /// The sites' certificate, which clients must trust.
    pub certificate: PathBuf,
    /// Its key.
    pub key: PathBuf,
    resolver_settings: PathBuf,
    rig: &'a Rig,
    servers: Vec<Running>,
    _plain_site: StandIn,
}

impl<'a> Firewalled<'a> {
    /// Starts everything.
    pub fn new(rig: &'a Rig, external_names: ExternalNames) -> Result<Self> {
        let topology = Topology::new(rig)?;
        topology.corp.sh(NETWORK)?;
        rig.node.sh(&format!(
            "ip route add 203.0.113.0/24 via {PROXY}; ip route add 10.9.0.0/24 via {PROXY}
             ip -6 route add 2001:db8:1::/64 via 2001:db8::1"
        ))?;
        let (certificate, key) = (rig.path("certificate.pem"), rig.path("key.pem"));
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
            -subj /CN=sites -addext subjectAltName=DNS:*.example.com,DNS:proxy.corp.example";
        let mut openssl = Command::new("openssl");
        output(
            openssl.args(request.split(' ')).arg("-keyout").arg(&key).arg("-out").arg(&certificate),
        )?;
        // As in a pod, a name goes along the whole search path before it is tried as it stands.
        let resolver_settings = format!(
            "nameserver {PROXY}\noptions ndots:5\n\
             search shop.svc.cluster.local svc.cluster.local cluster.local corp.example\n"
        );
        let mut this = Self {
            resolver_settings: rig.file("resolv.conf", resolver_settings)?,
            _plain_site: StandIn::answering(&topology.corp, "0.0.0.0:80", Some(200))?,
            servers: Vec::new(),
            topology,
            certificate,
            key,
            rig,
        };
        let sites = if external_names == ExternalNames::Resolve { SITES } else { "" };
        for (address, records) in
            [(PROXY, &*[INTERNAL_NAMES, sites].concat()), ("127.0.0.1", SITES)]
        {
            this.servers.push(rig.dns_server(&this.topology.corp, address, records)?);
        }
        this.start_tls_server("203.0.113.7", 443)?;
        this.start_tls_server("203.0.113.8", 443)?;
        this.start_proxy(Mode::Allow, 3128)?;
        Ok(this)
    }

    /// Starts a Squid on this `port` of the proxy's address.
    pub fn start_proxy(&mut self, mode: Mode, port: u16) -> Result<()> {
        let address = format!("{PROXY}:{port}").parse()?;
        self.servers.push(self.rig.proxy(Product::Squid, mode, &self.topology.corp, address)?);
        Ok(())
    }

    /// Starts a server that answers every `GET` over TLS.
    pub fn start_tls_server(&mut self, address: &str, port: u16) -> Result<()> {
        let listener = format!("{address}:{port}");
        let mut server = self.rig.command("openssl", &self.topology.corp, UNWATCHED)?;
        server.args(["s_server", "-www", "-quiet", "-accept", &listener]);
        server.arg("-cert").arg(&self.certificate).arg("-key").arg(&self.key);
        self.servers.push(self.rig.start_server(&mut server, &self.topology.corp, &listener)?);
        Ok(())
    }

    /// The same, for many clients at once and with pages that are empty. On port 8443 it wants a
    /// client's certificate.
    pub fn start_site(&mut self, address: &str, port: u16) -> Result<()> {
        let (listener, corp) = (format!("{address}:{port}"), &self.topology.corp);
        let mut server = self.rig.command("/usr/bin/python3", corp, UNWATCHED)?;
        server.args(["-c", include_str!("site.py"), address, &port.to_string()]);
        server.arg(&self.certificate).arg(&self.key);
        self.servers.push(self.rig.start_server(&mut server, corp, &listener)?);
        Ok(())
    }

    /// A command that runs `words` on the node, in `cgroup` below the watched one.
    pub fn client(&self, cgroup: &str, words: &[impl AsRef<OsStr>]) -> Result<Command> {
        let mut command =
            self.rig.command("unshare", &self.rig.node, &format!("watched/{cgroup}"))?;
        command.args(["--mount", "sh", "-ec", "mount --bind \"$0\" /etc/resolv.conf; exec \"$@\""]);
        command.arg(&self.resolver_settings).args(words).stdin(Stdio::null());
        for variable in ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"] {
            command.env(variable, &self.certificate);
        }
        Ok(command)
    }
}
