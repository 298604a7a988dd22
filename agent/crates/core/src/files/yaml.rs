//! Reads YAML and JSON into a tree that knows its lines.

use std::collections::HashMap;
use std::rc::Rc;

use granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle};
use proxywatch_dialects::printable;

use super::text::Broken;

/// What an alias stands for counts again each time, so a walk of the tree is bounded too.
const MAX_NODES: usize = 1_000_000;
const MAX_DEPTH: usize = 64;

/// A value, and the line on which it starts.
#[derive(Debug)]
pub(super) struct YamlNode {
    pub line: usize,
    value: YamlValue,
    /// How many nodes it has, itself included.
    size: usize,
    /// How many levels are below it.
    height: usize,
}

#[derive(Debug)]
enum YamlValue {
    Null,
    Text(Box<str>),
    List(Vec<Rc<YamlNode>>),
    /// Keys and values in turn.
    Mapping(Vec<Rc<YamlNode>>),
}

impl YamlNode {
    pub fn text(&self) -> Option<&str> {
        if let YamlValue::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn items(&self) -> impl Iterator<Item = &Self> {
        let items = if let YamlValue::List(items) = &self.value { &items[..] } else { &[] };
        items.iter().map(AsRef::as_ref)
    }

    /// Its keys and values, with those that `<<` merges in. Of two with one key, the later holds.
    pub fn entries(&self) -> Vec<(&Self, &Self)> {
        let nodes = if let YamlValue::Mapping(nodes) = &self.value { &nodes[..] } else { &[] };
        let pairs = nodes.as_chunks().0.iter().map(|[key, value]| (&**key, &**value));
        let (merges, own): (Vec<_>, Vec<_>) = pairs.partition(|(key, _)| key.text() == Some("<<"));
        let sources: Vec<_> =
            merges.into_iter().flat_map(|(_, source)| source.items().chain([source])).collect();
        sources.into_iter().rev().flat_map(Self::entries).chain(own).collect()
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let YamlValue::Mapping(nodes) = &self.value else { return None };
        let named = |wanted| {
            let pairs = nodes.as_chunks().0.iter();
            pairs.filter(move |[name, _]| name.text() == Some(wanted)).map(|[_, value]| &**value)
        };
        let mut merged = named("<<").flat_map(|source| source.items().chain([source]));
        named(key).next_back().or_else(|| merged.find_map(|source| source.get(key)))
    }

    /// The node at the end of `keys`.
    pub fn at(&self, keys: &[&str]) -> Option<&Self> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    pub fn text_at(&self, keys: &[&str]) -> Option<&str> {
        self.at(keys)?.text()
    }

    pub fn items_at<'a>(&'a self, keys: &[&str]) -> impl Iterator<Item = &'a Self> + use<'a> {
        self.at(keys).into_iter().flat_map(Self::items)
    }

    /// Its items, or its keys and values.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        let nodes = match &self.value {
            YamlValue::List(nodes) | YamlValue::Mapping(nodes) => &nodes[..],
            _ => &[],
        };
        nodes.iter().map(AsRef::as_ref)
    }
}

/// The documents of `text`, one at a time. Like kubectl it parts them first, so a broken one does
/// not hide the next.
pub(super) fn documents(text: &str) -> impl Iterator<Item = Result<Rc<YamlNode>, Broken>> {
    let (mut rest, mut lines_before) = (text, 0);
    let parts = std::iter::from_fn(move || {
        let is_marker = |at: &usize| rest[at + 4..].chars().next().is_none_or(char::is_whitespace);
        let marker = rest.match_indices("\n---").map(|(at, _)| at).find(is_marker);
        let (part, after) = rest.split_at(marker.map_or(rest.len(), |at| at + 1));
        let offset = lines_before;
        (rest, lines_before) = (after, offset + part.matches('\n').count());
        (!part.is_empty()).then_some((part, offset))
    });
    parts.flat_map(|(part, offset)| match parse(part, offset) {
        Ok(roots) => roots.into_iter().map(Ok).collect(),
        Err(broken) => vec![Err(broken)],
    })
}

/// The document that is written inside the text of `node`, as a block.
pub(super) fn embedded(node: &YamlNode) -> Option<Rc<YamlNode>> {
    parse(node.text()?, node.line.saturating_sub(1))
        .ok()?
        .pop()
        .filter(|root| root.text().is_none())
}

/// A list or a mapping whose end has not come yet.
struct OpenNode {
    line: usize,
    anchor: usize,
    children: Vec<Rc<YamlNode>>,
}

fn parse(text: &str, lines_before: usize) -> Result<Vec<Rc<YamlNode>>, Broken> {
    let (mut roots, mut open, mut anchors) = (Vec::new(), Vec::<OpenNode>::new(), HashMap::new());
    let mut nodes = 0;
    let mut options = Options::default();
    options.strict_indentation = false;
    // A parser that keeps comments refuses a long run of them.
    options.emit_comments = false;
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| {
            let line = lines_before + error.marker().line();
            if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
                return too_deep(line);
            }
            // What the parser quotes from the file may be a part of a password.
            let cause = error.info();
            let cause = cause.split(['`', '"']).next().unwrap_or_default().trim_end();
            let reason = format!("it is not valid YAML or JSON: {}", printable(cause.as_bytes()));
            Broken::at(line, reason.trim_end_matches([':', ' ']))
        })?;
        let line = lines_before + span.start.line();
        let leaf = |value| Rc::new(YamlNode { line, value, size: 1, height: 0 });
        let (node, anchor) = match event {
            Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => {
                open.push(OpenNode { line, anchor, children: Vec::new() });
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(OpenNode { line, anchor, mut children }) = open.pop() else { continue };
                children.shrink_to_fit();
                let size = 1 + children.iter().map(|child| child.size).sum::<usize>();
                let height = 1 + children.iter().map(|child| child.height).max().unwrap_or(0);
                let is_list = matches!(event, Event::SequenceEnd);
                let value =
                    if is_list { YamlValue::List(children) } else { YamlValue::Mapping(children) };
                nodes -= size - 1;
                (Rc::new(YamlNode { line, value, size, height }), anchor)
            }
            Event::Scalar(text, ScalarStyle::Plain, anchor, _)
                if ["", "~", "null", "Null", "NULL"].contains(&&*text) =>
            {
                (leaf(YamlValue::Null), anchor)
            }
            Event::Scalar(text, _, anchor, _) => (leaf(YamlValue::Text(text.into())), anchor),
            Event::Alias(anchor) => {
                (anchors.get(&anchor).map_or_else(|| leaf(YamlValue::Null), Rc::clone), 0)
            }
            _ => continue,
        };
        nodes += node.size;
        if nodes > MAX_NODES {
            return Err(Broken::at(line, format!("a document has more than {MAX_NODES} values")));
        } else if open.len() + node.height > MAX_DEPTH {
            return Err(too_deep(line));
        }
        if anchor != 0 {
            anchors.insert(anchor, Rc::clone(&node));
        }
        open.last_mut().map_or(&mut roots, |parent| &mut parent.children).push(node);
    }
    Ok(roots)
}

fn too_deep(line: usize) -> Broken {
    Broken::at(line, format!("it is nested more than {MAX_DEPTH} deep"))
}
