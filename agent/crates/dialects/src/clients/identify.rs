//! Infers which clients could have sent a request, and how sure that is.

use super::client::Client;
use super::program::Program;
use crate::model::{Patterns, Recognition, version_in};
use crate::syntax::{Protocol, Shape};

/// How many words of a `User-Agent` are looked at.
const MAX_WORDS: usize = 16;

/// What a request's clients were inferred from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    /// A `User-Agent`, or the name of a program or of its script.
    Name,
    /// A `User-Agent` that several clients send, and that so names none of them.
    SharedName,
    /// The layout of the request, which a client that is not in the model may share.
    Layout,
    /// Nothing, so the sender may behave like any client that reads a list.
    Nothing,
}

/// The clients that a request may be from.
#[derive(Clone, Debug)]
pub(crate) struct Fitting {
    pub clients: Vec<Client>,
    pub basis: Basis,
}

impl Fitting {
    /// Whether the sender has said that it is one of these clients.
    pub fn is_named(&self) -> bool {
        matches!(self.basis, Basis::Name | Basis::SharedName)
    }

    /// The one name that `among` have, unless it would be a guess.
    pub fn sole_name(&self, among: &[Client]) -> Option<String> {
        let name = among.first().filter(|_| self.basis == Basis::Name)?.name();
        among.iter().all(|client| client.name() == name).then(|| name.to_owned())
    }
}

/// What a request and its process show of their client.
#[derive(Clone, Copy)]
pub(crate) struct Signs<'a> {
    pub process: Option<&'a str>,
    pub program: &'a Program,
    pub user_agent: Option<&'a str>,
    pub protocol: Protocol,
    pub shape: Shape,
}

/// The clients that are reasoned about. By default they are all that are modelled.
#[derive(Clone, Debug)]
pub struct ClientSet(Vec<Client>);

impl Default for ClientSet {
    fn default() -> Self {
        Client::all().collect()
    }
}

impl FromIterator<Client> for ClientSet {
    fn from_iter<I: IntoIterator<Item = Client>>(clients: I) -> Self {
        Self(clients.into_iter().collect())
    }
}

impl ClientSet {
    pub(crate) fn fitting(&self, signs: Signs<'_>) -> Fitting {
        let Signs { process, program, user_agent, protocol, shape } = signs;
        let by_program = self.by_program(process, program);
        let is_plausible =
            |client: &Client| program.script.is_some() || !client.recognition().needs_script;
        let announced = user_agent.and_then(|user_agent| self.by_user_agent(user_agent));
        let announced = announced.and_then(|all| nonempty(all.into_iter().filter(is_plausible)));
        let with_layout = |clients: &[Client]| {
            nonempty(clients.iter().copied().filter(|it| it.recognition().sends(protocol, shape)))
        };
        // Programs share names. To say that no list can help, more than the name must agree.
        let is_borne_out = |client: &Client| {
            client.reads_list()
                || user_agent.is_none()
                || announced.iter().flatten().any(|it| it == client)
                || client.recognition().sends(protocol, shape)
        };
        let by_program = by_program.and_then(|all| nonempty(all.into_iter().filter(is_borne_out)));
        let is_shared = |all: &Vec<Client>| all.iter().any(|it| it.name() != all[0].name());
        if let (None, Some(clients)) = (&by_program, announced.clone().filter(is_shared)) {
            return Fitting { clients, basis: Basis::SharedName };
        }
        // A flag can set a `User-Agent` to anything, so the program's own name comes first.
        if let Some(clients) = narrowest([by_program, announced]) {
            return Fitting {
                clients: with_layout(&clients).unwrap_or(clients),
                basis: Basis::Name,
            };
        }
        let in_process = self.in_process(process, program);
        // A name that the model does not know says that the layout is a coincidence.
        let candidates = match (user_agent, process, in_process) {
            (None, _, Some(clients)) => Some(clients),
            (None, None, None) => Some(self.0.clone()),
            _ => None,
        };
        let Some(mut alike) = candidates.and_then(|clients| with_layout(&clients)) else {
            return self.any_reader();
        };
        // Across runtimes, a client that reads no list would explain anything: blaming it is a guess.
        if alike.iter().any(|client| client.recognition().runtime != alike[0].recognition().runtime)
        {
            alike.retain(|client| client.reads_list());
        }
        Fitting { clients: alike, basis: Basis::Layout }
    }

