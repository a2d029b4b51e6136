//! Recognises lines that only speak of failures: a transcript, and a list of guesses. Neither is evidence.

/// Whether `line` is such a line. `before` is the text that precedes it.
pub(super) fn only_speaks_of_failures(line: &[u8], before: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    is_transcript(line) || is_list_item(line) && ends_in_list_of_guesses(before)
}

/// A speech model's output, as in `[00:05.200 --> 00:08.900]  We ran out of memory.`
fn is_transcript(line: &[u8]) -> bool {
    let mut words = line.split(|&byte| byte == b' ');
    matches!(words.next(), Some([b'[', b'0'..=b'9', ..])) && words.next() == Some(b"-->")
}

fn is_list_item(line: &[u8]) -> bool {
    matches!(
        line,
        [b'-' | b'*', b' ', ..] | [b'1'..=b'9', b'.' | b')', b' ', ..]
    )
}

/// Whether the last line that is no item of a list is a heading such as "Possible causes:".
fn ends_in_list_of_guesses(text: &[u8]) -> bool {
    const WORDS: &str =
        "possible potential common likely may might try troubleshooting suggestions solutions";
    let mut lines = text.rsplit(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let heading = lines.find(|line| !line.is_empty() && !is_list_item(line));
    let is_guess = |word: &[u8]| {
        WORDS
            .split(' ')
            .any(|it| word.eq_ignore_ascii_case(it.as_bytes()))
    };
    heading.is_some_and(|it| {
        it.ends_with(b":") && it.split(|byte| !byte.is_ascii_alphabetic()).any(is_guess)
    })
}
