//! Takes what the audit of the specs has found into an overview.

use proxywatch_dialects::{Cause, Fault};

use super::OverviewBuilder;
use super::edit::EditTarget;
use super::item::{Problem, Severity, State};
use crate::audit::{Audit, Verdict};

fn predicted(is_likely: bool, fault: Fault, cause: Cause, why: &str, fix: &str) -> Problem {
    let severity = if is_likely { Severity::Error } else { Severity::Warning };
    Problem {
        fix: Some(fix.to_owned()),
        ..Problem::new(State::Predicted, severity, fault, cause, why)
    }
}

/// A list may have a flaw though it misroutes none of the samples.
fn misroute(verdict: &Verdict) -> Option<Problem> {
    let flaw = verdict.flaws.first().map(|flaw| (flaw.cause, &flaw.summary));
    let (cause, why) = verdict.why.as_ref().map(|(cause, why)| (*cause, why)).or(flaw)?;
    let is_likely = verdict.is_likely();
    let misroutes = verdict.misroutes.iter().filter(|misroute| misroute.likely == is_likely);
    Some(Problem {
        targets: misroutes.map(|misroute| misroute.host.clone()).collect(),
        ..predicted(is_likely, Fault::Misroute, cause, why, &verdict.amendment.fix)
    })
}

impl OverviewBuilder<'_> {
    pub(super) fn add_predictions(&mut self, audit: &Audit) {
        let misroutes = audit.findings.iter().filter_map(|group| {
            Some((
                &group.source,
                &group.origin,
                misroute(&group.wrong)?,
                &group.wrong.amendment.changes,
            ))
        });
        let bypasses = audit.bypasses.iter().map(|group| {
            let bypass = &group.wrong;
            // A spec does not show whether its program ever calls an external host.
            let problem =
                predicted(false, Fault::Bypass, bypass.cause, &bypass.summary, &bypass.fix);
            (&group.source, &group.origin, problem, &bypass.changes)
        });
        for (source, origin, problem, changes) in misroutes.chain(bypasses) {
            if let Some(item) = self.item(EditTarget::of(source, origin.as_ref()), State::Predicted)
            {
                item.add(source, problem, changes);
            }
        }
    }
}
