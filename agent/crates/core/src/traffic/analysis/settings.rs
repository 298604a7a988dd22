//! Chooses the settings that a diagnosis is made from.

use std::hash::BuildHasher;
use std::sync::Arc;

use proxywatch_dialects::Environment;

use crate::cluster::Snapshot;
use crate::traffic::attribute::Source;
use crate::traffic::processes::ProcessInfo;

/// A sender's proxy settings.
#[derive(Clone, Copy)]
pub(super) struct SenderSettings<'a> {
    pub environment: &'a Arc<Environment>,
    pub hash: u64,
    /// Where they were taken from, if not from the process.
    pub stand_in: Option<&'static str>,
}

impl<'a> SenderSettings<'a> {
    /// The process's own, unless it could not be read or has written its title over them.
    pub fn of(
        process: Option<&'a ProcessInfo>,
        source: &'a Source,
        snapshot: &'a Snapshot,
    ) -> Option<Self> {
        let own = process.and_then(|it| it.settings.as_deref());
        let own =
            own.map(|it| Self { environment: &it.environment, hash: it.hash, stand_in: None });
        let is_usable = |own: &Self| own.environment.is_complete() || own.environment.names_proxy();
        let of_spec = || {
            let (environment, hash) =
                source.spec.as_ref().filter(|_| !source.by_kubelet)?.written.as_ref()?;
            Some(Self { environment, hash: *hash, stand_in: Some("the pod's spec") })
        };
        let of_unit = || {
            let environment = snapshot.host.unit_settings.get(source.unit.as_ref()?)?;
            let hash = foldhash::quality::FixedState::default().hash_one(environment);
            Some(Self { environment, hash, stand_in: Some("the unit's environment file") })
        };
        own.filter(is_usable).or_else(of_spec).or_else(of_unit).or(own)
    }
}
