//! Surveys the processes on this host.

use std::io::{self, ErrorKind};

use anyhow::{Context, Result};
use proxywatch_core::cluster::Pods;
use proxywatch_core::predict::{Subject, Survey};
use proxywatch_core::traffic::attribute::{CgroupOwner, of_process};
use proxywatch_dialects::printable;

use crate::commands::processes;

pub(super) fn survey(survey: &mut Survey) -> Result<()> {
    let (mut refused, mut overwritten) = (0, 0);
    for pid in processes::all()
        .context("cannot list /proc")?
        .into_iter()
        .filter(|&pid| pid != std::process::id())
    {
        match subject(pid) {
            Ok(Some(subject)) => {
                survey.processes += 1;
                let environment = &subject.environment;
                overwritten +=
                    usize::from(!environment.is_complete() && !environment.has_cut_list());
                survey.add(subject);
            }
            Err(error) if error.kind() == ErrorKind::PermissionDenied => refused += 1,
            // It has ended, or is no user's process.
            Ok(None) | Err(_) => {}
        }
    }
    if refused > 0 {
        survey.not_read.push(format!(
            "the variables of {refused} processes: permission denied (root may read them all)"
        ));
    }
    if overwritten > 0 {
        survey.not_read.push(format!(
            "some variables of {overwritten} processes, which have written their title over them"
        ));
    }
    Ok(())
}

fn subject(pid: u32) -> io::Result<Option<Subject>> {
    let name = printable(processes::read(pid, "comm")?.trim_ascii_end());
    // A kernel thread has no arguments, and the agent uses no proxy whatever its variables say.
    if processes::read(pid, "cmdline")?.is_empty() || name == env!("CARGO_PKG_NAME") {
        return Ok(None);
    }
    let cgroups = String::from_utf8_lossy(&processes::read(pid, "cgroup")?).into_owned();
    // Without cgroup2, the first hierarchy that knows a pod or a unit tells.
    let mut owners =
        cgroups.lines().rev().filter_map(|line| line.splitn(3, ':').nth(2)).map(CgroupOwner::of);
    let owner = owners.find(|owner| *owner != CgroupOwner::default()).unwrap_or_default();
    let mut source = of_process(owner, Some(name), None, &Pods::default());
    source.pid = Some(pid);
    Ok(Some(Subject::of_process(source, processes::environment(pid)?)))
}
