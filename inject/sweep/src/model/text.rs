//! Makes a program's text fit for a message, a report or a shell.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use console::strip_ansi_codes;
use regex::Regex;
use shell_escape::unix::escape;

/// Compiles one of our own regular expressions, which cannot be invalid.
pub(crate) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// `count` and `noun`, as in "1 site" and "2 sites".
pub fn plural(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    match noun.strip_suffix('y') {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{count} {stem}ies"),
        None => format!("{count} {noun}s"),
    }
}

/// `text` without terminal escape sequences, such as colour codes. Other control characters, except
/// line ends and tabs, are spelt out.
pub fn printable(text: &str) -> String {
    // Line by line, so that a sequence that is never terminated cannot hide the lines after it.
    let lines = text.replace("\r\n", "\n");
    let plain = Vec::from_iter(lines.split('\n').map(strip_ansi_codes)).join("\n");
    let mut shown = String::new();
    for c in plain.chars() {
        match c {
            '\n' | '\t' => shown.push(c),
            '\u{fffe}' | '\u{ffff}' => shown.push(char::REPLACEMENT_CHARACTER),
            _ if c.is_control() => shown.extend(c.escape_default()),
            _ => shown.push(c),
        }
    }
    shown
}

/// The start of `text` as one printable line of at most `width` characters. It is cut between
/// words, unless one word takes up the second half of the line.
pub fn one_line(text: &str, width: usize) -> String {
    let line = printable(head(text.trim(), 8 * width)).replace('\n', "\\n");
    let Some((end, next)) = line.char_indices().nth(width) else {
        return line;
    };
    let between_words = line[..end + next.len_utf8()].rfind(char::is_whitespace);
    let between_parts =
        || line[..end + next.len_utf8()].rfind(|c: char| !c.is_alphanumeric() && c != '_');
    let late = |at: &usize| *at >= end / 2;
    let end = between_words
        .filter(late)
        .or_else(|| between_parts().filter(late))
        .unwrap_or(end);
    format!("{}…", line[..end].trim_end())
}

/// The words of `line` that stay the same from run to run. This removes colour codes, words with a
/// digit, the words of dates, temporary file names, and punctuation, which is part of timestamps and ids.
pub(crate) fn mask(line: &str) -> String {
    static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
        let parts = [
            r"/tmp/[!-~]+",
            r"\w*\d\w*",
            r"\b(?:[a-f]{4,}|[A-F]{4,}|[AP]M)\b",
            r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\b",
        ];
        Regex::new(&format!("(?-u:{})", parts.join("|"))).expect("a valid pattern")
    });
    let plain = strip_ansi_codes(line);
    let masked = VOLATILE.replace_all(&plain, " ");
    let words = masked
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

/// At most the first `bytes` of `text`.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// At most the last `bytes` of `text`.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// The last lines of `text`, indented to stand under a message.
pub(crate) fn quoted_tail(text: &str) -> String {
    const LINES: usize = 8;
    let mut lines: Vec<_> = text
        .lines()
        .rev()
        .filter(|line| !line.trim().is_empty())
        .take(LINES)
        .collect();
    lines.reverse();
    lines.iter().fold(String::new(), |quoted, line| {
        quoted + "\n    | " + &one_line(line, 200)
    })
}

/// `word` as a POSIX shell reads it back, whatever its bytes, in one printable line.
pub fn shell_word(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref();
    let is_one_line = |text: &&str| printable(text) == *text && !text.contains(['\n', '\t']);
    match word.to_str().filter(is_one_line) {
        Some(text) => escape(text.into()).into_owned(),
        None => printed_by_shell(word.as_bytes()),
    }
}

/// A command substitution that gives `bytes`. No quoting can put a control character or invalid
/// UTF-8 into a line of text, except for `$'…'`, which dash lacks.
fn printed_by_shell(bytes: &[u8]) -> String {
    let spell = |&byte: &u8| match byte {
        b' '..=b'~' if byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\0{byte:03o}"),
    };
    // Command substitution drops final line ends, so only those use `$'…'`.
    let line_ends = bytes
        .iter()
        .rev()
        .take_while(|&&byte| byte == b'\n')
        .count();
    let spelt = String::from_iter(bytes[..bytes.len() - line_ends].iter().map(spell));
    format!("\"$(printf %b {})\"", escape(spelt.into())) + &"$'\\n'".repeat(line_ends)
}

/// `words` as one shell command.
pub fn shell_line(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    words
        .into_iter()
        .map(shell_word)
        .collect::<Vec<_>>()
        .join(" ")
}

/// A command as a stored file shows it, with U+FFFD for what is not UTF-8.
pub(crate) fn readable_words(command: &[OsString]) -> Vec<String> {
    let readable = |word: &OsString| word.to_string_lossy().into_owned();
    command.iter().map(readable).collect()
}

/// A signal's name, such as `SIGSEGV`. A real-time signal has only a number.
pub fn signal_name(signal: i32) -> String {
    signal_hook::low_level::signal_name(signal)
        .map_or_else(|| format!("signal {signal}"), str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_every_word_back() {
        let words: [&[u8]; 10] = [
            b"plain",
            b"~ #!",
            b"\\c\t1",
            b"",
            b"a b",
            b"it's \"$(x)\" `y` <b>&",
            b"-\x1b[1m%s\\n",
            b"\xff\xfe'",
            b"a\nb",
            "ü;".as_bytes(),
        ];
        for word in words {
            let quoted = shell_word(OsStr::from_bytes(word));
            assert!(!quoted.contains(char::is_control), "{quoted}");
            let shell = std::process::Command::new("sh")
                .arg("-c")
                .arg(format!("printf %s {quoted}"))
                .output();
            assert_eq!(shell.unwrap().stdout, word, "{quoted}");
        }
    }

    #[test]
    fn flags_and_rules_need_no_quotes() {
        let words = ["./run", "--api=host", "cuInit=failed+after,nth=2"];
        assert_eq!(shell_line(words), words.join(" "));
    }

    #[test]
    fn a_signal_has_its_name_or_else_its_number() {
        assert_eq!(
            [libc::SIGSEGV, 40].map(signal_name),
            ["SIGSEGV", "signal 40"]
        );
    }

    #[test]
    fn control_characters_do_not_reach_a_terminal() {
        assert_eq!(
            printable("\x1b[31mred\x1b[0m\r\n\x1b]0;title\x07\t\0\x1b]never ended\nnext"),
            "red\n\t\\u{0}\nnext"
        );
        assert_eq!(one_line("ééééé", 4), "éééé…");
        assert_eq!(one_line("a\nb", 4), "a\\nb");
    }

    #[test]
    fn a_long_line_is_cut_between_words() {
        assert_eq!(
            one_line("failed to allocate buffer", 21),
            "failed to allocate…"
        );
        assert_eq!(
            one_line("failed to allocate buffer", 18),
            "failed to allocate…"
        );
        assert_eq!(
            one_line("a vk::Device::allocateMemory", 20),
            "a vk::Device:…"
        );
    }
}
