//! Bodies that are longer than TCP's sequence numbers can span.

use anyhow::Result;
use rig::Rig;
use rig::script::{Script, Step, send};
use rig::stand_in::StandIn;

use crate::{LOCAL_PROXY, LOST, UNREADABLE, USUAL, outcome};

on_every_backend!(requests_after_gibibytes_of_body_are_read);

fn requests_after_gibibytes_of_body_are_read(rig: &Rig) -> Result<()> {
    let agent = rig.agent(USUAL)?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    let upload_then_misroute = |length: usize| {
        let answer = || Step::Until("done".into());
        let upload =
            format!("PUT http://vendor.example/ HTTP/1.1\r\nContent-Length: {length}\r\n\r\n");
        let misroute = "GET http://10.45.0.2/ HTTP/1.1\r\n\r\n";
        [send(upload), Step::Fill(length), answer(), send(misroute), answer()]
    };
    rig.play(&Script::new(proxy.address, [5 << 29, 9 << 29].map(upload_then_misroute).concat()))?;
    agent
        .counts(&[(&outcome("denied"), 2), ("requests_total", 4), (UNREADABLE, 0), (LOST, 0)])
        .map(drop)
}
