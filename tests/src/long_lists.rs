//! Senders whose lists are nearly as long as the agent reads.

use std::net::SocketAddr;

use anyhow::Result;

use crate::Rig;
use crate::script::{Script, Step, send};

/// A list of a little over 30 KiB, whose first entry tells it from the other variants.
pub fn long_list(variant: u32) -> String {
    let entries = (0..500).map(|n| format!("host-{n:03}.{}.corp.example", "x".repeat(39)));
    [format!("v{variant}")].into_iter().chain(entries).collect::<Vec<_>>().join(",")
}

/// Has a stand-in for curl, in the unit with this number, ask for ten short names that its list lacks.
pub fn misroute_with_long_list(
    rig: &Rig,
    proxy: SocketAddr,
    unit: u32,
    variant: u32,
) -> Result<()> {
    let mut client = rig.client("curl", &rig.node, &format!("watched/app-{unit}.service"))?;
    let list = long_list(variant);
    client
        .env("https_proxy", format!("http://{proxy}"))
        .env("no_proxy", &list)
        .env("NO_PROXY", &list);
    let request =
        format!("CONNECT db-{variant}-{{n}}:443 HTTP/1.1\r\nUser-Agent: curl/7.88.1\r\n\r\n");
    Script::new(proxy, [send(request), Step::Reply]).times(10).run(&mut client).map(drop)
}
