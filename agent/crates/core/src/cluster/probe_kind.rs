//! The probes and the hooks that a container can have.

use k8s_openapi::api::core::v1::{Container, ExecAction, HTTPGetAction};
use serde::{Deserialize, Serialize};

/// Which of a container's probes or hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProbeKind {
    /// `livenessProbe`
    Liveness,
    /// `readinessProbe`
    Readiness,
    /// `startupProbe`
    Startup,
    /// `lifecycle.postStart`
    PostStart,
    /// `lifecycle.preStop`
    PreStop,
}

impl ProbeKind {
    /// Those that `container` has, each with its command or its request.
    pub(super) fn all_of(
        container: &Container,
    ) -> impl Iterator<Item = (Self, Option<&ExecAction>, Option<&HTTPGetAction>)> {
        let probes = [
            (Self::Liveness, &container.liveness_probe),
            (Self::Readiness, &container.readiness_probe),
            (Self::Startup, &container.startup_probe),
        ];
        let probes = probes.map(|(kind, it)| it.as_ref().map(|it| (kind, &it.exec, &it.http_get)));
        let hooks = container.lifecycle.iter();
        let hooks =
            hooks.flat_map(|it| [(Self::PostStart, &it.post_start), (Self::PreStop, &it.pre_stop)]);
        let hooks = hooks.map(|(kind, it)| it.as_ref().map(|it| (kind, &it.exec, &it.http_get)));
        let all = probes.into_iter().chain(hooks).flatten();
        all.map(|(kind, exec, http)| (kind, exec.as_ref(), http.as_ref()))
    }

    /// What a sentence calls it.
    pub fn title(self) -> &'static str {
        match self {
            Self::Liveness => "liveness probe",
            Self::Readiness => "readiness probe",
            Self::Startup => "startup probe",
            Self::PostStart => "postStart hook",
            Self::PreStop => "preStop hook",
        }
    }
}
