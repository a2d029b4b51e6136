//! Paths and arguments in JSON: a string where they are UTF-8, and otherwise an array of bytes.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use serde::{Deserialize, Serialize};

/// Any bytes that a path or an argument can hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum OsText {
    Text(String),
    Bytes(Vec<u8>),
}

impl Default for OsText {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl OsText {
    pub fn of(text: impl Into<OsString>) -> Self {
        text.into()
            .into_string()
            .map_or_else(|bytes| Self::Bytes(bytes.into_vec()), Self::Text)
    }

    pub fn get(&self) -> OsString {
        match self.clone() {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => OsString::from_vec(bytes),
        }
    }
}

/// For `#[serde(with)]` on an optional path.
pub(crate) mod optional {
    use std::path::PathBuf;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::OsText;

    pub fn serialize<S: Serializer>(path: &Option<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
        path.as_ref().map(OsText::of).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<PathBuf>, D::Error> {
        Ok(Option::<OsText>::deserialize(from)?.map(|text| text.get().into()))
    }
}

/// For `#[serde(with)]` on a list of paths.
pub(crate) mod list {
    use std::path::PathBuf;

    use serde::{Deserialize, Deserializer, Serializer};

    use super::OsText;

    pub fn serialize<S: Serializer>(paths: &[PathBuf], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(paths.iter().map(OsText::of))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<PathBuf>, D::Error> {
        Ok(Vec::<OsText>::deserialize(from)?
            .iter()
            .map(|text| text.get().into())
            .collect())
    }
}
