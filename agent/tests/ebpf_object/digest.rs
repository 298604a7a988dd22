//! A digest of the kernel programs' sources and of the object built from them.

use std::path::Path;
use std::{fs, io};

use sha2::{Digest, Sha256};

/// Where the digest is kept, from the workspace's root.
pub const RECORDED: &str = "agent-ebpf/built.sha256";

pub fn compute(root: &Path) -> io::Result<String> {
    let sources = fs::read_dir(root.join("agent-ebpf/src"))?.map(|entry| Ok(entry?.path()));
    let mut files = sources.collect::<io::Result<Vec<_>>>()?;
    files.sort();
    files.extend(
        [
            "agent-ebpf/Cargo.toml",
            "agent-ebpf/Cargo.lock",
            "agent/crates/core/src/traffic/decode/handshake.rs",
            "agent/src/capture/start.rs",
            "agent/src/capture/ebpf/abi.rs",
            "agent/src/capture/ebpf/programs.bpf.o",
        ]
        .map(|file| root.join(file)),
    );
    let mut digest = Sha256::new();
    for file in files {
        digest.update(Sha256::digest(fs::read(file)?));
    }
    Ok(format!("{:x}\n", digest.finalize()))
}
