//! Removes colour codes, JSON escapes, no-break spaces and NUL bytes.

use smallvec::SmallVec;

/// Clean text. The part of a message that is being read fits on the stack.
pub(crate) type CleanText = SmallVec<[u8; 4096]>;

const ESC: u8 = 0x1b;
const BELL: u8 = 0x07;

/// A window title or link longer than this has lost its end, and must not hide the text after it.
const LONGEST_COMMAND: u16 = 512;

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Text,
    Escape,
    /// After `ESC (`, where one byte names a character set.
    Charset,
    /// After `ESC [`: a colour, or a move of the cursor.
    Control,
    /// After `ESC ]`: a window title or a link.
    Command {
        length: u16,
    },
    Backslash,
    Unicode {
        digits: u8,
        value: u32,
    },
}

/// Removes markup from a stream, wherever its pieces are cut.
///
/// An escaped line end becomes a bare CR, which ends a statement but does not count as a line.
#[derive(Default)]
pub(crate) struct Cleaner {
    state: State,
}

impl Cleaner {
    pub(crate) fn push(&mut self, bytes: &[u8], out: &mut CleanText) {
        // Text that was pasted from a web page has no-break spaces, which are C2 A0.
        let mut start = 0;
        for end in memchr::memchr_iter(0xa0, bytes) {
            self.push_run(&bytes[start..=end], out);
            start = end + 1;
            if out.ends_with("\u{a0}".as_bytes()) {
                out.truncate(out.len() - 2);
                out.push(b' ');
            }
        }
        self.push_run(&bytes[start..], out);
    }

    fn push_run(&mut self, mut bytes: &[u8], out: &mut CleanText) {
        loop {
            if self.state == State::Text {
                let plain = memchr::memchr3(ESC, b'\\', 0, bytes).unwrap_or(bytes.len());
                out.extend_from_slice(&bytes[..plain]);
                bytes = &bytes[plain..];
            }
            let Some((&byte, rest)) = bytes.split_first() else {
                return;
            };
            self.state = Self::step(self.state, byte, out);
            bytes = rest;
        }
    }

    fn step(state: State, byte: u8, out: &mut CleanText) -> State {
        let mut emit = |bytes: &[u8]| {
            out.extend_from_slice(bytes);
            State::Text
        };
        match (state, byte) {
            (_, ESC) => State::Escape,
            // Without its NUL bytes, UTF-16 that has no byte order mark reads as ASCII.
            (_, 0) => state,
            (State::Escape, b'[') => State::Control,
            (State::Escape, b']') => State::Command { length: 0 },
            (State::Escape, b'(' | b')') => State::Charset,
            (State::Control, b' '..=b'?') => state,
            (State::Escape, b'\\')
            | (State::Control, b'@'..=b'~')
            | (State::Charset, b'0'..=b'Z')
            | (State::Command { .. }, BELL) => State::Text,
            // Text that was escaped twice has runs of backslashes.
            (_, b'\\') => State::Backslash,
            (State::Command { length }, b' '..) if length < LONGEST_COMMAND => {
                State::Command { length: length + 1 }
            }
            (State::Backslash, b'n' | b'r') => emit(b"\r"),
            (State::Backslash, b't') => emit(b" "),
            (State::Backslash, b'"' | b'\'' | b'/') => emit(&[byte]),
            (State::Backslash, b'u') => State::Unicode {
                digits: 0,
                value: 0,
            },
            (State::Backslash, _) => emit(&[b'\\', byte]),
            (State::Unicode { digits, value }, _) => {
                let Some(digit) = char::from(byte).to_digit(16) else {
                    return emit(&[b'\\', b'u', byte]);
                };
                let (digits, value) = (digits + 1, value << 4 | digit);
                match u8::try_from(value) {
                    _ if digits < 4 => State::Unicode { digits, value },
                    Ok(ESC) => State::Escape,
                    Ok(b'\n') => emit(b"\r"),
                    Ok(ascii @ 1..0x80) => emit(&[ascii]),
                    _ => emit(b" "),
                }
            }
            _ => emit(&[byte]),
        }
    }
}
