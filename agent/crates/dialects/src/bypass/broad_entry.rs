//! Finds the entries of a list that keep an external host from the proxy.

use super::{BypassInquiry, Remedy, variable_readers};
use crate::cause::Cause;
use crate::change::Change;
use crate::environment::{Environment, ListSetting, ProxySetting};
use crate::jvm_list::jvm_list;
use crate::model::{Client, Ruling};
use crate::repair;
use crate::wording::{distinct, series, shown};

/// A list may cover one host in several ways.
const MAX_ENTRIES: usize = 8;

pub(super) struct BroadEntry {
    list: String,
    entries: Vec<String>,
    /// The settings without those entries.
    pub mended: Environment,
}

impl BroadEntry {
    pub fn find(inquiry: &BypassInquiry<'_>) -> Option<Self> {
        let BypassInquiry { environment, url, evidence, .. } = inquiry;
        let readers = list_readers(inquiry);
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
        let (list, _) = at_first.first().filter(|_| at_first.len() * 4 > readers.len())?;
        let mut broad =
            Self { list: list.clone(), entries: Vec::new(), mended: (*environment).clone() };
        while let Some((name, entry)) = covering(&broad.mended).into_iter().next() {
            if broad.entries.len() == MAX_ENTRIES || broad.entries.contains(&entry) {
                break;
            }
            let twins = broad.mended.lists().filter(|it| it.name.eq_ignore_ascii_case(&name));
            let edits: Vec<_> = twins
                .map(|it| (it.name.clone(), without(it, &entry, evidence.cluster_list)))
                .collect();
            for (name, value) in edits {
                broad.mended = broad.mended.with(&name, &value);
            }
            broad.entries.push(entry);
        }
        Some(broad)
    }

    pub fn remedy(&self, inquiry: &BypassInquiry<'_>) -> Remedy {
        let is_edited = |list: &&ListSetting| inquiry.environment.get(&list.name) != Some(list);
        let edited: Vec<_> = self.mended.list_settings().iter().filter(is_edited).collect();
        let entries = series(self.entries.iter().map(|entry| shown(entry)), "and");
        let names = series(edited.iter().map(|list| &list.name).chain([&self.list]), "and");
        let host = shown(&inquiry.url.host);
        let covers_all = self.entries.iter().any(|entry| entry == "*");
        Remedy {
            cause: Cause::ListTooBroad,
            summary: if entries == host {
                format!("{} has {host} itself", self.list)
            } else {
                format!("{} has {entries}, which covers {host}", self.list)
            },
            // The host may be meant to be reached directly, and merely be down.
            is_sure: covers_all,
            step: format!("take {entries} out of {names}"),
            variable: self.list.clone(),
            changes: Some(edited.iter().map(|it| Change::new(&it.name, &it.value)).collect()),
            remarks: Vec::from_iter(
                (entries != host).then_some("list by name the internal hosts that this covered"),
            ),
        }
    }
}

/// A JVM that has no list of its own yet will get a copy of the variables'.
fn list_readers(inquiry: &BypassInquiry<'_>) -> Vec<Client> {
    let has_property = inquiry.environment.lists().any(ListSetting::is_property);
    let suspects = inquiry.suspects.iter().copied().filter(|client| client.reads_list());
    match (inquiry.is_jvm(), has_property) {
        (true, true) => distinct(suspects.filter(|client| client.dialect().is_jvm())),
        (true, false) if inquiry.environment.proxies().any(ProxySetting::is_property) => Vec::new(),
        (true, false) => variable_readers(),
        (false, _) => suspects.collect(),
    }
}

/// An empty list would send the cluster's own traffic to the proxy.
fn without(list: &ListSetting, entry: &str, cluster_list: &str) -> String {
    let kept: Vec<_> =
        repair::entries(&list.value).filter(|it| !it.eq_ignore_ascii_case(entry)).collect();
    match (kept.is_empty(), list.is_property()) {
        (true, true) => jvm_list(cluster_list),
        (true, false) => cluster_list.to_owned(),
        (false, is_property) => kept.join(repair::separator(is_property)),
    }
}
