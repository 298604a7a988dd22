//! What is judged, whether it was read from files, from pod specs or from `/proc`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use proxywatch_dialects::{Diagnosis, Environment, LIST_TOO_LONG, flaws};
use serde::Serialize;

use crate::cluster::{
    Call, ContainerEnv, ContainerName, ContainerSpec, PodTraits, SpecSettings, Workload,
};
use crate::diagnostic::{
    Location, Owner, Present, SettingOrigin, deciding_name, origin_of, setting_key,
};
use crate::traffic::attribute::{Source, SourceKind};

/// How much of a process's environment a subject stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Footing {
    /// All of it.
    #[default]
    Whole,
    /// Some variables, to which a chart or a tool may add others.
    Fragment,
    /// Fields such as `noProxy`, of which something else makes the variables in its own way.
    Fields,
}

/// A process, a container, a unit, an image, or whatever loads a file of variables.
#[derive(Clone, Debug)]
pub struct Subject {
    /// Who it is, and for a container, where each of its settings comes from.
    pub source: Source,
    /// Its proxy settings.
    pub environment: Arc<Environment>,
    /// Those that its template gives now, if it is a pod that was made from an older one.
    pub of_template: Option<Arc<Environment>>,
    /// How much they stand for.
    pub footing: Footing,
    /// A process name that stands for its runtime, if only its image tells that.
    pub runtime: Option<&'static str>,
    /// What its pod gives it.
    pub traits: PodTraits,
    /// The requests that its spec names.
    pub calls: Vec<Call>,
    /// Where it starts, if it is written in a file.
    pub start: Option<Location>,
    /// Where each of its settings and probes is written.
    pub lines: BTreeMap<String, Location>,
}

impl Subject {
    /// One of which nothing else is known.
    pub fn of_process(source: Source, environment: Environment) -> Self {
        Self {
            source,
            environment: Arc::new(environment),
            of_template: None,
            footing: Footing::Whole,
            runtime: None,
            traits: PodTraits::default(),
            calls: Vec::new(),
            start: None,
            lines: BTreeMap::new(),
        }
    }

    /// The container that `spec` gives the `resolved` settings.
    pub fn of_container(
        name: &ContainerName,
        spec: &ContainerSpec,
        resolved: &ContainerEnv<'_>,
    ) -> Self {
        let variables = resolved.variables.iter();
        let variables = variables.map(|(name, it)| (&**name, it.from.as_ref().map(|from| from.0)));
        let sources = Arc::new(spec.sources_of(variables));
        let is_lone_pod = name.workload == Workload::object("Pod", name.workload.name());
        let source = Source {
            kind: SourceKind::Pod,
            process: spec.program(),
            namespace: Some(name.namespace.clone()).filter(|it| !it.is_empty()),
            pod: is_lone_pod.then(|| name.workload.name().to_owned()),
            workload: Some(name.workload.clone()),
            container: Some(name.container.clone()),
            rules: spec.traits.rules.clone(),
            spec: Some(Arc::new(SpecSettings { sources, written: None })),
            ..Source::default()
        };
        Self {
            traits: spec.traits.clone(),
            calls: spec.calls.clone(),
            runtime: spec.runtime,
            ..Self::of_process(source, resolved.environment.clone())
        }
    }

    /// What a fix is applied to. A file's own text may differ from the value that it gives.
    pub fn present(&self) -> Present {
        match (&self.start, &self.of_template) {
            (Some(_), _) => Present::Unknown,
            (_, Some(newer)) if *newer != self.environment => Present::Newer(Arc::clone(newer)),
            _ => Present::Read(Arc::clone(&self.environment)),
        }
    }

    /// What sets the setting that `diagnosis` would have changed.
    pub fn origin(&self, diagnosis: &Diagnosis) -> Option<SettingOrigin> {
        origin_of(diagnosis, &self.source, Some(&self.environment), None)
            .filter(|_| self.start.is_none())
    }

    /// The thing to edit for `diagnosis`, which has this `origin`.
    pub fn owner(&self, diagnosis: &Diagnosis, origin: Option<&SettingOrigin>) -> Owner {
        let Some(start) = &self.start else {
            return Owner::of(&self.source, origin);
        };
        let name =
            deciding_name(diagnosis.deciding_setting().unwrap_or("no_proxy"), &self.environment);
        Owner::File(
            name.and_then(|name| self.lines.get(setting_key(name))).unwrap_or(start).clone(),
        )
    }
}

/// Something whose settings are not wholly known.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Unjudged {
    /// Whose they are, if that is known.
    pub source: Option<Source>,
    /// Where they are, if they are in a file.
    #[serde(skip)]
    pub location: Option<Location>,
    /// Why they are not known.
    pub reason: String,
}

/// What was looked at.
#[derive(Debug, Default)]
pub struct Survey {
    /// Those whose settings name a proxy, or have a flawed list.
    pub subjects: Vec<Subject>,
    /// The lines that their file's own reader does not take as they are meant.
    pub misread: Vec<(Location, Diagnosis)>,
    /// How many processes were read.
    pub processes: usize,
    /// How many containers were read.
    pub containers: usize,
    /// How many of those have a spec that names no proxy.
    pub without_proxy: usize,
    /// The lines of files whose problems are to be ignored.
    pub ignored: BTreeSet<Location>,
    /// What the predictions lacked, where nothing was left open for want of it. A sentence each.
    pub notes: Vec<String>,
    /// How many files were read.
    pub files: usize,
    /// What could not be read, a sentence each.
    pub not_read: Vec<String>,
    /// What cannot be cleared.
    pub not_judged: Vec<Unjudged>,
    /// The Secrets that may hold a setting, each with its namespace.
    pub secrets: BTreeSet<String>,
}

impl Survey {
    /// The settings of those that name a proxy.
    pub fn with_proxy(&self) -> impl Iterator<Item = &Environment> {
        self.subjects.iter().map(|it| &*it.environment).filter(|it| it.names_proxy())
    }

    /// Takes `subject`, if it has a proxy, or a flawed list for a proxy that may be set elsewhere.
    pub fn add(&mut self, subject: Subject) {
        if subject.environment.names_proxy() && subject.environment.has_cut_list() {
            self.cannot_judge(&subject, LIST_TOO_LONG);
        }
        if let Some(flaw) = subject.source.rules.flaw() {
            self.cannot_judge(&subject, flaw);
        }
        let has_flawed_list =
            || subject.source.pid.is_none() && !flaws(&subject.environment).is_empty();
        if subject.environment.names_proxy() || has_flawed_list() {
            self.subjects.push(subject);
        }
    }

    /// Notes why `subject` cannot be cleared.
    pub fn cannot_judge(&mut self, subject: &Subject, reason: impl Into<String>) {
        let (source, location) = (Some(subject.source.clone()), subject.start.clone());
        self.not_judged.push(Unjudged { source, location, reason: reason.into() });
    }
}
