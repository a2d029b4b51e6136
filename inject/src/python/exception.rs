//! A Python exception as the interpreter has it, and what it tells whoever gets it.

use faultsweep_classifier::{Class, classify};

use crate::Symbol;

/// Built-in types that show a mistake in the program, and no failure outside it.
const BUGS: [&str; 13] = [
    "AssertionError",
    "AttributeError",
    "ImportError",
    "IndexError",
    "KeyError",
    "ModuleNotFoundError",
    "NameError",
    "RecursionError",
    "SyntaxError",
    "SystemError",
    "TypeError",
    "UnboundLocalError",
    "ZeroDivisionError",
];

/// Types that stand for a class, as do all types that are derived from them.
const CLASSES: [(&str, Class); 4] = [
    ("MemoryError", Class::OutOfMemory),
    ("OutOfMemoryError", Class::OutOfMemory),
    ("NotImplementedError", Class::Unsupported),
    ("ValueError", Class::InvalidArgument),
];

/// What an exception ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Origin {
    /// A process.
    #[default]
    Process,
    /// One of several threads.
    Thread,
    /// A test of `unittest` or `pytest`.
    Test,
}

/// A Python exception.
#[derive(Clone, Debug, Default)]
pub struct Exception {
    /// Its type as a traceback names it, as in `MemoryError` or `torch.OutOfMemoryError`.
    pub name: String,
    /// The bare names of its type and of those that it is derived from.
    pub types: Vec<String>,
    /// Its text.
    pub message: String,
    /// Its traceback, from where it was raised outwards.
    pub frames: Vec<Symbol>,
    /// The exception that it was raised from or during, or the members of a group.
    pub causes: Vec<Self>,
}

/// What an exception tells whoever gets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// It names this cause. That is [`Class::Failed`] for a cause that is in no other class.
    Names(Class),
    /// It shows a programming error.
    Bug,
    /// It says only that something failed.
    NoCause,
}

impl Exception {
    /// Reads what the shim's `describe.py` writes: an origin and an exception, in fields that each end
    /// in a zero byte.
    pub fn decode(bytes: &[u8]) -> Option<(Origin, Self)> {
        let text = String::from_utf8_lossy(bytes);
        let mut fields = text.split('\0');
        Some((fields.next()?.parse().ok()?, Self::read(&mut fields, 0)?))
    }

    fn read(fields: &mut dyn Iterator<Item = &str>, depth: usize) -> Option<Self> {
        const DEEPEST: usize = 64;
        let mut exception = Self {
            name: fields.next().filter(|_| depth < DEEPEST)?.to_owned(),
            types: fields.next()?.split(' ').map(str::to_owned).collect(),
            message: fields.next()?.to_owned(),
            ..Self::default()
        };
        for _ in 0..fields.next()?.parse::<u32>().ok()? {
            exception.frames.push(Symbol {
                file: Some(fields.next()?.to_owned()),
                name: Some(fields.next()?.to_owned()),
                line: fields.next()?.parse().ok(),
            });
        }
        for _ in 0..fields.next()?.parse::<u32>().ok()? {
            exception.causes.push(Self::read(fields, depth + 1)?);
        }
        Some(exception)
    }

    /// The exception that the last line of a printed traceback shows.
    pub fn from_line(line: &str) -> Self {
        let (name, message) = line.split_once(": ").unwrap_or((line, ""));
        Self {
            name: name.to_owned(),
            types: Vec::from_iter(name.rsplit('.').next().map(str::to_owned)),
            message: message.to_owned(),
            ..Self::default()
        }
    }

    /// Its type and text, as a traceback ends.
    pub fn line(&self) -> String {
        match self.message.trim() {
            "" => self.name.clone(),
            message => format!("{}: {message}", self.name),
        }
    }

    /// Whether it is how a test says that a value is not the expected one.
    pub fn is_failed_assertion(&self) -> bool {
        let is = |name| self.types.iter().any(|own| own == name);
        is("AssertionError") || (is("Failed") && is("OutcomeException"))
    }

    /// What it says by itself, whatever its causes are.
    pub fn own_meaning(&self) -> Meaning {
        if BUGS.contains(&self.name.as_str()) || self.is_failed_assertion() {
            // What such a message quotes is the program's own names and values, as in
            // "name 'OutOfMemoryError' is not defined".
            let unquoted: Vec<_> = self.message.split('\'').step_by(2).collect();
            return match classify(&unquoted.join(" ")).class() {
                class @ (Class::OutOfMemory | Class::DeviceLost | Class::Unavailable) => {
                    Meaning::Names(class)
                }
                _ => Meaning::Bug,
            };
        }
        let of_type = CLASSES
            .into_iter()
            .find(|(name, _)| self.types.iter().any(|own| own == name));
        let (bare_name, of_type) = (
            self.name.rsplit('.').next().unwrap_or_default(),
            of_type.map(|(_, class)| class),
        );
        // An exception from a worker process has that one's traceback in its text.
        let message = super::without_tracebacks(&self.message);
        let named = [
            message.to_string(),
            format!("{bare_name}: {message}"),
            in_words(bare_name),
        ]
        .map(|text| classify(&text).class());
        let class = of_type
            .filter(|&class| class == Class::OutOfMemory)
            .into_iter()
            .chain(named)
            .chain(of_type);
        match class.into_iter().find(|&class| class != Class::Failed) {
            Some(class) => Meaning::Names(class),
            None if blames_something_else(&format!("{bare_name} {message}")) => {
                Meaning::Names(Class::Failed)
            }
            None => Meaning::NoCause,
        }
    }

