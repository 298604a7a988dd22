//! How a client cuts a list into entries.

use std::borrow::Cow;

use crate::syntax::entry::is_plain;

#[derive(Clone, Copy, Debug)]
pub enum Split {
    /// At commas, trimming each entry.
    Commas,
    /// At commas, after removing every space.
    CommasWithoutSpaces,
    /// At commas and the white space after them, keeping empty entries.
    CommasThenSpace,
    /// At any of these characters.
    AnyOf(&'static [char]),
    /// At commas and white space.
    CommasOrSpace,
    /// At commas, giving up where a blank alone separates two entries.
    CommasUntilBlank,
    /// At commas, white space, and colons other than one before digits.
    HostsAndPorts,
    /// At commas, keeping white space and every empty entry.
    Verbatim,
    /// The same, but empty entries at the end are dropped, as by Java's `split`.
    VerbatimWithoutTail,
    /// The same, and ending with the first entry that is not [plain](is_plain).
    VerbatimWhilePlain,
    /// At commas and the white space around them, keeping empty entries but those at the end.
    PaddedCommas,
    /// At commas, or at bars if there is no comma, trimming each entry.
    CommasElseBars,
}

impl Split {
    pub fn entries(self, list: &str) -> Vec<Cow<'_, str>> {
        let words = || list.split(|c: char| c == ',' || c.is_whitespace());
        let mut entries: Vec<Cow<'_, str>> = match self {
            Self::Commas => list.split(',').map(|entry| entry.trim().into()).collect(),
            Self::CommasWithoutSpaces => {
                list.split(',').map(|e| e.replace(' ', "").into()).collect()
            }
            Self::CommasThenSpace => {
                let mut pieces = list.split(',');
                let first = pieces.next().filter(|_| !list.is_empty());
                return first
                    .into_iter()
                    .chain(pieces.map(str::trim_start))
                    .map(Cow::from)
                    .collect();
            }
            Self::AnyOf(separators) => list.split(separators).map(Cow::from).collect(),
            Self::CommasOrSpace => words().map(Cow::from).collect(),
            Self::CommasUntilBlank => until_blank(list),
            Self::HostsAndPorts => words().flat_map(hosts_and_ports).collect(),
            Self::Verbatim if list.is_empty() => Vec::new(),
            Self::Verbatim => return list.split(',').map(Cow::from).collect(),
            Self::VerbatimWithoutTail => return Self::Verbatim.entries(list.trim_end_matches(',')),
            Self::VerbatimWhilePlain => {
                let mut entries = Self::VerbatimWithoutTail.entries(list);
                if let Some(last) = entries.iter().position(|entry| !is_plain(entry)) {
                    entries.truncate(last + 1);
                }
                return entries;
            }
            Self::PaddedCommas => return between_padded_commas(list),
            Self::CommasElseBars => {
                let separator = if list.contains(',') { ',' } else { '|' };
                list.split(separator).map(|entry| entry.trim().into()).collect()
            }
        };
        entries.retain(|entry| !entry.is_empty());
        entries
    }
}

fn between_padded_commas(list: &str) -> Vec<Cow<'_, str>> {
    let mut entries = Vec::new();
    let mut rest = list;
    while let Some((entry, after)) = rest.split_once(',') {
        entries.push(Cow::from(entry.trim_end()));
        rest = after.trim_start();
    }
    entries.push(rest.into());
    while entries.last().is_some_and(|entry| entry.is_empty()) {
        entries.pop();
    }
    entries
}

fn until_blank(list: &str) -> Vec<Cow<'_, str>> {
    let mut entries = Vec::new();
    for piece in list.split(',') {
        let mut words = piece.split([' ', '\t']).filter(|word| !word.is_empty());
        entries.extend(words.next().map(Cow::from));
        if words.next().is_some() {
            break;
        }
    }
    entries
}

fn hosts_and_ports(word: &str) -> Vec<Cow<'_, str>> {
    let mut entries = Vec::new();
    let mut rest = word.trim_start_matches(':');
    while !rest.is_empty() {
        let (host, after) = rest.split_once(':').unwrap_or((rest, ""));
        let digits = after.bytes().take_while(u8::is_ascii_digit).count();
        let (entry, next) = rest.split_at(host.len() + if digits > 0 { 1 + digits } else { 0 });
        entries.push(entry.into());
        rest = next.trim_start_matches(':');
    }
    entries
}
