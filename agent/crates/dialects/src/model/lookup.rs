//! Which of several variables a client obeys.

use crate::syntax::environment::{Named, SettingValue};

#[derive(Clone, Copy, Debug)]
pub enum Lookup {
    /// The first of these that is not empty.
    FirstFilled(&'static [&'static str]),
    /// The first of these that is set, so that an empty one hides the rest.
    FirstSet(&'static [&'static str]),
    /// Python's `getproxies`: any letter case, but a name ending in `_proxy` wins even when empty.
    AnyCase(&'static str),
    /// Any letter case. The last in the environment wins, even when empty.
    LastOfAnyCase(&'static str),
    /// Any letter case. Of those that are not empty, the first in ASCII order wins.
    CapitalsFirst(&'static str),
    /// `name`, as long as `overridden_by` is not set.
    Unless { name: &'static str, overridden_by: &'static str },
}

impl Lookup {
    pub fn find<V: SettingValue>(self, settings: &[Named<V>]) -> Option<&Named<V>> {
        let get = |name: &&str| settings.iter().find(|setting| setting.name == *name);
        let set = |names: &'static [&str]| names.iter().filter_map(get);
        let filled = |setting: &&Named<V>| !setting.value.is_blank();
        let any_case =
            |name: &'static str| settings.iter().filter(move |s| s.name.eq_ignore_ascii_case(name));
        match self {
            Self::FirstFilled(names) => set(names).find(filled).or_else(|| set(names).next()),
            Self::FirstSet(names) => set(names).next(),
            Self::AnyCase(name) => any_case(name).max_by_key(|s| {
                (s.name.ends_with("_proxy"), s.name.ends_with("_proxy") || filled(s))
            }),
            Self::LastOfAnyCase(name) => any_case(name).next_back(),
            Self::CapitalsFirst(name) => any_case(name).min_by_key(|s| (!filled(s), &s.name)),
            Self::Unless { name, overridden_by } => {
                get(&name).filter(|_| get(&overridden_by).is_none())
            }
        }
    }

    /// The names looked for, strongest first.
    pub fn names(&'static self) -> &'static [&'static str] {
        match self {
            Self::FirstFilled(names) | Self::FirstSet(names) => names,
            Self::AnyCase(name)
            | Self::LastOfAnyCase(name)
            | Self::CapitalsFirst(name)
            | Self::Unless { name, .. } => std::slice::from_ref(name),
        }
    }
}
