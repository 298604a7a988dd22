//! Explains a request that was seen at the proxy, reasoning from the clients that could have sent it.

use std::cmp::Reverse;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::environment::{Environment, Extent, ProxySetting};
use super::fault::{Cause, ListFault, describe_ruling, spellings};
use super::fix::{Change, Edit, Place, pod_caveat};
use super::identify;
use super::model::{Client, Route, Ruling};
use super::url::Url;
use super::wording::{distinct, series, shown};
use crate::request::{Host, Protocol, Scheme, Shape, Target};

/// What is known about a misrouted request.
#[derive(Clone, Copy, Debug)]
pub struct Evidence<'a> {
    /// The sender's proxy settings, if they were read.
    pub environment: Option<&'a Environment>,
    /// The sender's name in the kernel.
    pub process: Option<&'a str>,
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
    /// For a pod's address, the pod range around it, or else the address alone.
    pub pod_range: Option<IpNet>,
    /// Such as `cluster.local`.
    pub cluster_domain: &'a str,
    /// Where a fix is made.
    pub place: &'a Place,
}

/// Why a request went to the proxy, and what to change.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Diagnosis {
    /// The kind of fault.
    pub cause: Cause,
    /// The client, if the evidence leaves one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    /// False if several clients fit, or anything else had to be assumed.
    pub certain: bool,
    /// The fault, in one sentence.
    pub summary: String,
    /// What to change, and where.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// The first of `changes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
}

impl Diagnosis {
    /// One that names no client and has no fix, where `why_not` stands for the explanation.
    pub fn unexplained(cause: Cause, why_not: &str) -> Self {
        let summary = why_not.to_owned();
        Self { cause, client: None, certain: false, summary, fix: None, change: None }
    }
}

