//! Has a fault of any kind diagnosed, and makes its finding.

use std::net::IpAddr;
use std::sync::Arc;

use jiff::Timestamp;
use proxywatch_dialects::{
    BypassEvidence, Evidence, FailureEvidence, Fault, Host, Program, Protocol, RejectionEvidence,
    RejectionSign, Sender, Target, diagnose_proxy_failure, diagnose_rejection,
};

use super::diagnoses::Diagnoses;
use super::misroutes::{InternalRequest, SeenMisroute};
use super::placement::{PlacedBy, Placement};
use super::settings::SenderSettings;
use super::sidecars::remedy_for_sidecar;
use super::waiting::SentRequest;
use crate::budget::Clock;
use crate::cluster::Snapshot;
use crate::diagnostic::{Grounds, origin_of, severity};
use crate::keepers::Platform;
use crate::predict::{list_for_newcomer, runs_the_node};
use crate::traffic::attribute::Source;
use crate::traffic::classify::{Classifier, Kind, KnownBy, Witnesses};
use crate::traffic::decode::Outcome;
use crate::traffic::faults::{FaultFacts, SeenFault, Symptom};
use crate::traffic::finding::{Finding, FoundTarget};
use crate::traffic::processes::ProcessInfo;

/// Programs that connect wherever their own configuration says, to relay or to probe. Proxy variables
/// reach them with the rest of a pod's, and show nothing of what they were meant to do.
const GO_BETWEENS: [&str; 7] = [
    "envoy",
    "linkerd2-proxy",
    "ztunnel",
    "nginx",
    "haproxy",
    "blackbox_exporter",
    "prometheus-blackbox-exporter",
];

pub(super) struct Explained {
    pub finding: Finding,
    /// False if diagnoses had used up their share of time.
    pub had_time: bool,
}

pub(super) struct Explainer {
    diagnoses: Diagnoses,
    witnesses: Witnesses,
    /// The list for a process that has none, once it has been needed.
    cluster_list: Option<String>,
    platform: Option<Platform>,
}

impl Explainer {
    pub fn new(cluster: &Classifier, clock: Clock) -> Self {
        let (diagnoses, witnesses) = (Diagnoses::new(clock), Witnesses::new(cluster));
        Self {
            diagnoses,
            witnesses,
            cluster_list: None,
            platform: cluster.snapshot().platform(None),
        }
    }

    pub fn update(&mut self, snapshot: &Snapshot) {
        self.witnesses.update(snapshot);
        (self.cluster_list, self.platform) = (None, snapshot.platform(None));
    }

    pub fn misroute(
        &mut self,
        seen: SeenMisroute,
        time: Timestamp,
        cluster: &Classifier,
    ) -> Explained {
        let SeenMisroute { internal, source, identity } = seen;
        let InternalRequest {
            asked,
            placement: Placement { kind, by },
            answer,
            certificate_rejected,
        } = internal;
        let SentRequest { request, origin, process, .. } = asked;
        let settings = SenderSettings::of(process.as_deref(), &source, cluster.snapshot());
        let unknown_program = Program::default();
        let evidence = Evidence {
            sender: Sender {
                environment: settings.map(|it| &**it.environment),
                program: process.as_ref().map_or(&unknown_program, |known| &known.program),
                process: source.process.as_deref(),
            },
            protocol: request.protocol,
            target: &request.target,
            user_agent: request.user_agent.as_deref(),
            shape: request.shape,
            aliases: &identity.aliases,
            around: cluster.surroundings(&request.target.host, kind),
        };
        let relayed_within = (by == PlacedBy::Relay).then(|| cluster.pod_ranges());
        let diagnosis = self.diagnoses.get(&evidence, settings, relayed_within, origin.tenant());
        let had_time = diagnosis.is_some();
        let diagnosis = diagnosis.unwrap_or_else(|| self.diagnoses.skipped());
        let target = request.target;
        let known_by = match by {
            PlacedBy::Layout => self.witnesses.of(&target, kind),
            PlacedBy::Sender(known_by) => known_by,
            PlacedBy::Relay => KnownBy::WellKnown,
            PlacedBy::Entrance => KnownBy::Cluster,
        };
        let has_host = by != PlacedBy::Relay || !target.spelling.is_empty();
        let grounds = Grounds::SeenMisroute {
            was_forwarded: answer.outcome == Outcome::Forwarded,
            by_own_list_only: known_by == KnownBy::SenderList,
            is_proxy_local: origin.server.ip().is_loopback(),
        };
        let finding = Finding {
            fault: Fault::Misroute,
            severity: severity(&diagnosis, grounds),
            time,
            count: 1,
            protocol: Some(request.protocol),
            proxy: Some(origin.server),
            outcome: answer.outcome,
            status: answer.status,
            late_outcome: None,
            late_status: None,
            certificate_rejected,
            target: Some(FoundTarget {
                kind,
                host: has_host.then_some(target.spelling),
                address: None,
                port: target.port,
                object: identity.object,
                known_by: Some(known_by),
            }),
            origin: origin_of(
                &diagnosis,
                &source,
                settings.map(|it| &**it.environment),
                self.platform,
            ),
            settings: settings.map(|it| Arc::clone(it.environment)),
            source: Source { settings_hash: settings.map(|it| it.hash), spec: None, ..source },
            diagnosis,
            folded: false,
        };
        Explained { finding, had_time }
    }

