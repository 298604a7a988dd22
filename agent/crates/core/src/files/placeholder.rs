//! Recognises text that a tool or a person is yet to fill in.

use proxywatch_dialects::{is_list, is_property, names_proxy};

const TEMPLATE_ENDINGS: [&str; 10] =
    [".erb", ".gotmpl", ".in", ".j2", ".jinja", ".jinja2", ".template", ".tftpl", ".tmpl", ".tpl"];
const TEMPLATE_MARKS: [&str; 4] = ["{{", "{%", "<%", "%{"];
/// How SOPS, vals and 1Password start what they put in place of a value.
const SECRET_REFERENCES: [&str; 4] = ["ENC[", "ref+", "secretref+", "op://"];

/// Whether the file at `path` is rendered before anything reads it.
pub(super) fn is_template(path: &str) -> bool {
    TEMPLATE_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

/// Whether the `value` of the setting called `name` is to be replaced, whatever kind of file has it.
pub(super) fn is_placeholder(name: &str, value: &str) -> bool {
    let value = without_credentials(name, value).replace("<local>", "");
    let is_shouted = |word: &str| {
        word.contains('_') && word.bytes().all(|b| b.is_ascii_uppercase() || b"_@".contains(&b))
    };
    // Nothing in it could be a scheme, a domain or a port.
    let is_mere_word = names_proxy(name)
        && !is_property(name)
        && !value.is_empty()
        && !value.contains(|c: char| c.is_ascii_digit() || c == '.')
        && !value.contains("//");
    is_mere_word
        || TEMPLATE_MARKS.iter().any(|mark| value.contains(mark))
        || (value.contains('<') && value.contains('>'))
        || value.split([',', ':', '/']).any(|word| is_shouted(word) || word.starts_with("__"))
        || value.trim_end_matches('/').to_ascii_lowercase().ends_with(":port")
}

/// The same in YAML. Kubernetes expands only `$(NAME)`, so any other `$` is there for another tool.
pub(super) fn is_placeholder_in_yaml(name: &str, value: &str) -> bool {
    let is_foreign = |after: &str| match after.strip_prefix('(') {
        Some(inside) => inside.split(')').next().is_some_and(|name| name.contains(['.', ' '])),
        None => true,
    };
    value.contains("${")
        || SECRET_REFERENCES.iter().any(|start| value.starts_with(start))
        || (value.starts_with("vault:") && value.contains('#'))
        || without_credentials(name, value).split('$').skip(1).any(is_foreign)
        || (!value.contains("$(") && is_placeholder(name, value))
}

/// A password may have any character.
fn without_credentials<'a>(name: &str, value: &'a str) -> &'a str {
    value.rsplit_once('@').filter(|it| !is_list(name) && !it.1.is_empty()).map_or(value, |it| it.1)
}