    /// What it says, and the exception that says it. One that names no cause stands for its own causes.
    pub fn meaning(&self) -> (Meaning, &Self) {
        let own = self.own_meaning();
        let of_causes = self
            .causes
            .iter()
            .map(Self::meaning)
            .filter(|_| own == Meaning::NoCause);
        // A mistake in one task of a group is not made good by another task's right error.
        of_causes
            .min_by_key(|(meaning, _)| (*meaning != Meaning::Bug, *meaning == Meaning::NoCause))
            .unwrap_or((own, self))
    }

    /// The class of failure that it shows.
    pub fn class(&self) -> Class {
        match self.meaning().0 {
            Meaning::Names(class) => class,
            Meaning::Bug | Meaning::NoCause => Class::Failed,
        }
    }
}

/// `text` in lower case, with names such as `FileNotFound` split into their words.
fn in_words(text: &str) -> String {
    let (mut words, mut previous) = (String::new(), ' ');
    for character in text.chars() {
        if character.is_uppercase() && previous.is_lowercase() {
            words.push(' ');
        }
        words.push(if character.is_alphanumeric() {
            character.to_ascii_lowercase()
        } else {
            ' '
        });
        previous = character;
    }
    words
}

/// Whether an error's text puts the blame on the input, a file or the network.
pub fn blames_something_else(text: &str) -> bool {
    const BLAMES: [&str; 22] = [
        " invalid ",
        " not valid ",
        " bad input ",
        " bad request ",
        " malformed ",
        " corrupt",
        " damaged ",
        " truncated ",
        " not found ",
        " no such ",
        " not exist ",
        " missing ",
        " unsupported ",
        " not supported ",
        " incompatible ",
        " wrong ",
        " permission ",
        " denied ",
        " timeout ",
        " timed out ",
        " connection ",
        " disk ",
    ];
    let words = format!(" {} ", in_words(text)).replace(" went wrong ", " ");
    BLAMES.iter().any(|blame| words.contains(blame))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Exceptions, outermost first, each raised from the next.
    fn chain(lines: &[&str]) -> Exception {
        Exception {
            causes: Vec::from_iter((lines.len() > 1).then(|| chain(&lines[1..]))),
            ..Exception::from_line(lines[0])
        }
    }

    #[test]
    fn the_outermost_exception_that_says_anything_decides() {
        use Meaning::{Bug, Names, NoCause};
        const MEMORY: Meaning = Names(Class::OutOfMemory);
        let rows: [(&[&str], Meaning); 17] = [
            (&["MemoryError"], MEMORY),
            (&["MemoryError: invalid size"], MEMORY),
            (&["app.ServiceOutOfMemory: a batch of 8"], MEMORY),
            (&["OSError: [Errno 12] Cannot allocate memory"], MEMORY),
            (&["ValueError: out of memory"], MEMORY),
            (&["AssertionError: out of memory"], MEMORY),
            (&["RuntimeError: inference failed", "MemoryError"], MEMORY),
            (
                &[
                    "app.Busy: something went wrong",
                    "RuntimeError: stage 2",
                    "MemoryError",
                ],
                MEMORY,
            ),
            (
                &["ValueError: cannot encode the prompt", "MemoryError"],
                Names(Class::InvalidArgument),
            ),
            (
                &["RuntimeError: the model file is damaged", "MemoryError"],
                Names(Class::Failed),
            ),
            (&["app.ModelCorrupted", "MemoryError"], Names(Class::Failed)),
            (
                &["NameError: name 'log' is not defined", "MemoryError"],
                Bug,
            ),
            (&["NameError: name 'OutOfMemoryError' is not defined"], Bug),
            (&["KeyError: 'out_of_memory'"], Bug),
            (&["TypeError: invalid argument"], Bug),
            (
                &[
                    "RuntimeError: inference failed",
                    "TypeError: 'NoneType' object is not subscriptable",
                ],
                Bug,
            ),
            (&["RuntimeError: could not create a primitive"], NoCause),
        ];
        for (lines, meaning) in rows {
            assert_eq!(chain(lines).meaning().0, meaning, "{lines:?}");
        }
    }

    #[test]
    fn a_cut_description_is_refused() {
        let whole = [
            "thread",
            "a.B",
            "B Exception",
            "text",
            "1",
            "app.py",
            "run",
            "7",
            "0",
            "",
        ]
        .join("\0");
        let (origin, exception) = Exception::decode(whole.as_bytes()).unwrap();
        assert_eq!(
            (origin, exception.line(), exception.frames[0].line),
            (Origin::Thread, "a.B: text".to_owned(), Some(7))
        );
        assert!(
            (0..whole.len() - 2)
                .all(|length| Exception::decode(&whole.as_bytes()[..length]).is_none())
        );
    }
}