    /// Explains a bypass or a proxy failure.
    pub fn fault(
        &mut self,
        seen: SeenFault,
        process: Option<&ProcessInfo>,
        source: Source,
        time: Timestamp,
        cluster: &Classifier,
    ) -> Explained {
        let (fault, proxy, address) = seen.route();
        let SeenFault { trouble, target, facts } = seen;
        // A spec does not show what the image sets, so it cannot prove that a setting is absent.
        let settings = SenderSettings::of(process, &source, cluster.snapshot())
            .filter(|it| fault != Fault::Bypass || it.stand_in.is_none());
        let unknown_program = Program::default();
        let sender = Sender {
            environment: settings.map(|it| &**it.environment),
            process: source.process.as_deref(),
            program: process.map_or(&unknown_program, |it| &it.program),
        };
        let diagnosis = match &facts {
            FaultFacts::Bypass { node_proxy, proxy_reaches_host, uses_proxy } => {
                let make_list = || list_for_newcomer(cluster.configured(), cluster.snapshot());
                let evidence = BypassEvidence {
                    sender,
                    host: target.as_ref().map_or("", |it| &it.spelling),
                    port: target.as_ref().and_then(|it| it.port),
                    node_proxy: node_proxy.as_ref(),
                    cluster_list: self.cluster_list.get_or_insert_with(make_list),
                    proxy_reaches_host: *proxy_reaches_host,
                    uses_proxy: *uses_proxy,
                };
                self.diagnoses.of_bypass(&evidence, settings, trouble.origin.tenant())
            }
            FaultFacts::ProxyFailure { failure, proxy, working_proxy } => {
                let (failure, working_proxy) = (*failure, working_proxy.as_ref());
                let pod =
                    source.pod_uid.as_ref().and_then(|uid| cluster.snapshot().pods.sender(uid));
                let sidecar_remedy = pod.and_then(remedy_for_sidecar);
                let evidence =
                    FailureEvidence { sender, failure, proxy, working_proxy, sidecar_remedy };
                // This one is cheap, and alerts go by its cause, so it is never skipped.
                let mut diagnosis = diagnose_proxy_failure(&evidence);
                if let Some(stand_in) = settings.and_then(|settings| settings.stand_in) {
                    diagnosis = diagnosis.resting_on(stand_in);
                }
                Some(Arc::new(diagnosis))
            }
            FaultFacts::CertificateRejected { sign, is_widespread } => {
                trouble.symptom.request().map(|request| {
                    Arc::new(diagnose_rejection(&RejectionEvidence {
                        sender,
                        protocol: request.protocol,
                        user_agent: request.user_agent.as_deref(),
                        shape: request.shape,
                        sign: *sign,
                        is_widespread: *is_widespread,
                        pulls_images: runs_the_node(&source),
                    }))
                })
            }
            FaultFacts::InvalidUrl(flaw) => Some(Arc::new(flaw.clone())),
        };
        let had_time = diagnosis.is_some();
        let diagnosis = diagnosis.unwrap_or_else(|| self.diagnoses.skipped());
        let grounds = match fault {
            Fault::Bypass => Grounds::SeenBypass {
                has_proxy: settings.is_some_and(|it| it.environment.names_proxy())
                    && !trouble.origin.is_among(&GO_BETWEENS),
                runs_the_node: runs_the_node(&source),
                is_lookup: matches!(trouble.symptom, Symptom::NoAddress(_)),
            },
            _ => Grounds::SeenProxyFailure {
                by_silence_alone: matches!(
                    facts,
                    FaultFacts::CertificateRejected { sign: RejectionSign::Silence, .. }
                ),
            },
        };
        let (outcome, status, protocol) = ending_of(&trouble.symptom);
        let target = target.map(|target| external(target, address));
        let finding = Finding {
            fault,
            severity: severity(&diagnosis, grounds),
            time,
            count: trouble.count,
            protocol,
            proxy,
            outcome,
            status,
            late_outcome: None,
            late_status: None,
            certificate_rejected: false,
            target,
            origin: origin_of(
                &diagnosis,
                &source,
                settings.map(|it| &**it.environment),
                self.platform,
            ),
            settings: settings.map(|it| Arc::clone(it.environment)),
            source: Source { settings_hash: settings.map(|it| it.hash), spec: None, ..source },
            diagnosis,
            folded: false,
        };
        Explained { finding, had_time }
    }
}

fn ending_of(symptom: &Symptom) -> (Outcome, Option<u16>, Option<Protocol>) {
    match *symptom {
        Symptom::NoConnection(outcome) => (outcome, None, None),
        Symptom::NoAddress(_) => (Outcome::NoSuchName, None, None),
        Symptom::PlainAnswerToTls => (Outcome::Failed, None, None),
        Symptom::InvalidUrl => (Outcome::NotTried, None, None),
        Symptom::TurnedAway { ref request, answer, .. }
        | Symptom::CertificateRejected { ref request, answer, .. } => {
            (answer.outcome, answer.status, Some(request.protocol))
        }
    }
}

fn external(target: Target, address: Option<IpAddr>) -> FoundTarget {
    FoundTarget {
        kind: Kind::External,
        host: (address.map(Host::Address) != Some(target.host)).then_some(target.spelling),
        address,
        port: target.port,
        object: None,
        known_by: None,
    }
}
