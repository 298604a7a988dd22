//! Whose connection failed, and the wording of where its settings are changed.

use super::diagnosis::Diagnosis;
use super::environment::{Environment, is_property};
use super::place::{OriginKind, Place, SettingOrigin};
use super::program::Program;
use super::wording::shown;

/// The process behind a connection that failed.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Sender<'a> {
    /// Its proxy settings, if they were read.
    pub environment: Option<&'a Environment>,
    /// Its name in the kernel.
    pub process: Option<&'a str>,
    /// What its files and its arguments show.
    pub program: &'a Program,
    /// Where a fix is made.
    pub place: &'a Place,
}

impl Sender<'_> {
    /// `diagnosis` with a fix, which is `step`, where to take it for `variable`, and `remarks`.
    pub(super) fn advise(
        &self,
        diagnosis: Diagnosis,
        variable: &str,
        step: &str,
        remarks: &[&str],
    ) -> Diagnosis {
        let with_proxy = self.environment.filter(|it| it.names_proxy());
        let (origin, place) = match (with_proxy, self.place) {
            (None, Place::Unit(unit)) => {
                let origin = SettingOrigin { kind: OriginKind::Unit, name: Some(unit.clone()) };
                let unit = shown(unit);
                let place = format!(
                    " in a drop-in of {unit} (`systemctl edit {unit}`, with an Environment= line \
                     for each under [Service]), then restart it"
                );
                (Some(origin), place)
            }
            (None, Place::Container { container, .. }) => {
                let origin = SettingOrigin { kind: OriginKind::Env, name: container.clone() };
                (Some(origin), self.place.phrase(None))
            }
            (None, Place::Script { unit: None, .. }) => {
                (None, " in the shell, script or playbook that starts it".to_owned())
            }
            _ => {
                let origin = self.environment.and_then(|it| self.place.origin(variable, it));
                let place = self.place.phrase(origin.as_ref());
                (origin, place)
            }
        };
        let how = is_property(variable).then_some("JAVA_TOOL_OPTIONS can carry the properties");
        let remarks = how.iter().chain(remarks).flat_map(|remark| ["; ", remark]);
        let fix = [step, &place].into_iter().chain(remarks).collect();
        Diagnosis { fix: Some(fix), origin, ..diagnosis }
    }
}
