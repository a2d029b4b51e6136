//! Lists of texts as one string.
//!
//! In a shared library each `&str` of a table costs 40 bytes besides its text, and the core library
//! has to be small.

/// Texts that stand end to end. [`pack!`] makes one from a constant list.
#[derive(Clone, Copy)]
pub(crate) struct Packed {
    pub all: &'static str,
    /// Where each text starts in `all`, and where the last one ends.
    pub bounds: &'static [u16],
}

impl Packed {
    #[inline]
    pub fn bytes(self, index: usize) -> &'static [u8] {
        &self.all.as_bytes()[self.bounds[index].into()..self.bounds[index + 1].into()]
    }

    #[inline]
    pub fn get(self, index: usize) -> &'static str {
        &self.all[self.bounds[index].into()..self.bounds[index + 1].into()]
    }
}

/// Where each of `texts` would start, end to end. `N` is one more than their number.
pub(crate) const fn bounds<const N: usize>(texts: &[&str]) -> [u16; N] {
    let (mut bounds, mut index) = ([0_u16; N], 0);
    while index < texts.len() {
        bounds[index + 1] = bounds[index].strict_add(texts[index].len() as u16);
        index += 1;
    }
    bounds
}

/// The `N` bytes of `texts`, end to end.
pub(crate) const fn concatenate<const N: usize>(mut texts: &[&str]) -> [u8; N] {
    let (mut all, mut start) = ([0; N], 0);
    while let [text, rest @ ..] = texts {
        let room = all.split_at_mut(start).1.split_at_mut(text.len()).0;
        room.copy_from_slice(text.as_bytes());
        (start, texts) = (start + text.len(), rest);
    }
    all
}

/// The [`Packed`] form of a constant `&[&str]`.
macro_rules! pack {
    ($texts:expr) => {{
        const TEXTS: &[&str] = $texts;
        const BOUNDS: [u16; TEXTS.len() + 1] = $crate::packed::bounds(TEXTS);
        const BYTES: [u8; BOUNDS[TEXTS.len()] as usize] = $crate::packed::concatenate(TEXTS);
        let Ok(all) = str::from_utf8(&BYTES) else {
            unreachable!()
        };
        $crate::packed::Packed {
            all,
            bounds: &BOUNDS,
        }
    }};
}
pub(crate) use pack;
