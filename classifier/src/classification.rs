//! The answer, and what it rests on.

use std::borrow::Cow;
use std::fmt;
use std::sync::OnceLock;

use smallvec::SmallVec;

use crate::{Class, Status};

/// How strong a piece of evidence is. A greater level outranks a lesser one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "snake_case")]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Level {
    /// A known wording.
    Message,
    /// A vendor's code, by name, or by number where the API is known.
    Code,
    /// A pool's [`Token`](crate::Token).
    Token,
}

/// The words that decided a class.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Evidence {
    /// How strong they are.
    pub level: Level,
    /// The words, without colour codes.
    pub text: String,
    /// Their line, from 1. Only a line feed counts as a line's end.
    pub line: u64,
}

/// Evidence as the scanner keeps it. Any token or code fits with no allocation.
#[derive(Clone)]
pub(crate) struct Excerpt {
    level: Level,
    text: SmallVec<[u8; 96]>,
    pub line: u64,
    /// Made when it is first asked for.
    shown: OnceLock<Evidence>,
}

impl Excerpt {
    /// With no memory for a long text, this keeps its start.
    pub fn new(level: Level, whole: &[u8], line: u64) -> Self {
        let mut text = SmallVec::new();
        let _ = text.try_reserve_exact(whole.len());
        text.extend_from_slice(&whole[..whole.len().min(text.capacity())]);
        let shown = OnceLock::new();
        Self {
            level,
            text,
            line,
            shown,
        }
    }

    fn shown(&self) -> &Evidence {
        self.shown.get_or_init(|| Evidence {
            level: self.level,
            text: String::from_utf8_lossy(&self.text).into_owned(),
            line: self.line,
        })
    }
}

impl fmt::Debug for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shown().fmt(f)
    }
}

impl PartialEq for Excerpt {
    fn eq(&self, other: &Self) -> bool {
        self.shown() == other.shown()
    }
}

impl Eq for Excerpt {}

#[cfg(feature = "serde")]
impl serde::Serialize for Excerpt {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.shown().serialize(to)
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Excerpt {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let Evidence { level, text, line } = Evidence::deserialize(from)?;
        Ok(Self::new(level, text.as_bytes(), line))
    }
}

/// A class, with its evidence or a hint.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Classification {
    class: Class,
    status: Status,
    evidence: Option<Excerpt>,
    hint: Option<Cow<'static, str>>,
}

impl Classification {
    pub(crate) fn new(class: Class, evidence: Option<Excerpt>, hint: Option<&'static str>) -> Self {
        Self {
            class,
            status: class.status(),
            evidence,
            hint: hint.map(Cow::Borrowed),
        }
    }

    /// The line of the evidence, if there is any. This does not allocate.
    pub(crate) fn evidence_line(&self) -> Option<u64> {
        self.evidence.as_ref().map(|evidence| evidence.line)
    }

    /// The cause.
    pub fn class(&self) -> Class {
        self.class
    }

    /// The status that a caller should get.
    pub fn status(&self) -> Status {
        self.status
    }

    /// What decided the class. There is none if no token, code or known message was found.
    ///
    /// Unlike the rest of this type, it allocates.
    pub fn evidence(&self) -> Option<&Evidence> {
        self.evidence.as_ref().map(Excerpt::shown)
    }

    /// In a failure without evidence, the word that suggests a refusal which lacks its token:
    /// "memory", "alloc" or "pool".
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }
}
