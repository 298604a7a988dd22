//! Finds proxy settings wherever else YAML or JSON keeps them: in a map, in an `env` list, or in a
//! list of `NAME=value`.

use std::collections::BTreeMap;

use proxywatch_dialects::{Value, is_list, is_proxy_setting, may_name_proxy, names_proxy};

use super::placeholder::is_placeholder_in_yaml;
use super::settings::{Assignment, environment_of};
use super::yaml::YamlNode;
use crate::cluster::{Loopback, PodTraits};
use crate::diagnostic::{Location, setting_key};
use crate::predict::{Footing, Subject, Survey};
use crate::traffic::attribute::{Source, SourceKind};

/// Who gets a fragment's variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Consumer {
    /// A pod, through a chart or an operator.
    Pod,
    /// A pod, through a generator of kustomize, which takes the quotes off a literal.
    Generator,
    /// A container of Compose, for which a name without a value takes that of the caller.
    Compose,
    /// Docker's daemon.
    Daemon,
    /// Each container that Docker's client starts.
    DockerContainers,
    /// Anything else, such as a job of CI.
    Other,
}

/// The proxy settings of one map or list.
#[derive(Debug)]
pub(super) struct Fragment {
    consumer: Consumer,
    footing: Footing,
    settings: Vec<Assignment>,
    /// Why it is only a part of its consumer's settings, if something shows that.
    pub is_partial_because: Option<&'static str>,
}

/// A name as it is written, its value unless it has none, and its line.
type Pair<'a> = (&'a str, Option<String>, usize);

impl Fragment {
    /// The one that `node` itself is, if any.
    pub fn of(node: &YamlNode, consumer: Consumer) -> Option<Self> {
        let is_of_docker = matches!(consumer, Consumer::Daemon | Consumer::DockerContainers);
        let mut this = Self {
            consumer,
            footing: Footing::Fragment,
            settings: Vec::new(),
            is_partial_because: None,
        };
        for (name, text, line) in pairs(node) {
            let variables = match field(name) {
                _ if text.as_deref().is_some_and(is_of_another_kind) => continue,
                _ if is_proxy_setting(name) => vec![name.to_owned()],
                Some(variable) => {
                    this.footing = Footing::Fields;
                    vec![variable.to_owned(), variable.to_uppercase()]
                }
                None => continue,
            };
            let value = match text {
                None if consumer == Consumer::Compose => Value::unknown(),
                Some(text) if !is_of_docker && is_open(&variables[0], &text) => Value::unknown(),
                Some(text) if consumer == Consumer::Generator => {
                    Value::Known(unquoted(&text).into())
                }
                text => Value::Known(text.unwrap_or_default()),
            };
            for name in variables {
                this.settings.retain(|old| old.name != name);
                this.settings.push(Assignment { name, value: value.clone(), line });
            }
        }
        if is_of_docker {
            this.footing = Footing::Whole;
        }
        let is_of_proxy = |it: &Assignment| is_list(&it.name) || may_name_proxy(&it.name);
        this.settings.iter().any(is_of_proxy).then_some(this)
    }

    pub fn partial_because(self, is_partial_because: Option<&'static str>) -> Self {
        Self { is_partial_because, ..self }
    }

    /// Whether one of its settings is on this `line`.
    pub fn has_line(&self, line: usize) -> bool {
        self.settings.iter().any(|setting| setting.line == line)
    }

    pub fn has_list(&self) -> bool {
        self.settings.iter().any(|it| is_list(&it.name) && it.value.known() != Some(""))
    }

    pub fn has_proxy(&self) -> bool {
        self.settings.iter().any(|it| names_proxy(&it.name) && it.value.known() != Some(""))
    }

