//! Takes what is no evidence out of text that has Python's tracebacks in it.

use std::borrow::Cow;

use super::{Exception, Meaning};

const HEADING: &str = "Traceback (most recent call last):";
const LINKS: [&str; 2] = [
    "The above exception was the direct cause",
    "During handling of the above exception",
];

/// `text` without the frames of its tracebacks, and the source that they or warnings quote. An
/// exception also goes if one that was raised from it says something else.
pub fn without_tracebacks(text: &str) -> Cow<'_, str> {
    if !text.contains("  File \"") && !text.contains("Warning: ") {
        return text.into();
    }
    let mut kept = Vec::new();
    let (mut chain_start, mut is_linked, mut in_traceback, mut after_warning) =
        (0, false, false, false);
    for line in text.lines() {
        // The members of an exception group have a margin.
        let bare = line
            .trim_start_matches(' ')
            .strip_prefix("| ")
            .unwrap_or(line);
        let is_quoted = bare.starts_with("  ") && (in_traceback || after_warning);
        after_warning = line.contains(".py:") && line.contains("Warning: ");
        if bare.ends_with(HEADING) {
            chain_start = if is_linked {
                chain_start
            } else {
                kept.len() + 1
            };
            kept.push(line.trim_end_matches(HEADING));
            in_traceback = true;
        } else if bare.starts_with("  File \"") {
            in_traceback = true;
        } else if LINKS.iter().any(|link| bare.starts_with(link)) {
            is_linked = true;
        } else if !is_quoted {
            if in_traceback
                && std::mem::take(&mut is_linked)
                && Exception::from_line(bare).own_meaning() != Meaning::NoCause
            {
                kept.truncate(chain_start);
            }
            in_traceback = false;
            kept.push(line);
        }
    }
    kept.join("\n").into()
}

#[cfg(test)]
mod tests {
    use super::without_tracebacks;

    fn traceback(exception: &str) -> String {
        format!(
            "Traceback (most recent call last):\n  File \"oom.py\", line 3, in out_of_memory\n    raise Error('out of memory')\n    ^^^^^\n{exception}\n"
        )
    }

    #[test]
    fn only_the_exceptions_that_count_are_left() {
        let link = "\nThe above exception was the direct cause of the following exception:\n\n";
        for (text, left) in [
            (traceback("RuntimeError: no"), &["RuntimeError: no"][..]),
            (
                format!(
                    "start\n{}{link}{}",
                    traceback("MemoryError"),
                    traceback("ValueError: bad")
                ),
                &["start", "ValueError: bad"],
            ),
            (
                format!(
                    "{}{link}{}",
                    traceback("MemoryError"),
                    traceback("RuntimeError: failed")
                ),
                &["MemoryError", "RuntimeError: failed"],
            ),
            (
                traceback("MemoryError") + &traceback("ValueError: bad"),
                &["MemoryError", "ValueError: bad"],
            ),
            (
                "app.py:4: UserWarning: slow\n  warn('oom' if low else 'slow')\n  detail"
                    .to_owned(),
                &["app.py:4: UserWarning: slow", "  detail"],
            ),
        ] {
            let kept = without_tracebacks(&text);
            assert_eq!(
                Vec::from_iter(kept.lines().filter(|line| !line.is_empty())),
                left,
                "{text}"
            );
        }
    }
}