    /// Whether the sender is a program that is known to take its proxy from the environment.
    pub(crate) fn knows_program(&self, signs: Signs<'_>) -> bool {
        let mut words = signs.user_agent.into_iter().flat_map(|it| it.split(' ').take(MAX_WORDS));
        self.by_program(signs.process, signs.program).is_some()
            || words.any(|word| self.by_name(Some(word), |it| it.program_agents).is_some())
    }

    /// Where the sender's proxy is set, if it is a program that has a setting of its own. Any of its
    /// `names` may tell.
    pub(crate) fn own_setting(&self, names: [Option<&str>; 3]) -> Option<&'static str> {
        let mut settings = self.0.iter().flat_map(|client| client.recognition().own_settings);
        let is_named = |signs| names.iter().flatten().any(|name| version_in(name, signs).is_some());
        settings.find(|setting| is_named(setting.signs)).map(|setting| setting.remark)
    }

    /// Every way of reading a list, for a client that may be none of those in the model.
    pub(crate) fn any_reader(&self) -> Fitting {
        let clients = self.0.iter().copied().filter(|client| client.reads_list()).collect();
        Fitting { clients, basis: Basis::Nothing }
    }

    /// Whether the sender's process is a JVM, or is not known at all.
    pub(crate) fn may_be_jvm(&self, process: Option<&str>, program: &Program) -> bool {
        let is_jvm = |client: &Client| client.dialect().is_jvm();
        process.is_none() || self.in_process(process, program).iter().flatten().any(is_jvm)
    }

    /// The clients that the name of the sender, or of its script, stands for.
    pub(crate) fn by_program(
        &self,
        process: Option<&str>,
        program: &Program,
    ) -> Option<Vec<Client>> {
        narrowest([
            self.by_name(program.script.as_deref(), |signs| signs.scripts),
            self.by_name(process, |signs| signs.programs),
            self.by_name(program.executable.as_deref(), |signs| signs.programs),
        ])
    }

    /// The clients whose runtime or library the sender has.
    pub(crate) fn in_process(
        &self,
        process: Option<&str>,
        program: &Program,
    ) -> Option<Vec<Client>> {
        let names = [process, program.executable.as_deref()];
        let runtimes = names.into_iter().map(|name| self.by_name(name, |signs| signs.runtime));
        let libraries =
            program.libraries.iter().map(|it| self.by_name(Some(it), |signs| signs.libraries));
        nonempty(runtimes.chain(libraries).flatten().flatten())
    }

    /// The clients that a process of this name may hold, if the name tells.
    pub fn named_by(&self, process: &str) -> Option<Vec<Client>> {
        let nothing_else = &Program::default();
        self.by_program(Some(process), nothing_else)
            .or_else(|| self.in_process(Some(process), nothing_else))
    }

    /// A process name that stands for the runtime of `image`, if the image is known.
    pub fn runtime_of_image(&self, image: &str) -> Option<&'static str> {
        let untagged = image.split('@').next()?;
        let name =
            untagged.rsplit_once(':').filter(|it| !it.1.contains('/')).map_or(untagged, |it| it.0);
        let mut ends = std::iter::successors(Some(name), |rest| Some(rest.split_once('/')?.1));
        let clients = ends.find_map(|end| self.by_name(Some(end), |signs| signs.images))?;
        clients.first()?.recognition().runtime.first().copied()
    }

    fn by_name(
        &self,
        name: Option<&str>,
        signs: fn(&Recognition) -> Patterns,
    ) -> Option<Vec<Client>> {
        let name = name?;
        nonempty(
            self.0.iter().copied().filter(|it| version_in(name, signs(it.recognition())).is_some()),
        )
    }

    /// The first word that names any client decides.
    fn by_user_agent(&self, user_agent: &str) -> Option<Vec<Client>> {
        user_agent.split(' ').take(MAX_WORDS).find_map(|word| {
            nonempty(self.0.iter().copied().filter(|&client| {
                version_in(word, client.recognition().user_agents).is_some_and(|version| {
                    Client::at(client.name(), version).is_none_or(|exact| exact == client)
                })
            }))
        })
    }
}

/// The first of these sets, narrowed by each later one that agrees with it.
fn narrowest<const N: usize>(sets: [Option<Vec<Client>>; N]) -> Option<Vec<Client>> {
    sets.into_iter().flatten().reduce(|first, later| {
        nonempty(first.iter().copied().filter(|client| later.contains(client))).unwrap_or(first)
    })
}

fn nonempty(clients: impl Iterator<Item = Client>) -> Option<Vec<Client>> {
    let clients = crate::wording::distinct(clients);
    (!clients.is_empty()).then_some(clients)
}
