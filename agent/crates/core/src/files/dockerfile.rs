//! Reads the variables that a Dockerfile leaves in its image, as Docker's builder does.

use proxywatch_dialects::{Value, is_proxy_setting};

use super::expansion::{Allowance, Expander, Variables};
use super::settings::{FileSettings, RemarkKind};
use super::text::{Broken, is_variable_name, mentions_proxy};

/// A file with more is not judged.
const MAX_STAGES: usize = 256;
const OTHER_INSTRUCTIONS: [&str; 10] = [
    "EXPOSE",
    "HEALTHCHECK",
    "LABEL",
    "MAINTAINER",
    "ONBUILD",
    "SHELL",
    "STOPSIGNAL",
    "USER",
    "VOLUME",
    "WORKDIR",
];

/// What one `FROM` and the instructions after it do.
#[derive(Default)]
struct Stage {
    name: Option<String>,
    /// The earlier stage that it starts from.
    base: Option<usize>,
    /// Each name and value that `ENV` sets, with its line.
    env: Vec<(String, Value, usize)>,
    /// What `$NAME` stands for, from `ARG` and `ENV` alike. The later instruction wins.
    variables: Variables,
    entry_point: Option<Vec<String>>,
    command: Option<Vec<String>>,
}

#[derive(Default)]
struct Build {
    escape: char,
    stages: Vec<Stage>,
    stage: Stage,
    /// The arguments that were declared before the first `FROM`, once that is passed.
    global_arguments: Option<Variables>,
    allowance: Allowance,
    settings: FileSettings,
}

pub(super) fn read(text: &str) -> Result<FileSettings, Broken> {
    let escape = escape_character(text);
    let mut build = Build { escape, ..Build::default() };
    let mut lines = (1..).zip(text.lines());
    while let Some((line, instruction)) = next_instruction(&mut lines, escape) {
        let (keyword, rest) = instruction.split_once([' ', '\t']).unwrap_or((&instruction, ""));
        let rest = rest.trim();
        match &*keyword.to_ascii_uppercase() {
            "FROM" => build.start_stage(rest, line)?,
            "ARG" => build.declare_arguments(rest, line)?,
            "ENV" => build.set_variables(rest, line)?,
            "ENTRYPOINT" => build.stage.entry_point = Some(command_words(rest)),
            "CMD" => build.stage.command = Some(command_words(rest)),
            "RUN" | "COPY" | "ADD" => {
                for end in words(rest, escape).into_iter().filter_map(here_document_end) {
                    lines.find(|(_, text)| text.trim_start_matches('\t') == end);
                }
            }
            known if OTHER_INSTRUCTIONS.contains(&known) || !mentions_proxy(&instruction) => {}
            _ => return Err(Broken::at(line, "Docker knows no such instruction")),
        }
    }
    Ok(build.finish())
}

/// A directive among the first comments can make it a backtick.
fn escape_character(text: &str) -> char {
    let mut directives = text.lines().map_while(|line| line.strip_prefix('#')?.split_once('='));
    let is_backtick = directives
        .any(|(key, value)| key.trim().eq_ignore_ascii_case("escape") && value.trim() == "`");
    if is_backtick { '`' } else { '\\' }
}

