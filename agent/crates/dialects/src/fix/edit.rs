//! What to change, in terms that hold whatever the present value is.

use serde::{Deserialize, Serialize};

use crate::syntax::ListFlaw;

/// A merged fix stops growing here. Two letter cases take an edit each for every target.
const MAX_EDITS: usize = 512;
const MAX_REMARKS: usize = 8;
const HAS_NO_ROOM: &str = "More entries are needed than one fix holds, so look again afterwards.";

/// One change to one variable, or to a JVM property with its `-D`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
#[expect(missing_docs, reason = "the variants describe their fields")]
pub enum Edit {
    /// Puts an entry into a list.
    Add { variable: String, entry: String },
    /// Takes an entry out of a list.
    Remove { variable: String, entry: String },
    /// Writes a list without a flaw.
    Repair { variable: String, flaw: ListFlaw },
    /// Gives a list the entries that it has in other letter cases. The JVM's list gets those of
    /// the property that no JVM reads, or else those of the variables.
    Align { variable: String },
    /// Gives a value to a setting that is no list.
    Set { variable: String, value: String },
}

impl Edit {
    pub(crate) fn add(variable: &str, entry: &str) -> Self {
        Self::Add { variable: variable.to_owned(), entry: entry.to_owned() }
    }

    pub(crate) fn remove(variable: &str, entry: &str) -> Self {
        Self::Remove { variable: variable.to_owned(), entry: entry.to_owned() }
    }

    pub(crate) fn align(variable: &str) -> Self {
        Self::Align { variable: variable.to_owned() }
    }

    pub(crate) fn set(variable: &str, value: &str) -> Self {
        Self::Set { variable: variable.to_owned(), value: value.to_owned() }
    }

    /// What it changes.
    pub fn variable(&self) -> &str {
        let (Self::Add { variable, .. }
        | Self::Remove { variable, .. }
        | Self::Repair { variable, .. }
        | Self::Align { variable }
        | Self::Set { variable, .. }) = self;
        variable
    }

    /// Whether it takes nothing from the value that it is made to.
    pub fn only_adds(&self) -> bool {
        !matches!(self, Self::Set { .. } | Self::Remove { .. })
    }

    /// The same edit, to a setting that goes by another `name`.
    #[must_use]
    pub fn renamed(mut self, name: &str) -> Self {
        let (Self::Add { variable, .. }
        | Self::Remove { variable, .. }
        | Self::Repair { variable, .. }
        | Self::Align { variable }
        | Self::Set { variable, .. }) = &mut self;
        name.clone_into(variable);
        self
    }

    /// Its entry or its value.
    pub(crate) fn text(&self) -> &str {
        match self {
            Self::Add { entry: text, .. }
            | Self::Remove { entry: text, .. }
            | Self::Set { value: text, .. } => text,
            Self::Repair { .. } | Self::Align { .. } => "",
        }
    }

    /// Whether there is no place for `other` beside it. A variable can be set only once.
    fn displaces(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Set { .. }, Self::Set { .. }) => self.variable() == other.variable(),
            _ => self == other,
        }
    }
}

/// What ends a fault.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fix {
    /// They are to be made together, in any order.
    pub edits: Vec<Edit>,
    /// Whole sentences, for what no edit can do.
    pub remarks: Vec<String>,
}

impl From<Vec<Edit>> for Fix {
    fn from(edits: Vec<Edit>) -> Self {
        Self { edits, remarks: Vec::new() }
    }
}

impl Fix {
    /// One that has to be carried out by hand.
    pub fn by_hand(sentence: impl Into<String>) -> Self {
        Self::default().noting([sentence])
    }

    /// The same, with further remarks.
    #[must_use]
    pub fn noting(mut self, remarks: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.remarks.extend(remarks.into_iter().map(Into::into));
        self
    }

    /// Makes it end all that `other` ends too.
    pub fn merge(&mut self, other: &Self) {
        let is_new = |new: &&Edit| !self.edits.iter().any(|old| old.displaces(new));
        let new: Vec<_> = other.edits.iter().filter(is_new).cloned().collect();
        let has_room = self.edits.is_empty() || self.edits.len() + new.len() <= MAX_EDITS;
        if has_room {
            self.edits.extend(new);
        } else if !self.remarks.iter().any(|remark| remark == HAS_NO_ROOM) {
            self.remarks.push(HAS_NO_ROOM.to_owned());
        }
        for remark in &other.remarks {
            if self.remarks.len() < MAX_REMARKS && !self.remarks.contains(remark) {
                self.remarks.push(remark.clone());
            }
        }
    }

    /// Roughly how many bytes this holds.
    pub fn size(&self) -> usize {
        let edits =
            self.edits.iter().map(|it| size_of::<Edit>() + it.variable().len() + it.text().len());
        edits.chain(self.remarks.iter().map(String::len)).sum()
    }
}
