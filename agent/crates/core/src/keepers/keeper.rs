//! One keeper, and the words for it.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use proxywatch_dialects::{Edit, Fix, is_list};
use serde::{Deserialize, Serialize};

use super::platforms::{NodePart, PLACES, Platform};
use super::tools::{ADMISSION, ADMISSION_ON_AKS, TOOLS};

use super::terms::{KeeperKind, Terms};

/// What writes a setting.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Keeper {
    /// What sort of thing it is.
    pub kind: KeeperKind,
    /// Its entry in the tables.
    pub tool: String,
    /// The release, application, object or file.
    pub name: String,
    /// The namespace of that.
    pub namespace: Option<String>,
    /// For admission, what tells apart the values that it gives.
    pub digest: Option<String>,
}

impl Keeper {
    fn new(terms: &Terms, name: String, namespace: Option<String>) -> Self {
        Self { kind: terms.kind, tool: terms.id.to_owned(), name, namespace, digest: None }
    }

    /// That of an object, if its labels, annotations, owners or field managers show one.
    pub fn of_object(meta: &ObjectMeta) -> Option<Self> {
        TOOLS.iter().find_map(|tool| {
            let (name, namespace) = tool.mark.read(meta)?;
            Some(Self::new(&tool.terms, name, namespace))
        })
    }

    /// That of a `part` of a node, which may be known to run a `platform`.
    pub fn on_node(part: NodePart<'_>, platform: Option<Platform>) -> Option<Self> {
        let place = PLACES.iter().find(|place| place.holds(part, platform))?;
        Some(Self::new(&place.terms, place.name.to_owned(), None))
    }

    /// Whichever of the webhooks and policies called `name` gives pods the values with this `digest`.
    pub fn of_admission(name: &str, digest: String, platform: Option<Platform>) -> Self {
        let terms = if platform == Some(Platform::Aks) { &ADMISSION_ON_AKS } else { &ADMISSION };
        Self { digest: Some(digest), ..Self::new(terms, name.to_owned(), None) }
    }

    /// One that another version of proxywatch has written may have none.
    fn terms(&self) -> Option<&'static Terms> {
        let of_tools = TOOLS.iter().map(|tool| &tool.terms);
        let of_places = PLACES.iter().map(|place| &place.terms);
        let mut all = of_tools.chain(of_places).chain([&ADMISSION, &ADMISSION_ON_AKS]);
        all.find(|terms| terms.id == self.tool)
    }

    /// Where and how to make a change, in whole sentences.
    pub fn instruction(&self) -> String {
        let how = self.terms().map_or("Make the change in {}.", |terms| terms.instruction);
        how.replace("{}", &self.to_string())
    }

    /// Whether it has fields of its own in place of the variables.
    pub fn has_fields(&self) -> bool {
        self.terms().is_some_and(|terms| terms.fields.is_some())
    }

    /// `fix`, with its fields in place of the variables. One field gives both letter cases.
    pub fn in_own_terms(&self, fix: &Fix) -> Fix {
        let Some([http, https, list]) = self.terms().and_then(|terms| terms.fields) else {
            return fix.clone();
        };
        let field = |edit: &Edit| match edit.variable() {
            name if is_list(name) => list,
            name if name.eq_ignore_ascii_case("http_proxy") => http,
            _ => https,
        };
        let edits = fix.edits.iter().filter(|edit| !matches!(edit, Edit::Align { .. }));
        let edits = edits.map(|edit| edit.clone().renamed(field(edit))).collect();
        Fix { edits, remarks: fix.remarks.clone() }
    }
}

impl fmt::Display for Keeper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = self.namespace.as_ref().map(|it| format!("{it}/")).unwrap_or_default();
        let title = self.terms().map_or("{}", |terms| terms.title);
        f.write_str(&title.replace("{}", &(namespace + &self.name)))
    }
}
