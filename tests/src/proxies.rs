//! Real proxies, run from where `cargo xtask` unpacked them.

use std::fs::{self, File, Permissions};
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::netns::Netns;
use crate::process::{Running, output};
use crate::{Rig, UNWATCHED, eventually, provided};

/// The account that a proxy with a password accepts.
pub const USER: &str = "operator";
/// See [`USER`].
pub const PASSWORD: &str = "correcthorse9";

/// Which proxy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    /// Squid.
    Squid,
    /// tinyproxy.
    Tinyproxy,
    /// microsocks, which cannot deny.
    Microsocks,
}

/// What it does with requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Forwards all.
    Allow,
    /// Refuses all.
    Deny,
    /// Forwards those with [`USER`] and [`PASSWORD`].
    Password,
    /// Asks for credentials by NTLM or Negotiate. Only Squid can.
    WindowsOnly,
    /// Has lost its own way out. Only Squid can.
    NoWayOut,
    /// Inspects TLS, with certificates from [`Rig::company_ca`]. Only Squid can.
    Inspect,
}

impl Rig {
    /// Starts a proxy in `netns` and waits until it listens.
    pub fn proxy(
        &self,
        product: Product,
        mode: Mode,
        netns: &Netns,
        address: SocketAddr,
    ) -> Result<Running> {
        let log = self.path("proxy.log");
        let mut command = match product {
            Product::Squid => self.squid(mode, netns, address)?,
            Product::Tinyproxy => self.tinyproxy(mode, netns, address)?,
            Product::Microsocks => {
                let mut command = self.command("microsocks", netns, UNWATCHED)?;
                command.args(["-i", &address.ip().to_string(), "-p", &address.port().to_string()]);
                command
                    .args(["-u", USER, "-P", PASSWORD].iter().filter(|_| mode == Mode::Password));
                command
            }
        };
        let file = File::create(&log)?;
        let proxy = Running::start(command.stdout(file.try_clone()?).stderr(file))?;
        // Connecting would show up in what a netfilter agent sees.
        eventually(|| {
            ensure!(
                netns.sh("ss -Hltn")?.contains(&format!("{address} ")),
                "{product:?} is not listening"
            );
            Ok(proxy.0.id())
        })
        .with_context(|| fs::read_to_string(&log).unwrap_or_default())?;
        Ok(proxy)
    }

    /// The certificate and the key of the CA with which this rig's proxies inspect TLS.
    pub fn company_ca(&self) -> Result<(PathBuf, PathBuf)> {
        let [certificate, key] = ["ca.pem", "ca.key"].map(|name| self.scratch.path().join(name));
        if !certificate.exists() {
            let request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=company";
            let mut openssl = Command::new("openssl");
            output(
                openssl
                    .args(request.split(' '))
                    .arg("-keyout")
                    .arg(&key)
                    .arg("-out")
                    .arg(&certificate),
            )?;
        }
        Ok((certificate, key))
    }

    fn tinyproxy(&self, mode: Mode, netns: &Netns, address: SocketAddr) -> Result<Command> {
        let rule = match mode {
            Mode::Allow => String::new(),
            Mode::Deny => {
                format!("Filter \"{}\"\nFilterDefaultDeny Yes", self.file("filter", "")?.display())
            }
            Mode::Password => format!("BasicAuth {USER} {PASSWORD}"),
            other => bail!("tinyproxy has no mode {other:?}"),
        };
        let config =
            format!("Listen {}\nPort {}\nTimeout 60\n{rule}\n", address.ip(), address.port());
        let mut command = self.command("tinyproxy", netns, UNWATCHED)?;
        command.args(["-d", "-c"]).arg(self.file("tinyproxy.conf", config)?);
        Ok(command)
    }

    /// Squid drops root, so it gets a mount namespace in which its files lie where anyone can read them.
    fn squid(&self, mode: Mode, netns: &Netns, address: SocketAddr) -> Result<Command> {
        let home = self.path("squid");
        fs::create_dir(&home)?;
        fs::set_permissions(&home, Permissions::from_mode(0o755))?;
        let rule = match mode {
            Mode::Allow => "http_access allow all",
            Mode::Deny => "http_access deny all",
            Mode::Password => {
                "auth_param basic program /bin/sh /mnt/check\nacl known proxy_auth REQUIRED\nhttp_access allow known"
            }
            Mode::WindowsOnly => {
                "auth_param negotiate program /bin/sh /mnt/check\nauth_param ntlm program /bin/sh /mnt/check\n\
                 acl known proxy_auth REQUIRED\nhttp_access allow known"
            }
            Mode::NoWayOut => "http_access allow all\nnever_direct allow all",
            Mode::Inspect => {
                let (certificate, key) = self.company_ca()?;
                fs::write(home.join("ca.pem"), [fs::read(certificate)?, fs::read(key)?].concat())?;
                "http_access allow all\nssl_bump bump all\nsslproxy_cert_error allow all\n\
                 sslcrtd_program /mnt/root/usr/lib/squid/security_file_certgen\nsslcrtd_children 1"
            }
        };
        let check = format!(
            "while read -r u p; do [ \"$u $p\" = '{USER} {PASSWORD}' ] && echo OK || echo ERR; done"
        );
        fs::write(home.join("check"), check)?;
        let options = if mode == Mode::Inspect { "ssl-bump tls-cert=/mnt/ca.pem" } else { "" };
        let config = format!(
            "http_port {address} {options}\n{rule}\ncache deny all\ncache_effective_user nobody\npid_filename none\n\
             cache_log /dev/null\naccess_log none\npinger_enable off\nvisible_hostname rig\ndns_nameservers 127.0.0.1\n\
             netdb_filename none\nmax_filedescriptors 1024\ncache_mem 1 MB\nmime_table /dev/null\n\
             icon_directory /mnt\nerror_directory /mnt/root/usr/share/squid-langpack/templates\n\
             unlinkd_program /bin/true\nlogfile_daemon /bin/true\n"
        );
        fs::write(home.join("squid.conf"), config)?;
        fs::create_dir(home.join("root"))?;
        let script = "mount -t tmpfs none /dev/shm; mount --bind \"$2\" \"$1/root\"; mount --rbind \"$1\" /mnt
                      exec squid -N -d 1 -f /mnt/squid.conf";
        let mut command = self.command("unshare", netns, UNWATCHED)?;
        command.args(["--mount", "sh", "-ec", script, "sh"]).arg(home).arg(provided("RIG_ROOT")?);
        Ok(command)
    }
}
