//! Reads running processes from `/proc`.

use std::fs::{self, File};
use std::io::{self, Read};

use proxywatch_dialects::{Environment, Extent, ListBound};

const MAX_BYTES: u64 = 8 << 20;

/// One of a process's files.
pub fn read(pid: u32, name: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(format!("/proc/{pid}/{name}"))?.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The proxy settings that a process was started with.
pub fn environment(pid: u32) -> io::Result<Environment> {
    let (variables, arguments) = (read(pid, "environ")?, read(pid, "cmdline")?);
    // Programs that set their title write it over their variables.
    let overwritten =
        variables.starts_with(b"\0") || variables.starts_with(b" ") || variables.ends_with(b"\0\0");
    let options = arguments.split(|&b| b == 0).filter(|argument| argument.starts_with(b"-D"));
    let extent = if overwritten { Extent::Damaged } else { Extent::Whole };
    Ok(Environment::read(ListBound::Linux, variables.split(|&b| b == 0).chain(options), extent))
}

/// Every process that can be seen.
pub fn all() -> io::Result<Vec<u32>> {
    let mut pids: Vec<_> = fs::read_dir("/proc")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    pids.sort_unstable();
    Ok(pids)
}
