//! Turns a file's bytes into text.

use std::borrow::Cow;
use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Reads a whole file as UTF-8, or as UTF-16 if it starts with that encoding's byte order mark.
/// Bytes that are not valid become U+FFFD.
///
/// ```
/// use faultsweep_classifier::decode;
///
/// assert_eq!(decode(b"\xff\xfeo\0k\0"), "ok");
/// assert_eq!(decode(b"\xef\xbb\xbfok\xff"), "ok\u{fffd}");
/// ```
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// [`decode`] for a stream. UTF-8 passes through unchecked, since the scanner takes any bytes.
pub(crate) fn decode_stream(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}
