//! Turns a trouble that has been judged a fault into a finding.

use std::sync::Arc;

use proxywatch_dialects::{
    BypassEvidence, Diagnosis, FailureEvidence, Fault, Host, NamedProxy, Program, Sender, Target,
    diagnose_proxy_failure,
};

use super::troubles::{Symptom, Trouble};
use crate::analysis::assessor::{RequestAssessor, tenant};
use crate::analysis::processes::ProcessInfo;
use crate::analysis::settings::SenderSettings;
use crate::analysis::{Recorder, Table};
use crate::attribute::Source;
use crate::audit::list_for_newcomer;
use crate::classify::{Candidate, Kind};
use crate::decode::{Answer, Outcome};
use crate::finding::{Finding, FoundTarget};

/// A trouble that is a fault, and who had it.
struct Accused<'a> {
    trouble: &'a Trouble,
    process: Option<&'a ProcessInfo>,
    source: Source,
}

impl<R: Recorder> RequestAssessor<R> {
    pub(super) fn judge(
        &mut self,
        trouble: &Trouble,
        process: Option<&ProcessInfo>,
        source: Source,
    ) {
        let settings = SenderSettings::of(process, &source, self.classifier.snapshot());
        let proxy = self.troubled_proxy(trouble, settings.map(|it| it.environment));
        let accused = Accused { trouble, process, source };
        let bypassed = match (proxy, &trouble.symptom) {
            (Some(proxy), _) => return self.report_proxy_failure(accused, &proxy),
            (_, Symptom::NoConnection(_)) => self.bypassed_by_connection(trouble, process),
            (_, Symptom::NoAddress(name)) => self.bypassed_by_lookup(name, trouble, process),
            _ => None,
        };
        if let Some(target) = bypassed {
            self.report_bypass(accused, &target);
        }
    }

    fn report_proxy_failure(&mut self, accused: Accused<'_>, proxy: &NamedProxy) {
        let Accused { trouble, process, ref source } = accused;
        let Some(failure) = self.failure(trouble, source) else { return };
        let (working, place, unknown) =
            (self.other_proxy(proxy, trouble, source), source.place(), Program::default());
        let settings = SenderSettings::of(process, source, self.classifier.snapshot());
        let sender = Sender {
            environment: settings.map(|it| it.environment),
            process: source.process.as_deref(),
            program: process.map_or(&unknown, |it| &it.program),
            place: &place,
        };
        let evidence = FailureEvidence { sender, failure, proxy, working_proxy: working.as_ref() };
        // This one is cheap, and alerts go by its cause, so it is never skipped.
        let mut diagnosis = diagnose_proxy_failure(&evidence);
        if let Some(source) = settings.and_then(|settings| settings.stand_in) {
            diagnosis = diagnosis.resting_on(source);
        }
        let target = match &trouble.symptom {
            Symptom::TurnedAway { request, .. } => Some(&request.target),
            _ => None,
        };
        self.record_fault(Fault::ProxyFailure, accused, target, Arc::new(diagnosis));
    }

    fn report_bypass(&mut self, accused: Accused<'_>, target: &Target) {
        let Accused { trouble, process, ref source } = accused;
        let cluster = &self.classifier;
        let make_list = || list_for_newcomer(cluster.configured(), cluster.snapshot()).into();
        let list = Arc::clone(self.faults.cluster_list.get_or_insert_with(make_list));
        let (proxy, place, unknown) =
            (self.proxy_for(source, trouble.last), source.place(), Program::default());
        // A spec does not show what the image sets, so it cannot prove that a setting is absent.
        let settings = SenderSettings::of(process, source, cluster.snapshot())
            .filter(|it| it.stand_in.is_none());
        let evidence = BypassEvidence {
            sender: Sender {
                environment: settings.map(|it| it.environment),
                process: source.process.as_deref(),
                program: process.map_or(&unknown, |it| &it.program),
                place: &place,
            },
            host: &target.spelling,
            port: target.port,
            node_proxy: proxy.as_ref(),
            cluster_list: &list,
        };
        let diagnosis = self.diagnoses.of_bypass(&evidence, settings).unwrap_or_else(|| {
            self.recorder.count_folded(Table::Diagnoses);
            self.diagnoses.skipped()
        });
        self.record_fault(Fault::Bypass, accused, Some(target), diagnosis);
    }

    fn record_fault(
        &mut self,
        fault: Fault,
        accused: Accused<'_>,
        target: Option<&Target>,
        diagnosis: Arc<Diagnosis>,
    ) {
        let Accused { trouble, source, .. } = accused;
        let ended = |outcome| Answer { outcome, status: None };
        let (answer, protocol) = match &trouble.symptom {
            Symptom::NoConnection(outcome) => (ended(*outcome), None),
            Symptom::NoAddress(_) => (ended(Outcome::NoSuchName), None),
            Symptom::PlainAnswerToTls => (ended(Outcome::Failed), None),
            Symptom::TurnedAway { request, answer, .. } => (*answer, Some(request.protocol)),
        };
        let server = Some(trouble.origin.proxy).filter(|_| answer.outcome != Outcome::NoSuchName);
        let (proxy, address) = match fault {
            Fault::Bypass => (None, server.map(|server| server.ip())),
            _ => (server, None),
        };
        let no_target = Target::new(b"", None);
        let asking = source.asking(target.unwrap_or(&no_target), Kind::External, proxy);
        if self.allows(&Candidate { fault, address, ..asking }, trouble.last, trouble.count) {
            return;
        }
        let target = target.map(|target| FoundTarget {
            kind: Kind::External,
            host: Some(target.spelling.clone())
                .filter(|_| address.is_none_or(|address| target.host != Host::Address(address))),
            address,
            port: target.port,
            object: None,
            known_by: None,
        });
        let finding = Finding {
            fault,
            time: self.timestamp(trouble.last),
            count: trouble.count,
            protocol,
            proxy,
            outcome: answer.outcome,
            status: answer.status,
            target,
            source: Source { spec: None, ..source },
            diagnosis,
            folded: false,
        };
        self.recorder.faulted(finding, tenant(&trouble.origin));
    }
}