    /// `partial` says why its whole file holds only a part of the settings, if it does.
    pub fn add_to(&self, survey: &mut Survey, file: &str, partial: Option<&str>) {
        let partial = partial.or(self.is_partial_because);
        let at = |line| Location { file: file.to_owned(), line };
        let is_in_pod = matches!(self.consumer, Consumer::Pod | Consumer::Generator)
            && self.footing != Footing::Fields;
        let source = Source {
            kind: if is_in_pod { SourceKind::Pod } else { SourceKind::Host },
            process: (self.consumer == Consumer::Daemon).then(|| "dockerd".to_owned()),
            ..Source::default()
        };
        let has_container =
            is_in_pod || matches!(self.consumer, Consumer::Compose | Consumer::DockerContainers);
        let loopback = if has_container { Loopback::Shared([].into()) } else { Loopback::Host };
        let settings: Vec<_> = self.settings.iter().collect();
        let environment = environment_of(&settings, &[], partial.is_none());
        let lines = settings.iter().map(|it| (setting_key(&it.name).to_owned(), at(it.line)));
        let lines: BTreeMap<_, _> = lines.collect();
        let subject = Subject {
            footing: self.footing,
            traits: PodTraits::new(loopback, None),
            start: lines.values().min().cloned(),
            lines,
            ..Subject::of_process(source, environment)
        };
        let partial = partial.filter(|_| self.has_proxy() || self.has_list());
        if let Some(reason) = partial.or_else(|| settings.iter().find_map(|it| it.doubt())) {
            survey.cannot_judge(&subject, reason);
        }
        survey.add(subject);
    }
}

/// Whether something fills `text` in. Here that may be the kubelet too, with a `$(NAME)`.
fn is_open(name: &str, text: &str) -> bool {
    text.contains("$(") || is_placeholder_in_yaml(name, text)
}

/// Whether `text` is the version of a package, or a label or a description in words.
fn is_of_another_kind(text: &str) -> bool {
    let is_version = text.starts_with(['^', '~'])
        || (text.split('.').count() == 3 && text.split('.').all(|it| it.parse::<u16>().is_ok()));
    let first_word = text.split_once(' ').map_or("", |(word, _)| word);
    let starts_sentence = first_word.starts_with(char::is_uppercase)
        && first_word.chars().all(|c| c.is_alphabetic() || c == '-');
    is_version || starts_sentence || text.starts_with(|c: char| c.is_alphabetic() && !c.is_ascii())
}

fn unquoted(text: &str) -> &str {
    ['"', '\''].iter().find_map(|&it| text.strip_prefix(it)?.strip_suffix(it)).unwrap_or(text)
}

/// The variable that a field such as `httpProxy`, `no-proxy` or `env.HTTP_PROXY` stands for.
fn field(name: &str) -> Option<&'static str> {
    let plain = name.rsplit('.').next()?.replace(['_', '-'], "").to_ascii_lowercase();
    ["http_proxy", "https_proxy", "no_proxy"].into_iter().find(|it| it.replace('_', "") == plain)
}

fn pairs(node: &YamlNode) -> Vec<Pair<'_>> {
    let of_map = node.entries().into_iter().filter_map(|(key, value)| {
        let name = key.text()?;
        // GitLab's long form has a description beside the value.
        let value = value.get("value").unwrap_or(value);
        // A field may list its entries, and a map describes a setting without being one.
        let entries: Vec<_> = value.items().map(YamlNode::text).collect::<Option<_>>()?;
        let listed = (!entries.is_empty()).then(|| entries.join(","));
        let is_value =
            value.entries().is_empty() && (listed.is_none() || field(name) == Some("no_proxy"));
        is_value.then(|| (name, value.text().map(str::to_owned).or(listed), key.line))
    });
    let of_list = node.items().filter_map(|item| {
        if let Some(text) = item.text() {
            let (name, value) = text.split_once('=').map_or((text, None), |it| (it.0, Some(it.1)));
            return is_proxy_setting(name).then(|| (name, value.map(str::to_owned), item.line));
        }
        let elsewhere = item.get("valueFrom").map(|_| "${}");
        let value = item.text_at(&["value"]).or(elsewhere).map(str::to_owned);
        Some((item.text_at(&["name"])?, value, item.line))
    });
    of_map.chain(of_list).collect()
}