/// Joins continued lines, whose indentation stays. Comments and empty lines between them do not.
fn next_instruction<'a>(
    lines: &mut impl Iterator<Item = (usize, &'a str)>,
    escape: char,
) -> Option<(usize, String)> {
    let mut lines =
        lines.filter(|(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
    let (number, first) = lines.next()?;
    let (mut instruction, mut line) = (String::new(), first.trim_start());
    while let Some(start) = line.trim_end_matches([' ', '\t']).strip_suffix(escape) {
        instruction.push_str(start);
        line = lines.next().map_or("", |(_, next)| next);
    }
    Some((number, instruction + line))
}

/// Splits at white space outside quotes. The quotes and escapes stay.
fn words(text: &str, escape: char) -> Vec<&str> {
    let (mut quote, mut is_escaped) = (None, false);
    let separates = |c: char| {
        if std::mem::take(&mut is_escaped) {
            return false;
        }
        match quote {
            Some(open) if open == c => quote = None,
            None if c == '"' || c == '\'' => quote = Some(c),
            _ => is_escaped = c == escape && quote != Some('\''),
        }
        quote.is_none() && c.is_whitespace()
    };
    text.split(separates).filter(|word| !word.is_empty()).collect()
}

fn here_document_end(word: &str) -> Option<&str> {
    let end = word.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix("<<")?;
    Some(end.trim_start_matches('-').trim_matches(['"', '\'']))
        .filter(|end| !end.is_empty() && !end.contains('<'))
}

/// The words of a command, whether it is a JSON array or a line for the shell.
fn command_words(text: &str) -> Vec<String> {
    let words = match text.strip_prefix('[') {
        Some(array) => array.split('"').skip(1).step_by(2).map(str::to_owned).collect(),
        None => shlex::split(text).unwrap_or_default(),
    };
    words.into_iter().skip_while(|word: &String| word == "exec").collect()
}

impl Build {
    fn expand(&mut self, word: &str, line: usize) -> Result<Value, Broken> {
        let value = Expander::for_dockerfile(&self.stage.variables, self.escape).word(word);
        let value = value.ok_or_else(|| Broken::at(line, "a quote is never closed"))?;
        self.allowance.spend(&value, line)?;
        Ok(value)
    }

    /// The present stage and those that it is built on, the oldest first.
    fn lineage(&self) -> Vec<&Stage> {
        let base = |stage: &&Stage| self.stages.get(stage.base?);
        let mut stages: Vec<_> = std::iter::successors(Some(&self.stage), base).collect();
        stages.reverse();
        stages
    }

    fn start_stage(&mut self, rest: &str, line: usize) -> Result<(), Broken> {
        if self.stages.len() >= MAX_STAGES {
            return Err(Broken::at(line, format!("there are more than {MAX_STAGES} stages")));
        }
        let globals = self.global_arguments.get_or_insert_with(|| self.stage.variables.clone());
        let expander = Expander::for_dockerfile(globals, self.escape);
        let mut words = rest.split_whitespace().filter(|word| !word.starts_with("--"));
        let image = words.next().and_then(|image| expander.word(image)).unwrap_or_default();
        let image = image.known().unwrap_or_default();
        let is_base =
            |stage: &Stage| stage.name.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(image));
        self.stages.push(std::mem::take(&mut self.stage));
        self.stage.base = self.stages.iter().rposition(is_base);
        self.stage.name = words.nth(1).map(str::to_owned);
        let inherited = self.stage.base.map(|base| self.stages[base].variables.clone());
        self.stage.variables = inherited.unwrap_or_default();
        self.stage.variables.values().try_for_each(|value| self.allowance.spend(value, line))?;
        Ok(())
    }

    /// An argument is not in the image, but `ENV` can take its value.
    fn declare_arguments(&mut self, rest: &str, line: usize) -> Result<(), Broken> {
        for word in words(rest, self.escape) {
            let (name, default) = match word.split_once('=') {
                Some((name, default)) => (name, Some(self.expand(default, line)?)),
                None => (word, self.global_arguments.as_ref().and_then(|it| it.get(word).cloned())),
            };
            self.allowance.spend(&Value::default(), line)?;
            // An empty default only says that the builder gives the value.
            let is_open = |it: &Value| it.known() == Some("");
            let default = default.map(|it| if is_open(&it) { Value::unknown() } else { it });
            self.stage.variables.extend(default.map(|default| (name.to_owned(), default)));
        }
        Ok(())
    }

    fn set_variables(&mut self, rest: &str, line: usize) -> Result<(), Broken> {
        let words = words(rest, self.escape);
        let pairs = if words.first().is_some_and(|first| first.contains('=')) {
            let pairs = words.iter().map(|word| word.split_once('=')).collect::<Option<Vec<_>>>();
            pairs.ok_or(
                "Docker refuses a word without = in ENV; put quotes around a value with spaces",
            )
        } else {
            let pair = rest.split_once([' ', '\t']).map(|(name, value)| (name, value.trim_ascii()));
            pair.map(|pair| vec![pair]).ok_or("Docker refuses an ENV without a value")
        };
        // Each value sees the variables as they were before the instruction.
        let mut expanded = Vec::new();
        for (name, value) in pairs.map_err(|reason| Broken::at(line, reason))? {
            let name = name.trim_matches(['"', '\'']);
            if is_proxy_setting(name) && value.starts_with("= ") {
                let kind = RemarkKind::Dropped { fix: "Remove the spaces around the =." };
                let summary = format!("Docker takes the = after {name} for a part of its value");
                self.settings.remark(line, kind, summary);
            } else if !is_variable_name(name) && mentions_proxy(name) {
                return Err(Broken::at(line, "a variable's name has a stray character"));
            }
            expanded.push((name.to_owned(), self.expand(value, line)?, line));
        }
        self.stage
            .variables
            .extend(expanded.iter().map(|(name, value, _)| (name.clone(), value.clone())));
        self.stage.env.extend(expanded);
        Ok(())
    }

    /// Only the last stage becomes the image.
    fn finish(mut self) -> FileSettings {
        let mut settings = std::mem::take(&mut self.settings);
        let lineage = self.lineage();
        for (name, value, line) in lineage.iter().flat_map(|stage| &stage.env) {
            settings.set(name, value, *line);
        }
        let entry_point = lineage.iter().rev().find_map(|stage| stage.entry_point.as_ref());
        let command = lineage.iter().rev().find_map(|stage| stage.command.as_ref());
        settings.command = entry_point.into_iter().chain(command).flatten().cloned().collect();
        settings
    }
}
