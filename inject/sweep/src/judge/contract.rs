//! The program's own error contract, as `--expect` declares it.

use faultsweep_classifier::Class;
use regex::{Regex, RegexBuilder};

use crate::model::text::shell_word;
use crate::model::{End, Error, Options, Result};

const CLASSES: [Class; 6] = [
    Class::OutOfMemory,
    Class::DeviceLost,
    Class::Unavailable,
    Class::Unsupported,
    Class::InvalidArgument,
    Class::Failed,
];

enum Condition {
    Prints(Regex),
    Exits(u8),
}

/// Each condition, with its class and the text that declared it.
pub(crate) struct Contract(Vec<(Class, Condition, String)>);

fn parse(text: &str) -> Result<(Class, Condition), String> {
    let (name, condition) = text
        .split_once('=')
        .ok_or("write CLASS=REGEX or CLASS=exit:N")?;
    let class = CLASSES
        .into_iter()
        .find(|class| class.to_string() == name)
        .ok_or_else(|| {
            format!(
                "`{name}` is not a failure class; the classes are {}",
                CLASSES.map(|class| class.to_string()).join(", ")
            )
        })?;
    let condition = match condition.strip_prefix("exit:") {
        Some(code) => Condition::Exits(
            code.parse()
                .ok()
                .filter(|&code| code != 0)
                .ok_or("write an exit code from 1 to 255 after `exit:`")?,
        ),
        None if condition.is_empty() => {
            return Err("an empty regular expression would accept any failure".to_owned());
        }
        None => {
            let regex = RegexBuilder::new(condition)
                .multi_line(true)
                .crlf(true)
                .build();
            Condition::Prints(regex.map_err(|error| {
                format!("the condition is not a valid regular expression: {error}")
            })?)
        }
    };
    Ok((class, condition))
}

impl Contract {
    pub fn new(options: &Options) -> Result<Self> {
        let declared = |text: &String| {
            let (class, condition) = parse(text)
                .map_err(|why| Error::Usage(format!("--expect {}: {why}", shell_word(text))))?;
            Ok((class, condition, text.clone()))
        };
        options
            .expect
            .iter()
            .map(declared)
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Whether it takes the classifier's place for `class`.
    pub fn covers(&self, class: Class) -> bool {
        self.0.iter().any(|(own, ..)| *own == class)
    }

    /// The first condition for `class` that a failure does not meet. A pattern may be in any of `texts`.
    pub fn unmet(&self, class: Class, end: End, texts: &[&str]) -> Option<&str> {
        let is_met = |condition: &Condition| match condition {
            Condition::Prints(regex) => texts.iter().any(|text| regex.is_match(text)),
            Condition::Exits(code) => end == End::Exited((*code).into()),
        };
        let mut unmet = self
            .0
            .iter()
            .filter(|(own, condition, _)| *own == class && !is_met(condition));
        unmet.next().map(|(.., text)| text.as_str())
    }
}
