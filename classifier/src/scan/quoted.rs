//! Recognises the frames and the source code that a traceback quotes. Neither is evidence.

use std::ops::Range;

/// A numbered line belongs to a listing whose arrow points at most this many lines away.
const LISTING_LINES: u32 = 40;

#[derive(Default)]
pub(super) struct QuotedCode {
    /// The column at which the last line of a Python frame said `File`, while its source goes on.
    frame_column: Option<usize>,
    /// Whether that line was the last, and had lost its indentation, as pasted text often has.
    follows_flat_frame: bool,
    /// Whether pytest or the like is listing a whole function.
    in_function: bool,
}

impl QuotedCode {
    /// Whether the next line has to be seen even if it holds no needle.
    pub fn goes_on(&self) -> bool {
        self.frame_column.is_some() || self.in_function
    }

    /// Whether the last line belonged to a frame. A log that ends there holds a traceback that was cut short.
    pub fn is_in_frame(&self) -> bool {
        self.frame_column.is_some()
    }

    /// Whether `around[line]` is quoted.
    pub fn holds(&mut self, around: &[u8], line: Range<usize>, in_traceback: bool) -> bool {
        let (after, line) = (&around[line.end..], &around[line]);
        let follows_flat_frame = std::mem::take(&mut self.follows_flat_frame);
        if let Some(column) = frame_column(line) {
            self.frame_column = Some(column);
            self.follows_flat_frame = !line[..column].ends_with(b"  ");
            return true;
        }
        if let Some(column) = self.frame_column.take() {
            // The source is indented further than its frame, after any prefix that a logger adds.
            let is_blank = |at: usize| line.get(at..at + 2) == Some(b"  ");
            let kept_indentation = column >= 2 && is_blank(column - 2);
            if kept_indentation && is_blank(column) {
                self.frame_column = Some(column);
                return true;
            }
            let code = match line.split_at_checked(column) {
                _ if column < 2 => Some(line),
                Some(([.., b' '], code)) => Some(code),
                _ => None,
            };
            if follows_flat_frame && code.is_some_and(|code| !names_an_exception(code)) {
                return true;
            }
        }
        let code = line.trim_ascii_start();
        self.in_function = (self.in_function || code.starts_with(b"def ") && code.contains(&b'('))
            && (line.starts_with(b"    ") || line.starts_with(b">"))
            && !code.starts_with(b"E  ");
        self.in_function
            || in_traceback
                && (code.starts_with("│".as_bytes()) || is_notebook_frame(code))
                && !names_an_exception(code)
            || is_numbered_source(line, around)
            || line.starts_with(b" ") && starts_with_underline(after) && !names_an_exception(code)
            || is_statement(code.strip_prefix(b">").unwrap_or(code).trim_ascii())
    }
}

/// Where `File` stands in a line such as `File "app.py", line 3, in main`.
fn frame_column(line: &[u8]) -> Option<usize> {
    // A forum may have curled the quotes.
    let has_at =
        |at: usize, texts: [&str; 2]| texts.iter().any(|it| line[at..].starts_with(it.as_bytes()));
    let mut quotes = memchr::memchr2_iter(b'"', "”".as_bytes()[0], line);
    let end = quotes.find(|&at| has_at(at, ["\", line ", "”, line "]))?;
    let column = (0..end).rfind(|&at| has_at(at, ["File \"", "File “"]))?;
    // A log that has lost its line ends goes on after the frame.
    let rest = line[end..].trim_ascii_end().split(|&byte| byte == b' ');
    (rest.count() <= 6 && !names_an_exception(&line[..column])).then_some(column)
}

fn names_an_exception(line: &[u8]) -> bool {
    let mut words = line.trim_ascii_end().split(|&byte| byte == b' ');
    let is_name = |word: &[u8]| word.ends_with(b"Error") || word.ends_with(b"Exception");
    let mut first = words.clone().take(1);
    first.any(|word| word.ends_with(b":") && word.len() > "finally:".len() || is_name(word))
        || words.any(|word| word.strip_suffix(b":").is_some_and(is_name))
}

/// Whether the next line only points at the one above it, as in `    ~~~^^^`.
fn starts_with_underline(text: &[u8]) -> bool {
    let mut signs = text.trim_ascii_start().iter();
    matches!(signs.next(), Some(b'^' | b'~'))
        && signs
            .find(|sign| !matches!(sign, b'^' | b'~' | b' '))
            .is_none_or(u8::is_ascii_whitespace)
}

/// IPython's frames, as in `File ~/app.py:3, in load(error)` and `/src/app.py in load(error)`.
fn is_notebook_frame(line: &[u8]) -> bool {
    let mut words = line.split(|&byte| byte == b' ');
    line.starts_with(b"File ")
        || words.next().is_some_and(|path| path.ends_with(b".py")) && words.next() == Some(b"in")
}

/// The margin of a line in a listing, as in `---> 42 x = y` or `│ ❱ 42 │ x = y`.
struct Margin {
    number: u32,
    has_arrow: bool,
    has_bar: bool,
}

fn margin(line: &[u8]) -> Option<Margin> {
    let start = line.iter().position(u8::is_ascii_alphanumeric)?;
    let (signs, rest) = line.split_at(start);
    let (digits, code) = rest.split_at(rest.iter().take_while(|b| b.is_ascii_digit()).count());
    let is_margin = |byte: &u8| matches!(byte, b' ' | b'-' | b'>' | 0x80..);
    if !signs.iter().all(is_margin) || !matches!(code, [] | [b' ' | b'\r', ..]) {
        return None;
    }
    let has = |sign: &str| signs.windows(sign.len()).any(|it| it == sign.as_bytes());
    Some(Margin {
        number: str::from_utf8(digits).ok()?.parse().ok()?,
        has_arrow: has("->") || has("❱"),
        has_bar: has("│") || !signs.is_empty() && code.starts_with(b" |"),
    })
}

fn is_numbered_source(line: &[u8], around: &[u8]) -> bool {
    margin(line).is_some_and(|own| {
        let mut others = around.split(|&byte| byte == b'\n').filter_map(margin);
        own.has_bar
            || others.any(|it| it.has_arrow && it.number.abs_diff(own.number) <= LISTING_LINES)
    })
}

/// Whether the text has the shape of a statement that raises, catches or tests for an error.
fn is_statement(code: &[u8]) -> bool {
    let Some(end) = code.iter().position(|byte| matches!(byte, b' ' | b'(')) else {
        return false;
    };
    let (keyword, rest) = (&code[..end], &code[end + 1..]);
    if code[end] == b'(' {
        let logs = [&b"warn"[..], b".warning", b".error", b"print"];
        return logs.iter().any(|name| keyword.ends_with(name));
    }
    let callee = rest.split(|&byte| byte == b' ').next().unwrap_or_default();
    match keyword {
        b"raise" => callee.contains(&b'('),
        b"throw" => callee.contains(&b'(') || callee == b"new",
        b"if" | b"elif" | b"except" | b"with" | b"class" => rest.ends_with(b":"),
        b"assert" => rest.ends_with(b"\"") || rest.ends_with(b"'"),
        _ => false,
    }
}
