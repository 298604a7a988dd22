//! Proposes one edit of an environment's lists for many destinations, before anything is sent.

use std::sync::Arc;

use foldhash::HashSet;
use ipnet::IpNet;
use serde::Serialize;

use super::cause::Cause;
use super::change::Change;
use super::environment::{Environment, ListBound, is_property};
use super::fault_search::FaultSearch;
use super::jvm_list::jvm_list;
use super::list_fault::spellings;
use super::model::{Client, Lists};
use super::printable::printable;
use super::repair::{self, Repair};
use super::url::Url;
use super::wording::{distinct, shown};

const VARIABLES: [&str; 2] = ["no_proxy", "NO_PROXY"];
const PROPERTY: &str = "-Dhttp.nonProxyHosts";
/// How many new entries a sentence names.
const MAX_NAMED: usize = 16;

/// An instruction, and the new values that carry it out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Amendment {
    /// What to change. It is empty if no list would be better than the present ones.
    pub fix: String,
    /// Empty if a list was not read in full, refers to a variable, or cannot be shown as it is.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
}

/// Mends the lists that `clients` read, keeps their entries, and adds those of `wanted`.
pub fn amend(environment: &Environment, clients: &[Client], wanted: &[&str]) -> Amendment {
    let mut edits = Vec::new();
    if clients.iter().any(|client| client.reads_list() && !client.dialect().is_jvm()) {
        let wanted = wanted.iter().map(|&entry| entry.to_owned()).collect();
        edits.push(edit(environment, &VARIABLES, wanted));
    }
    if clients.iter().any(|client| client.dialect().is_jvm()) {
        // Setting the property takes away the JVM's own exemptions.
        let loopback = ["localhost", "127.0.0.1"].iter().filter(|_| !wanted.is_empty());
        let patterns = jvm_list(&loopback.chain(wanted).copied().collect::<Vec<_>>().join(","));
        let patterns = repair::entries(&patterns).map(str::to_owned).collect();
        edits.push(edit(environment, &[PROPERTY], patterns));
    }
    edits.retain(|edit| !edit.fix.is_empty());
    let advice: Vec<_> = edits.iter().map(|edit| &*edit.fix).collect();
    Amendment {
        fix: advice.join(", and "),
        changes: edits.iter().flat_map(|edit| edit.changes.clone()).collect(),
    }
}

/// Gives each of `names` the entries that any of them has, and `wanted`.
fn edit(environment: &Environment, names: &[&str], mut wanted: Vec<String>) -> Amendment {
    let both = names.join(" and ");
    let lists = || environment.lists().filter(|list| list.name.eq_ignore_ascii_case(names[0]));
    // Mending or copying a list must not bring a `*` to life.
    let is_host = |entry: &&str| *entry != "*" && !entry.contains('$');
    let mut seen = HashSet::default();
    let mut entries: Vec<_> =
        lists().flat_map(|list| repair::entries(&list.value)).filter(is_host).collect();
    entries.retain(|entry| seen.insert((*entry).to_owned()));
    let ranges: Vec<IpNet> = entries.iter().filter_map(|entry| entry.parse().ok()).collect();
    let is_in_range = |entry: &str| {
        entry.parse().is_ok_and(|new: IpNet| ranges.iter().any(|it| it.contains(&new)))
    };
    let present = seen.len();
    wanted.retain(|entry| !is_in_range(entry) && seen.insert(entry.clone()));

    let mut steps = Vec::from_iter(lists().find_map(Repair::thorough).map(|it| it.advice(&both)));
    let has_reference = lists().any(|list| list.value.contains('$'));
    if has_reference {
        steps.push(format!("write out what each $ in {both} refers to"));
    }
    let count = |name: &&str| {
        let list = environment.get(name).map_or("", |list| &list.value);
        repair::entries(list).filter(is_host).collect::<HashSet<_>>().len()
    };
    let them = |steps: &[String]| if steps.is_empty() || names.len() == 1 { &both } else { "both" };
    if names.iter().any(|name| count(name) != present) {
        steps.push(format!("give {} the same value", them(&steps)));
    }
    if !wanted.is_empty() {
        steps.push(format!("add {} to {}", enumerate(&wanted), them(&steps)));
    }

    entries.extend(wanted.iter().map(String::as_str));
    let value: Arc<str> = entries.join(repair::separator(is_property(names[0]))).into();
    let is_whole =
        environment.is_complete() && !has_reference && printable(value.as_bytes()) == *value;
    let change = |name: &&str| Change { variable: (*name).to_owned(), value: Arc::clone(&value) };
    let changes = names.iter().filter(|_| is_whole).map(change).collect();
    Amendment { fix: steps.join(", and "), changes }
}

fn enumerate(entries: &[String]) -> String {
    let mut named: Vec<_> = entries.iter().take(MAX_NAMED).map(|entry| shown(entry)).collect();
    named
        .extend((entries.len() > MAX_NAMED).then(|| format!("{} more", entries.len() - MAX_NAMED)));
    let last = named.pop().unwrap_or_default();
    if named.is_empty() { last } else { format!("{} and {last}", named.join(", ")) }
}

/// Why most of `clients`, which all send `url` to the proxy, do so: the cause and a sentence.
pub fn commonest_fault(
    environment: &Environment,
    clients: &[Client],
    url: &Url,
) -> Option<(Cause, String)> {
    let aliases = spellings(url, &[], "cluster.local");
    let search = FaultSearch::new(environment, url, &aliases);
    let faults: Vec<_> = clients.iter().map(|&it| (it, search.fault_of(it))).collect();
    let sharing = |cause| faults.iter().filter(move |(_, fault)| fault.cause() == cause);
    let causes = distinct(faults.iter().map(|(_, fault)| fault.cause()));
    let cause = causes.into_iter().max_by_key(|&cause| sharing(cause).count())?;
    let (client, fault) = sharing(cause).next_back()?;
    let is_alone = sharing(cause).all(|(other, _)| other.name() == client.name());
    let who = if is_alone { client.dialect().title } else { "the client" };
    Some((cause, fault.describe(who, url)))
}

impl Client {
    /// What helps instead, if it reads no list.
    pub fn remedy(self) -> Option<&'static str> {
        match self.dialect().lists {
            Lists::Ignored { remedy } => Some(remedy),
            Lists::Read(_) => None,
        }
    }
}

impl Environment {
    /// Whether any list is set, even to nothing.
    pub fn has_list(&self) -> bool {
        !self.list_settings().is_empty()
    }

    /// The entries that a person would see in `no_proxy` and `NO_PROXY`.
    pub fn list_entries(&self) -> impl Iterator<Item = &str> {
        let lists = VARIABLES.into_iter().filter_map(|name| self.get(name));
        lists.flat_map(|list| repair::entries(&list.value))
    }

    /// The same, with the lists of `other` in place of its own of those names.
    #[must_use]
    pub fn with_lists_of(&self, other: &Self) -> Self {
        let lists = other.list_settings().iter();
        lists.fold(self.clone(), |edited, list| edited.with(&list.name, &list.value))
    }

    /// That of a process which has a proxy and `list`, each in both letter cases.
    pub fn with_proxy_and_list(list: &str) -> Self {
        let proxies = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
        let proxies = proxies.map(|name| format!("{name}=http://proxy"));
        let lists = VARIABLES.map(|name| format!("{name}={list}"));
        Self::within(ListBound::Linux, proxies.into_iter().chain(lists), true)
    }
}
