//! Labels, in forms that can be kept when the host has no memory left.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use triomphe::ThinArc;

use crate::figures::PoolConfig;

/// Stands for the part of a label that there was no memory to keep.
pub(crate) const ELLIPSIS: &str = "…";

/// A label and the pool that it was charged to. A clone allocates nothing.
#[derive(Clone)]
pub(crate) struct Label(ThinArc<Arc<PoolConfig>, u8>);

impl Label {
    /// `None` if there is no memory for it.
    pub(crate) fn try_new(pool: &Arc<PoolConfig>, text: &str) -> Option<Self> {
        let shared = ThinArc::try_from_header_and_slice(Arc::clone(pool), text.as_bytes());
        shared.ok().map(Self)
    }

    pub(crate) fn new(pool: &Arc<PoolConfig>, text: &str) -> Self {
        let pool = Arc::clone(pool);
        Self(ThinArc::from_header_and_slice(pool, text.as_bytes()))
    }

    #[inline]
    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0.slice
    }

    pub(crate) fn as_str(&self) -> &str {
        str::from_utf8(self.as_bytes()).expect("it was made from a string")
    }

    pub(crate) fn pool(&self) -> &Arc<PoolConfig> {
        &self.0.header.header
    }
}

impl PartialEq for Label {
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes() && self.pool().name == other.pool().name
    }
}

impl Eq for Label {}

impl Hash for Label {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_bytes().hash(state);
    }
}

impl Borrow<[u8]> for Label {
    fn borrow(&self) -> &[u8] {
        self.as_bytes()
    }
}

/// The label of a refused request, which may never have been charged.
#[derive(Clone)]
pub(crate) enum RequestLabel {
    Inline {
        length: u8,
        bytes: [u8; Self::INLINE],
    },
    Shared(Label),
}

impl RequestLabel {
    const INLINE: usize = 38;

    /// Keeps `text` inline if it fits, or else as `share` gives it, or else cut short.
    pub(crate) fn new(text: &str, share: impl FnOnce() -> Option<Label>) -> Self {
        if text.len() <= Self::INLINE {
            return Self::inline(text, "");
        }
        let start = || &text[..text.floor_char_boundary(Self::INLINE - ELLIPSIS.len())];
        share().map_or_else(|| Self::inline(start(), ELLIPSIS), Self::Shared)
    }

    fn inline(start: &str, end: &str) -> Self {
        let (mut bytes, length) = ([0; Self::INLINE], start.len() + end.len());
        bytes[..start.len()].copy_from_slice(start.as_bytes());
        bytes[start.len()..length].copy_from_slice(end.as_bytes());
        let length = length as u8;
        Self::Inline { length, bytes }
    }

    pub(crate) fn as_str(&self) -> &str {
        match self {
            Self::Inline { length, bytes } => {
                str::from_utf8(&bytes[..usize::from(*length)]).expect("it was made from strings")
            }
            Self::Shared(label) => label.as_str(),
        }
    }
}

impl PartialEq for RequestLabel {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for RequestLabel {}