/// Says why the request in `evidence` went to the proxy.
pub fn diagnose(evidence: &Evidence<'_>) -> Diagnosis {
    let fitting =
        identify::fitting(evidence.process, evidence.protocol, evidence.user_agent, evidence.shape);
    let bare = |cause, summary: &str, fix: Option<&str>| Diagnosis {
        client: sole_name(&fitting),
        certain: cause != Cause::Unknown,
        fix: fix.map(|fix| format!("{fix}{}", evidence.place.phrase())),
        ..Diagnosis::unexplained(cause, summary)
    };
    let cut_short = || bare(Cause::Unknown, "the process's environment was not read in full", None);
    let Some(environment) = evidence.environment else {
        return bare(Cause::Unknown, "the process's environment was not read", None);
    };
    if !environment.names_proxy() {
        let summary =
            "no variable or property names a proxy, so a flag, a kubeconfig or the code did";
        let fix = "exempt the target where the proxy is set, such as a --proxy flag \
                   or a kubeconfig's proxy-url";
        return if environment.is_complete() {
            bare(Cause::ProxySetElsewhere, summary, Some(fix))
        } else {
            cut_short()
        };
    }
    if evidence.target.host == Host::Unix {
        let summary = "the client applies its proxy to a Unix socket, which no list can name";
        return bare(
            Cause::ClientIgnoresNoProxy,
            summary,
            Some("upgrade the client, or unset the proxy variables"),
        );
    }
    let mut diagnosis = Inquiry::new(evidence, environment, &fitting).conclude();
    if !environment.is_complete() {
        // Only a fault that rests on what was read can stand; the others rest on what is absent.
        let seen = [Cause::ClientIgnoresNoProxy, Cause::MalformedList, Cause::SyntaxUnsupported];
        let strongest_read = |client: &Client| {
            !client.reads_list() || environment.get(client.dialect().list_name()).is_some()
        };
        let rests_on_what_was_read =
            seen.contains(&diagnosis.cause) && fitting.iter().all(strongest_read);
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

struct Inquiry<'a> {
    evidence: &'a Evidence<'a>,
    environment: &'a Environment,
    url: Url,
    /// The fitting clients that could have used a proxy here.
    suspects: Vec<Client>,
    /// Whether the suspects read the settings that name the proxy.
    proxy_explained: bool,
    identified: bool,
}

impl<'a> Inquiry<'a> {
    fn new(evidence: &'a Evidence<'a>, environment: &'a Environment, fitting: &[Client]) -> Self {
        let target = evidence.target;
        // A tunnel does not show its scheme. The likelier comes first.
        let schemes: &[bool] = match (evidence.protocol, target.scheme) {
            (Protocol::Http, scheme) => &[scheme == Some(Scheme::Https)],
            _ if target.port == Some(80) => &[false, true],
            _ => &[true, false],
        };
        let urls: Vec<_> =
            schemes.iter().map(|&secure| Url::new(secure, &target.spelling, target.port)).collect();
        let explained = urls.iter().find_map(|url| {
            let able = |client: &Client| {
                client.dialect().proxy(environment, url.secure).is_some()
                    && client.dialect().judge(environment, url).route() != Route::Error
            };
            let suspects: Vec<_> = fitting.iter().copied().filter(able).collect();
            (!suspects.is_empty()).then(|| (url.clone(), suspects))
        });
        let proxy_explained = explained.is_some();
        let (url, suspects) = explained.unwrap_or_else(|| {
            // A JVM that has only variables to go by is running a library that reads them.
            let has_property = environment.proxies().any(ProxySetting::is_property);
            let plausible = |client: &Client| has_property || !client.dialect().is_jvm();
            let pool = if fitting.iter().any(plausible) {
                fitting.to_vec()
            } else {
                identify::fallback_clients()
            };
            (urls[0].clone(), pool.into_iter().filter(plausible).collect())
        });
        Self {
            evidence,
            environment,
            url,
            suspects,
            proxy_explained,
            identified: sole_name(fitting).is_some(),
        }
    }

    fn conclude(&self) -> Diagnosis {
        let Self { evidence, environment, url, .. } = self;
        let aliases = spellings(url, evidence.aliases, evidence.cluster_domain);
        let proxying =
            self.suspects.iter().filter(|client| !client.dialect().bypasses(environment, url));
        // A client that reads no list explains anything, so it is blamed only when no other is.
        let (readers, listless): (Vec<_>, Vec<_>) = proxying
            .map(|&client| (client, ListFault::find(client, environment, url, &aliases)))
            .partition(|(client, _)| client.reads_list());
        let faults = if readers.is_empty() { &listless } else { &readers };

        let sharing = |same: &dyn Fn(&ListFault<'_>) -> bool| -> Vec<Client> {
            faults.iter().filter(|(_, fault)| same(fault)).map(|(client, _)| *client).collect()
        };
        let votes = |same: &dyn Fn(&ListFault<'_>) -> bool| {
            distinct(sharing(same).into_iter().map(Client::name)).len()
        };
        let commonest = faults.iter().max_by_key(|(_, fault)| {
            (votes(&|f| f.cause() == fault.cause()), Reverse(fault.cause()), votes(&|f| f == fault))
        });
        let Some((lead, fault)) = commonest else { return self.covered() };
        let blamed = sharing(&|other| other.cause() == fault.cause());
        let unanimous = blamed.len() == readers.len() + listless.len();

        let (fix, change) =
            self.remedy(*lead, fault, &blamed, listless.last().map(|(client, _)| *client));
        let who = self.who(&sharing(&|other| other == fault));
        let by_elimination = readers.is_empty() && listless.len() < self.suspects.len();
        let summary = if url.host.is_empty() {
            "the request names no host".to_owned()
        } else if by_elimination {
            let host = shown(&url.host);
            format!("the list covers {host}; of the clients that fit, only {who} ignores it")
        } else {
            fault.describe(&who, url)
        };
        let certain = self.identified && self.proxy_explained && unanimous;
        Diagnosis {
            cause: fault.cause(),
            client: sole_name(&blamed),
            certain,
            summary,
            fix,
            change,
        }
    }

    /// The fix for `lead`'s fault, with a warning if the sender may be a client that is `listless`.
    fn remedy(
        &self,
        lead: Client,
        fault: &ListFault<'_>,
        blamed: &[Client],
        listless: Option<Client>,
    ) -> (Option<String>, Option<Change>) {
        let place = self.evidence.place.phrase();
        let instead = match fault {
            ListFault::NoSupport { remedy } => Some(*remedy),
            _ => self.url.host.is_empty().then_some("give the address a host, such as localhost"),
        };
        if let Some(instead) = instead {
            return (Some(format!("no list can help: {instead}{place}")), None);
        }
        let Some(edit) = self.edit(lead, blamed) else { return (None, None) };
        let pod_range = self.evidence.pod_range.filter(|_| edit.adds_host);
        let remarks = [
            Some(edit.advice + &place),
            pod_range.map(|range| pod_caveat(range, blamed, self.environment, &self.url)),
            listless.map(|client| format!("no list helps if this is {}", client.dialect().title)),
        ];
        (Some(remarks.into_iter().flatten().collect::<Vec<_>>().join("; ")), edit.change)
    }

    /// An edit that serves every suspect, or failing that, advice that serves those blamed.
    fn edit(&self, lead: Client, blamed: &[Client]) -> Option<Edit> {
        let readers: Vec<_> = self.suspects.iter().copied().filter(|c| c.reads_list()).collect();
        let serving = |clients: &[Client]| Edit::find(lead, clients, self.environment, &self.url);
        serving(&readers).or_else(|| Some(Edit { change: None, ..serving(blamed)? }))
    }

    /// Every suspect's own rules send the request direct, so the program did not follow them.
    fn covered(&self) -> Diagnosis {
        let rulings =
            self.suspects.iter().map(|c| c.dialect().consult(self.environment, &self.url));
        let why = rulings
            .max_by_key(|ruling| matches!(ruling, Ruling::Listed(..)))
            .and_then(|ruling| describe_ruling(&ruling, &self.who(&self.suspects), &self.url))
            .unwrap_or_else(|| "the list covers the target".to_owned());
        let socks = matches!(self.evidence.protocol, Protocol::Socks4 | Protocol::Socks5);
        let place = self.evidence.place.phrase();
        // A SOCKS client may judge a name, and then send the address that it resolved to.
        let resolved = socks && self.url.address.is_some();
        let (rest, first) = if resolved {
            (
                "the program did not apply that, or asked for a name",
                "list the name if it used one; otherwise ",
            )
        } else {
            ("the program did not apply that", "no list can help: ")
        };
        Diagnosis {
            cause: Cause::ClientIgnoresNoProxy,
            client: sole_name(&self.suspects),
            certain: self.identified && self.proxy_explained && !resolved,
            summary: format!("{why}, but {rest}"),
            fix: Some(format!(
                "{first}upgrade the program, or give it the exception in its own settings{place}"
            )),
            change: None,
        }
    }

    /// Names `clients` as the subject of a sentence.
    fn who(&self, clients: &[Client]) -> String {
        let newest =
            |client: &&Client| clients.iter().rfind(|c| c.name() == client.name()) == Some(client);
        match distinct(clients.iter().filter(newest).map(|client| client.dialect().title))
            .as_slice()
        {
            [title] => (*title).to_owned(),
            titles if titles.len() <= 3 && self.proxy_explained => {
                format!("the client ({})", series(titles, "or"))
            }
            _ => "the client".to_owned(),
        }
    }
}

fn sole_name(clients: &[Client]) -> Option<String> {
    let name = clients.first()?.name();
    clients.iter().all(|client| client.name() == name).then(|| name.to_owned())
}
