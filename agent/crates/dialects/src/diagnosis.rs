//! Explains a request that was seen at the proxy: what is known of it, and what comes out.

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::additions::Role;
use super::cause::Cause;
use super::change::Change;
use super::environment::{Environment, Extent};
use super::identify::{Basis, Fitting, Model};
use super::inquiry::Inquiry;
use super::model::{Client, Lists};
use super::place::{Place, SettingOrigin};
use super::program::Program;
use crate::request::{Host, Protocol, Shape, Target};

/// What is known about a misrouted request.
#[derive(Clone, Copy, Debug)]
pub struct Evidence<'a> {
    /// The sender's proxy settings, if they were read.
    pub environment: Option<&'a Environment>,
    /// The sender's name in the kernel.
    pub process: Option<&'a str>,
    /// What its files and its arguments show.
    pub program: &'a Program,
    /// How it spoke to the proxy.
    pub protocol: Protocol,
    /// What it asked for.
    pub target: &'a Target,
    /// Its `User-Agent`, which is never repeated.
    pub user_agent: Option<&'a str>,
    /// The layout of its request.
    pub shape: Shape,
    /// Other names and addresses of the same destination.
    pub aliases: &'a [Host],
    /// What the target is to the cluster.
    pub role: Role,
    /// For an address, the range of pods, Services or nodes that it is in.
    pub range: Option<IpNet>,
    /// Such as `cluster.local`.
    pub cluster_domain: &'a str,
    /// Where a fix is made.
    pub place: &'a Place,
}

/// Why a fault happened, and what to change.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Diagnosis {
    /// The kind of fault.
    pub cause: Cause,
    /// The client, if the evidence leaves one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    /// True only if the client has named itself, and nothing else had to be assumed.
    pub certain: bool,
    /// The fault, in one sentence.
    pub summary: String,
    /// What to change, and where.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// The first of `changes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    /// The fix as new values, all of which are to be set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// What sets the variable that is to be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<SettingOrigin>,
}

impl Diagnosis {
    /// One that names no client and has no fix, where `why_not` stands for the explanation.
    pub fn unexplained(cause: Cause, why_not: &str) -> Self {
        Self {
            cause,
            client: None,
            certain: false,
            summary: why_not.to_owned(),
            fix: None,
            change: None,
            changes: Vec::new(),
            origin: None,
        }
    }

    /// Roughly how many bytes this holds.
    pub fn size(&self) -> usize {
        let values = self.changes.iter().map(|change| size_of::<Change>() + change.value.len());
        let texts = self.summary.len() + self.fix.as_ref().map_or(0, String::len);
        size_of::<Self>() + texts + values.sum::<usize>()
    }

    /// The same, with these changes.
    #[must_use]
    pub fn with_changes(self, changes: Vec<Change>) -> Self {
        Self { change: changes.first().cloned(), changes, ..self }
    }

    /// The same, made from settings that were taken from `source` and not from the process.
    #[must_use]
    pub fn resting_on(self, source: &str) -> Self {
        let summary = format!("{}; this rests on {source}, and not on the process", self.summary);
        Self { certain: false, summary, ..self }
    }
}

/// Says why the request in `evidence` went to the proxy.
pub fn diagnose(evidence: &Evidence<'_>) -> Diagnosis {
    diagnose_without(evidence, &[])
}

/// The same, as if the clients of these `names` were not in the model. It shows how a program that
/// nobody has described would fare.
pub fn diagnose_without(evidence: &Evidence<'_>, names: &[&str]) -> Diagnosis {
    let model = Model::without(names);
    let fitting = model.fitting(evidence);
    let bare = |cause, summary: &str, fix: Option<&str>| Diagnosis {
        client: fitting.sole_name(&fitting.clients),
        certain: cause != Cause::Unknown,
        fix: fix.map(str::to_owned),
        ..Diagnosis::unexplained(cause, summary)
    };
    let unread =
        |why: &str| without_settings(&fitting).unwrap_or_else(|| bare(Cause::Unknown, why, None));
    let cut_short = || unread("the process's environment was not read in full");
    let Some(environment) = evidence.environment else {
        return unread("the process's environment was not read");
    };
    if !environment.names_proxy() {
        let summary =
            "no variable or property names a proxy, so a flag, a kubeconfig or the code did";
        let fix = "find where the proxy is set, and remove it or exempt the target there; a \
                   kubeconfig's proxy-url has no exemptions, and applies to all that the program \
                   sends through that client";
        return if environment.is_complete() {
            bare(Cause::ProxySetElsewhere, summary, Some(fix))
        } else {
            cut_short()
        };
    }
    if evidence.target.host == Host::Unix {
        let summary = "the client applies its proxy to a Unix socket, which no list can name";
        let fix = "upgrade the client, or start it without the proxy variables";
        return bare(Cause::ClientIgnoresNoProxy, summary, Some(fix));
    }
    let mut diagnosis = Inquiry::new(evidence, environment, &model, &fitting).conclude();
    if !environment.is_complete() {
        // Only a fault that rests on what was read can stand; the others rest on what is absent.
        let seen = [Cause::ClientIgnoresNoProxy, Cause::MalformedList, Cause::SyntaxUnsupported];
        let strongest_read = |client: &Client| {
            !client.reads_list() || environment.get(client.dialect().list_name()).is_some()
        };
        let rests_on_what_was_read =
            seen.contains(&diagnosis.cause) && fitting.clients.iter().all(strongest_read);
        // A list that was read is whole, and a second one beyond the cut is most likely the same.
        let list_is_at_fault = environment.extent() == Extent::Start
            && environment.lists().next().is_some()
            && diagnosis.cause >= Cause::MalformedList;
        if !rests_on_what_was_read && !list_is_at_fault {
            return cut_short();
        }
        diagnosis.certain = false;
        diagnosis.summary.push_str("; the environment was not read in full");
    }
    diagnosis
}

/// A client that is known to read no list explains its request whatever its settings are.
fn without_settings(fitting: &Fitting) -> Option<Diagnosis> {
    let (&[client], Basis::Name) = (&fitting.clients[..], fitting.basis) else { return None };
    let Lists::Ignored { remedy } = client.dialect().lists else { return None };
    let summary = format!("{} ignores no_proxy and NO_PROXY", client.dialect().title);
    let diagnosis = Diagnosis {
        client: Some(client.name().to_owned()),
        fix: Some(format!("no list can help: {remedy}")),
        ..Diagnosis::unexplained(Cause::ClientIgnoresNoProxy, &summary)
    };
    Some(diagnosis.resting_on("the client's name"))
}
