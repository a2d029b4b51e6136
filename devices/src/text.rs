//! Text that comes from outside.

/// Keeps the text of a driver or a variable to one line that cannot steer a terminal.
pub(crate) fn one_line(text: &str) -> String {
    let mut line = String::new();
    for c in text.trim().chars() {
        if c.is_control() {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}
