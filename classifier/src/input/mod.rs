//! From bytes as people save them to plain text.

mod clean;
mod decode;

pub(crate) use clean::{CleanText, Cleaner};
pub use decode::decode;
pub(crate) use decode::decode_stream;
