//! Keeps a stream's two ends, so that no amount of output can exhaust memory.

use std::borrow::Cow;
use std::collections::VecDeque;

/// What is kept of a stream's start. A result past this size compares by its hash alone.
pub(crate) const HEAD_BYTES: usize = 8 << 20;
/// What is kept of its end, where the cause of a failure usually is.
const TAIL_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Default)]
pub(crate) struct Captured {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
    /// The hash of all that came after the head.
    rest: Option<Box<blake3::Hasher>>,
}

impl Captured {
    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend_from_slice(head);
        if !rest.is_empty() {
            self.rest.get_or_insert_default().update(rest);
            self.tail.extend(rest);
            self.tail
                .drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        }
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    /// All the bytes, unless there were too many.
    pub fn whole(&self) -> Option<&[u8]> {
        self.rest.is_none().then_some(&self.head)
    }

    pub fn digest(&self) -> blake3::Hash {
        self.rest
            .as_deref()
            .cloned()
            .unwrap_or_default()
            .update(&self.head)
            .finalize()
    }

    /// What was kept, with a line in place of what was not.
    pub fn bytes(&self) -> Cow<'_, [u8]> {
        if let Some(whole) = self.whole() {
            return whole.into();
        }
        let left_out = self.total - (self.head.len() + self.tail.len()) as u64;
        let gap = if left_out == 0 {
            String::new()
        } else {
            format!("\n[{left_out} bytes left out]\n")
        };
        let (first, second) = self.tail.as_slices();
        [&self.head, gap.as_bytes(), first, second].concat().into()
    }

    pub fn text(&self) -> String {
        faultsweep_classifier::decode(&self.bytes()).into_owned()
    }
}

impl From<&[u8]> for Captured {
    fn from(bytes: &[u8]) -> Self {
        let mut captured = Self::default();
        captured.push(bytes);
        captured
    }
}

impl std::io::Write for Captured {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
