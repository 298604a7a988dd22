//! Which of several variables a client obeys.

use crate::environment::{Named, SettingValue};

#[derive(Clone, Copy, Debug)]
pub enum Lookup {
    /// The first of these that is not empty.
    FirstFilled(&'static [&'static str]),
    /// The first of these that is set, so that an empty one hides the rest.
    FirstSet(&'static [&'static str]),
    /// Python's `getproxies`: any letter case, but a name ending in `_proxy` wins even when empty.
    AnyCase(&'static str),
}

impl Lookup {
    pub fn find<V: SettingValue>(self, settings: &[Named<V>]) -> Option<&Named<V>> {
        let get = |name: &&str| settings.iter().find(|setting| setting.name == *name);
        let set = |names: &'static [&str]| names.iter().filter_map(get);
        let filled = |setting: &&Named<V>| !setting.value.is_blank();
        match self {
            Self::FirstFilled(names) => set(names).find(filled).or_else(|| set(names).next()),
            Self::FirstSet(names) => set(names).next(),
            Self::AnyCase(name) => {
                let all = settings.iter().filter(|s| s.name.eq_ignore_ascii_case(name));
                all.max_by_key(|s| {
                    (s.name.ends_with("_proxy"), s.name.ends_with("_proxy") || filled(s))
                })
            }
        }
    }

    /// The names looked for, strongest first.
    pub fn names(&'static self) -> &'static [&'static str] {
        match self {
            Self::FirstFilled(names) | Self::FirstSet(names) => names,
            Self::AnyCase(name) => std::slice::from_ref(name),
        }
    }
}
