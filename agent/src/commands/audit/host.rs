//! Surveys the processes on this host.

use std::io::{self, ErrorKind};

use anyhow::{Context, Result};
use proxywatch_core::attribute::{Owner, of_process};
use proxywatch_core::audit::{AuditSubject, Survey};
use proxywatch_core::cluster::Pods;
use proxywatch_dialects::{OriginKind, Place, SettingOrigin, printable};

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
                survey
                    .subjects
                    .extend(Some(subject).filter(|subject| subject.environment.names_proxy()));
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

fn subject(pid: u32) -> io::Result<Option<AuditSubject>> {
    let name = printable(processes::read(pid, "comm")?.trim_ascii_end());
    // A kernel thread has no arguments, and the agent uses no proxy whatever its variables say.
    if processes::read(pid, "cmdline")?.is_empty() || name == env!("CARGO_PKG_NAME") {
        return Ok(None);
    }
    let cgroups = String::from_utf8_lossy(&processes::read(pid, "cgroup")?).into_owned();
    // Without cgroup2, the first hierarchy that knows a pod or a unit tells.
    let mut owners =
        cgroups.lines().rev().filter_map(|line| line.splitn(3, ':').nth(2)).map(Owner::of);
    let owner = owners.find(|owner| *owner != Owner::default()).unwrap_or_default();
    let mut source = of_process(owner, Some(name), None, &Pods::default());
    source.pid = Some(pid);
    let origin = match source.place() {
        Place::Unit(unit) => Some(SettingOrigin { kind: OriginKind::Unit, name: Some(unit) }),
        _ => None,
    };
    Ok(Some(AuditSubject { source, environment: processes::environment(pid)?, origin }))
}
