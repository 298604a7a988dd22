//! Explains why a client gives up on the certificates in its tunnels, and how it is made to trust one.

use super::cause::Cause;
use super::diagnosis::{Diagnosis, Sender};
use crate::clients::{Basis, Client, ClientSet, Signs};
use crate::fix::Fix;
use crate::model::TrustSetting;
use crate::syntax::{Protocol, Shape};
use crate::wording::{distinct, series};

/// With more ways than this, the client is as good as unknown.
const MAX_WAYS: usize = 4;

const CHECK_THE_SITE: &str = "Check the date and the name of the site's own certificate.";
const GET_THE_CA: &str = "If the proxy inspects TLS, get its CA certificate from its owners.";
const FOR_A_RUNTIME: &str = "Add it to each node's trust store with `update-ca-certificates` or \
    `update-ca-trust`, and restart the runtime. For one registry, it can instead be ca.crt in that \
    registry's folder under the runtime's certs.d. Either adds to the public roots.";
const FOR_A_STRANGER: &str = "Add it to the system's trust store, which adds to the public roots. \
    Many programs also read a PEM file from SSL_CERT_FILE, which replaces them.";

/// What shows that a client rejects a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RejectionSign {
    /// It has said that it does not know the issuer.
    UnknownIssuer,
    /// It keeps sending an alert that does not say so.
    Alerts,
    /// It keeps leaving without a request.
    Silence,
}

/// What is known about a client that rejects the certificate in a tunnel.
#[derive(Clone, Copy, Debug)]
pub struct RejectionEvidence<'a> {
    /// Who it is.
    pub sender: Sender<'a>,
    /// How it asked for the tunnel.
    pub protocol: Protocol,
    /// The `User-Agent` of that request.
    pub user_agent: Option<&'a str>,
    /// Its layout.
    pub shape: Shape,
    /// What shows it.
    pub sign: RejectionSign,
    /// Whether the same happens for several unrelated hosts.
    pub is_widespread: bool,
    /// Whether it is the container runtime or the kubelet.
    pub pulls_images: bool,
}

/// Says why the client in `evidence` does not trust what it is shown.
pub fn diagnose_rejection(evidence: &RejectionEvidence<'_>) -> Diagnosis {
    let RejectionEvidence {
        sender: Sender { process, program, .. },
        protocol,
        user_agent,
        shape,
        ..
    } = *evidence;
    let known = ClientSet::default();
    let fitting = known.fitting(Signs { process, program, user_agent, protocol, shape });
    let clients = match fitting.basis {
        Basis::Nothing => known.in_process(process, program).unwrap_or_default(),
        _ => fitting.clients.clone(),
    };
    let diagnosis = Diagnosis {
        client: fitting.sole_name(&clients),
        certain: evidence.sign == RejectionSign::UnknownIssuer,
        fix: match evidence.sign {
            RejectionSign::UnknownIssuer => Fix::by_hand(GET_THE_CA),
            _ => Fix::by_hand(CHECK_THE_SITE).noting([GET_THE_CA]),
        },
        ..Diagnosis::new(Cause::CertificateRejected, summary(evidence))
    };
    let noting = |diagnosis: Diagnosis, step: &str| Diagnosis {
        fix: diagnosis.fix.noting([step]),
        ..diagnosis
    };
    let ways = distinct(clients.iter().map(|client| client.trust()));
    if evidence.pulls_images {
        return noting(diagnosis, FOR_A_RUNTIME);
    }
    if !(1..=MAX_WAYS).contains(&ways.len()) {
        return noting(diagnosis, FOR_A_STRANGER);
    }
    ways.iter().fold(diagnosis, |diagnosis, &way| {
        let whom = if ways.len() == 1 { String::new() } else { for_whom(&clients, way) };
        let (variable, effect) = match way {
            TrustSetting::Replaces(it) => {
                (it, "replaces the public roots, so the file must have those too")
            }
            TrustSetting::Adds(it) => (it, "adds to the public roots"),
            TrustSetting::Other(step) => return noting(diagnosis, step),
        };
        diagnosis.by_hand(
            variable,
            format!("Set {variable} to a PEM file that has it{whom}. That {effect}."),
        )
    })
}

fn for_whom(clients: &[Client], way: TrustSetting) -> String {
    let names = distinct(clients.iter().filter(|it| it.trust() == way).map(|it| it.name()));
    format!(", if the client is {}", series(names, "or"))
}

fn summary(evidence: &RejectionEvidence<'_>) -> String {
    const OR_ELSE: &str = "An expired certificate or a wrong name would look the same";
    let seen = match evidence.sign {
        RejectionSign::UnknownIssuer => {
            "the client does not know the issuer of the certificate in the tunnel".to_owned()
        }
        RejectionSign::Alerts => format!(
            "the client keeps answering the certificate in the tunnel with an alert. {OR_ELSE}"
        ),
        RejectionSign::Silence => format!(
            "the client keeps closing the tunnel after the certificate, with no request. {OR_ELSE}, \
             and so would connections that it does not need"
        ),
    };
    let reason = if evidence.is_widespread {
        "This happens for several unrelated hosts, so the proxy most likely inspects TLS"
    } else {
        "The certificate is the proxy's if that inspects TLS, and otherwise the site's own"
    };
    format!("{seen}. {reason}")
}
