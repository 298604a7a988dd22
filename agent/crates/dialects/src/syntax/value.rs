//! The value of a variable, as far as a file or a spec tells it.

/// The value of a variable, with any password that it has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// All of it is known.
    Known(String),
    /// Between each two of these parts stands something that only the running process knows.
    Unknown(Vec<String>),
}

impl Default for Value {
    fn default() -> Self {
        Self::Known(String::new())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Known(text.to_owned())
    }
}

impl Value {
    /// One of which nothing is known.
    pub fn unknown() -> Self {
        Self::Unknown(vec![String::new(); 2])
    }

    /// Its text, if all of that is known.
    pub fn known(&self) -> Option<&str> {
        match self {
            Self::Known(text) => Some(text),
            Self::Unknown(_) => None,
        }
    }

    /// What is known of its start.
    pub fn start(&self) -> &str {
        self.parts().first().map_or("", String::as_str)
    }

    /// What is known of its end.
    pub fn end(&self) -> &str {
        self.parts().last().map_or("", String::as_str)
    }

    /// Adds `text` to its end.
    pub fn push_str(&mut self, text: &str) {
        match self {
            Self::Known(end) => end.push_str(text),
            Self::Unknown(parts) => parts.iter_mut().rev().take(1).for_each(|it| it.push_str(text)),
        }
    }

    /// Adds `c` to its end.
    pub fn push(&mut self, c: char) {
        self.push_str(c.encode_utf8(&mut [0; 4]));
    }

    /// Adds `other` to its end.
    pub fn append(&mut self, other: &Self) {
        self.push_str(other.start());
        let Self::Unknown(more) = other else { return };
        let mut parts = match std::mem::take(self) {
            Self::Known(text) => vec![text],
            Self::Unknown(parts) => parts,
        };
        parts.extend(more.iter().skip(1).cloned());
        *self = Self::Unknown(parts);
    }

    /// What follows `start`, if it is known to start so.
    pub fn after(&self, start: &str) -> Option<Self> {
        let rest = self.start().strip_prefix(start)?.to_owned();
        Some(match self {
            Self::Known(_) => Self::Known(rest),
            Self::Unknown(parts) => {
                Self::Unknown([rest].into_iter().chain(parts.iter().skip(1).cloned()).collect())
            }
        })
    }

    /// Roughly how many bytes this holds.
    pub fn size(&self) -> usize {
        let gaps = self.parts().len().saturating_sub(1);
        self.parts().iter().map(String::len).sum::<usize>() + gaps * size_of::<String>()
    }

    fn parts(&self) -> &[String] {
        match self {
            Self::Known(text) => std::slice::from_ref(text),
            Self::Unknown(parts) => parts,
        }
    }
}
