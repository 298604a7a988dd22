//! Finds why a client's list did not keep one URL from the proxy.

use std::cell::OnceCell;

use super::list_fault::ListFault;
use crate::clients::Client;
use crate::model::{Lists, Ruling};
use crate::syntax::environment::ListSetting;
use crate::syntax::meaning::meaning;
use crate::syntax::{Environment, ListFlaw, Url, list};

/// A search for one URL, which may be made for many clients.
pub(crate) struct FaultSearch<'a, 'u> {
    environment: &'a Environment,
    url: &'u Url,
    /// The URL without a dot at its name's end.
    undotted: Url,
    aliases: &'u [String],
    /// One for each list. Lists can be long, so each is read once for all clients.
    readings: Vec<(&'a ListSetting, OnceCell<PlainReading<'a>>)>,
}

/// What a person would see in a list, whichever client obeys it.
struct PlainReading<'a> {
    flaws: Vec<ListFlaw>,
    /// The list without those flaws, if it has any.
    mended: Option<String>,
    /// The first entry that plainly means the URL.
    meant: Option<ListFault<'a>>,
    /// The first that means it with or without a dot at the name's end.
    meant_undotted: Option<ListFault<'a>>,
    /// A reference to the API server's address, if that is what the URL has.
    api_server_reference: Option<ListFault<'a>>,
    /// The fault if no other is found.
    last: ListFault<'a>,
}

impl<'a, 'u> FaultSearch<'a, 'u> {
    /// `aliases` are the other spellings of the URL's host.
    pub fn new(environment: &'a Environment, url: &'u Url, aliases: &'u [String]) -> Self {
        let undotted = url.with_host(url.host.strip_suffix('.').unwrap_or(&url.host));
        let readings = environment.lists().map(|list| (list, OnceCell::new())).collect();
        Self { environment, url, undotted, aliases, readings }
    }

    /// The fault of a client that does not bypass the proxy for the URL.
    pub fn fault_of(&self, client: Client) -> ListFault<'a> {
        let Self { environment, url, .. } = *self;
        let dialect = client.dialect();
        if let Lists::Ignored { remedy } = dialect.lists {
            return ListFault::NoSupport { remedy };
        }
        let obeyed = dialect.list(environment);
        let name = obeyed.map_or(dialect.list_name(), |list| &list.name);
        let works = |value: &str| {
            obeyed.is_none_or(|list| list.value != value)
                && dialect.bypasses(&environment.with(name, value), url)
        };
        let others = || environment.lists().filter(|other| other.name != name);

        let other_case =
            |other: &&ListSetting| other.name.eq_ignore_ascii_case(dialect.list_name());
        if let Some(unused) = others().filter(other_case).find(|other| works(&other.value)) {
            return ListFault::Shadowed { unused, obeyed };
        }
        let mut filled = self.readings.iter().filter(|(list, _)| !list.value.trim().is_empty());
        let Some((list, reading)) = filled.find(|(list, _)| Some(*list) == obeyed) else {
            let unused = others().map(|other| other.name.as_str()).collect();
            return ListFault::Unset { name, empty: obeyed.is_some(), unused };
        };
        let reading = reading.get_or_init(|| self.read(list));
        if reading.mended.as_deref().is_some_and(works) {
            return ListFault::Malformed { list, flaws: reading.flaws.clone() };
        }
        // A dot at the name's end is at fault, unless the client overlooks it.
        let meant = match &reading.meant_undotted {
            _ if reading.meant == reading.meant_undotted => reading.meant.clone(),
            Some(ListFault::Syntax { entry, .. }) if !works(&self.undotted.host) => {
                let (entry, alias) = ((*entry).to_owned(), self.undotted.host.clone());
                Some(ListFault::Spelling { list, entry, alias })
            }
            undotted => undotted.clone(),
        };
        let spelling = |alias: &String| match dialect.search(environment, &url.with_host(alias)) {
            Ruling::Listed(list, entry) => {
                Some(ListFault::Spelling { list, entry, alias: alias.clone() })
            }
            _ => None,
        };
        // What the reference stands for is known, so it comes before a mere other spelling.
        meant
            .or_else(|| reading.api_server_reference.clone())
            .or_else(|| self.aliases.iter().find_map(spelling))
            .unwrap_or_else(|| reading.last.clone())
    }

    fn read(&self, list: &'a ListSetting) -> PlainReading<'a> {
        let first_meaning = |urls: &[&Url]| {
            list::entries(&list.value).find_map(|entry| {
                let shortfall = urls.iter().find_map(|url| meaning(entry, url))?;
                Some(ListFault::Syntax { list, entry, shortfall })
            })
        };
        let meant = first_meaning(&[self.url]);
        let has_dot = self.url.host.ends_with('.');
        let is_api_server = self.url.address.is_some()
            && self.aliases.iter().any(|alias| alias == "kubernetes.default.svc");
        let flaws = ListFlaw::all(&list.name, &list.value);
        let mended = || list::mended_entries(&list.value).join(list::separator(&list.name));
        PlainReading {
            mended: (!flaws.is_empty()).then(mended),
            flaws,
            meant_undotted: if has_dot {
                first_meaning(&[self.url, &self.undotted])
            } else {
                meant.clone()
            },
            meant,
            api_server_reference: is_api_server
                .then(|| reference(list, "KUBERNETES_SERVICE_HOST"))
                .flatten(),
            last: long_name(list, self.url)
                .or_else(|| reference(list, "$"))
                .unwrap_or(ListFault::Missing { list }),
        }
    }
}

/// An entry that refers to a variable, and has `name` in it.
fn reference<'a>(list: &'a ListSetting, name: &str) -> Option<ListFault<'a>> {
    let is_reference = |entry: &&str| entry.contains('$') && entry.contains(name);
    Some(ListFault::Unexpanded { list, entry: list::entries(&list.value).find(is_reference)? })
}

/// A short name that the list has in full, as a search domain would complete it.
fn long_name<'a>(list: &'a ListSetting, url: &Url) -> Option<ListFault<'a>> {
    let host = url.host.to_ascii_lowercase();
    let entry = list::entries(&list.value).find(|entry| {
        let domain = entry.strip_prefix(&host).and_then(|rest| rest.strip_prefix('.'));
        domain.is_some_and(|domain| !host.contains('.') || domain.split('.').next() == Some("svc"))
    })?;
    Some(ListFault::Spelling { list, entry: entry.to_owned(), alias: entry.to_owned() })
}
