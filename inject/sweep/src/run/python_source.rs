//! What a report takes from the user's Python files.

use std::path::Path;

/// `file` as the user would name it: from the working folder, if it is in that.
pub(super) fn short_path(file: &str) -> String {
    let folder = std::env::current_dir()
        .ok()
        .filter(|folder| folder.parent().is_some());
    let within = folder.and_then(|folder| Path::new(file).strip_prefix(folder).ok()?.to_str());
    within.unwrap_or(file).to_owned()
}

/// Whether `line` of `source`, counted from 1, is in the body of a `try` that has an `except`.
pub(super) fn is_in_try(source: &str, line: u32) -> bool {
    let indent = |text: &str| text.len() - text.trim_start().len();
    let is_code = |text: &&str| !text.trim().is_empty() && !text.trim_start().starts_with('#');
    let lines: Vec<_> = source.lines().collect();
    let Some((before, [own, after @ ..])) =
        lines.split_at_checked((line as usize).saturating_sub(1))
    else {
        return false;
    };
    let mut depth = indent(own) + 1;
    for text in before.iter().chain([own]).copied().rev().filter(is_code) {
        let code = text.trim_start();
        if indent(text) >= depth || code.starts_with(')') {
            continue;
        }
        depth = indent(text);
        let next_clause = after
            .iter()
            .copied()
            .filter(is_code)
            .find(|later| indent(later) <= depth);
        if code.starts_with("try:")
            && next_clause.is_some_and(|clause| clause.trim_start().starts_with("except"))
        {
            return true;
        } else if code.starts_with("def ") || code.starts_with("async def ") {
            break;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::is_in_try;

    #[test]
    fn only_the_body_of_a_try_with_an_except_counts() {
        let source = "\
try:
    def embed(batch):
        first()
        try:
# a comment
            with lock:
                second(
                    batch,
                )
        except MemoryError:
            third()
        try:
            fourth()
        finally:
            pass
    fifth()
except ImportError:
    pass
try: sixth()
except Exception: pass
";
        let lines: Vec<_> = (0..25)
            .filter(|&line| {
                is_in_try(source, line)
                    && source
                        .lines()
                        .nth(line.max(1) as usize - 1)
                        .unwrap()
                        .contains('(')
            })
            .collect();
        assert_eq!(lines, [7, 16, 19]);
    }
}
