//! Finds the entries of a list that keep an external host from the proxy.

use super::case::{BypassCase, variable_readers};
use crate::clients::Client;
use crate::fix::{Edit, Fix, additions_to, edited, mending, repairs};
use crate::model::Ruling;
use crate::rules::cause::Cause;
use crate::rules::diagnosis::Diagnosis;
use crate::syntax::entry::{covers_all, is_public_suffix, is_too_broad};
use crate::syntax::environment::{ListSetting, ProxySetting};
use crate::syntax::{Environment, is_property, jvm_list, list};
use crate::wording::{distinct, series, shown};

/// A list may cover one host in several ways.
const MAX_ENTRIES: usize = 8;

pub(super) struct BroadEntry {
    list: String,
    entries: Vec<String>,
    /// They take those entries out, and mend what is left.
    edits: Vec<Edit>,
    /// Whether that leaves a list with nothing that keeps the cluster from the proxy.
    is_laid_bare: bool,
    /// The settings after those edits.
    pub mended: Environment,
}

impl BroadEntry {
    pub fn find(case: &BypassCase<'_>) -> Option<Self> {
        let BypassCase { environment, url, .. } = case;
        let readers = list_readers(case);
        let covering = |settings: &Environment| -> Vec<(String, String)> {
            let rulings = readers.iter().map(|client| client.dialect().search(settings, url));
            let listed = rulings.filter_map(|ruling| match ruling {
                Ruling::Listed(list, entry) => Some((list.name.clone(), entry)),
                _ => None,
            });
            listed.collect()
        };
        // The quirk of one rare client is no reason to blame the list.
        let at_first = covering(environment);
        let is_usual = at_first.len() * 4 > readers.len();
        let (list, _) = at_first.iter().find(|(_, entry)| is_usual || is_too_broad(entry))?;
        let names: Vec<_> = environment.cases_of(list).into_iter().map(|it| &*it.name).collect();
        // A list that loses an entry is written anew, and so loses its flaws too.
        let mut edits: Vec<_> = names.iter().flat_map(|name| repairs(name, environment)).collect();
        let (mut entries, mut is_laid_bare, mut mended) =
            (Vec::new(), false, (*environment).clone());
        while let Some((name, entry)) = covering(&mended).into_iter().next() {
            if entries.len() == MAX_ENTRIES || entries.contains(&entry) {
                break;
            }
            let holders = environment.cases_of(&name).into_iter().filter(|it| has(it, &entry));
            edits.extend(holders.map(|it| Edit::remove(&it.name, &entry)));
            mended = edited(&edits, environment);
            if covers_all(&entry) || mended.cases_of(list).iter().any(|it| it.value.is_empty()) {
                edits.extend(mending(&names, &mended));
                (is_laid_bare, mended) = (true, edited(&edits, environment));
            }
            entries.push(entry);
        }
        Some(Self { list: list.clone(), entries, edits, is_laid_bare, mended })
    }

    pub fn reason(&self, case: &BypassCase<'_>) -> Diagnosis {
        let (list, host) = (&self.list, shown(&case.url.host));
        // A later entry may be of the other letter case.
        let own = case.environment.get(list);
        let later = self.entries[1..].iter().filter(|entry| own.is_some_and(|it| has(it, entry)));
        let entries = series(self.entries[..1].iter().chain(later).map(|it| shown(it)), "and");
        let summary = if entries == host {
            format!("{list} has {host} itself")
        } else {
            format!("{list} has {entries}, which covers {host}")
        };
        let diagnosis = Diagnosis::new(Cause::ListTooBroad, summary);
        // Any other entry may stand for a company's own hosts.
        let may_go = |entry: &str| {
            case.evidence.proxy_reaches_host || covers_all(entry) || is_public_suffix(entry)
        };
        if !self.entries.iter().any(|entry| may_go(entry)) {
            let step = format!(
                "{host} may be a company's own host. Only if it must be reached through the \
                 proxy, take {entries} out of {list}."
            );
            return diagnosis.by_hand(list, step);
        }
        let remark = (entries != host)
            .then(|| format!("List by name the internal hosts that {entries} covered."));
        let mut edits = self.edits.clone();
        edits.retain(|edit| !matches!(edit, Edit::Remove { entry, .. } if !may_go(entry)));
        edits.extend(self.additions(&edits, case));
        let certain = self.entries.iter().any(|entry| covers_all(entry));
        Diagnosis { certain, fix: Fix::from(distinct(edits)).noting(remark), ..diagnosis }
    }

    /// The cluster's own hosts must stay out of the proxy when the entry that covered them goes.
    fn additions(&self, earlier: &[Edit], case: &BypassCase<'_>) -> Vec<Edit> {
        let was_covered = |entry: &&str| {
            let is_suffix = |it: &String| entry.ends_with(it.trim_start_matches('*'));
            self.is_laid_bare || self.entries.iter().any(is_suffix)
        };
        let cluster = case.evidence.cluster_list;
        let cluster = if is_property(&self.list) { &jvm_list(cluster) } else { cluster };
        let entries = || list::entries(cluster).filter(was_covered);
        let lists = case.environment.cases_of(&self.list).into_iter();
        lists.flat_map(|it| additions_to(&it.name, entries(), earlier, case.environment)).collect()
    }
}

fn has(list: &ListSetting, entry: &str) -> bool {
    list::entries(&list.value).any(|it| it.eq_ignore_ascii_case(entry))
}

/// A JVM that has no list of its own yet will get a copy of the variables'.
fn list_readers(case: &BypassCase<'_>) -> Vec<Client> {
    let has_property = case.environment.lists().any(ListSetting::is_property);
    let suspects = case.suspects.iter().copied().filter(|client| client.reads_list());
    match (case.is_jvm(), has_property) {
        (true, true) => distinct(suspects.filter(|client| client.dialect().is_jvm())),
        (true, false) if case.environment.proxies().any(ProxySetting::is_property) => Vec::new(),
        (true, false) => variable_readers(),
        (false, _) => suspects.collect(),
    }
}
