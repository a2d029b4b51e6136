//! Rules: `TARGET=FAULT[,OPTION...]`, joined by `;`.

mod check;
mod fault;
mod parse;

use std::fmt;

pub use fault::{Action, Effect, FaultSpec, Timing};
pub use parse::{MAX_RULES, parse_rules};

use crate::catalog::linked::{CHARGE, POINT};
use crate::{Api, FunctionId, SiteId, glob_matches};

/// Why a rule, a fault or a target was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct RuleError(pub(crate) String);

/// The calls that a rule is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// Native functions whose name, or an alias of it, matches a glob.
    Function(String),
    /// Points whose name matches a glob.
    Point(String),
    /// Charges whose label matches a glob.
    Charge(String),
    /// Every call that allocates memory through one API.
    Memory(Api),
    /// One site, of any function.
    Site(SiteId),
}

impl Target {
    /// Whether some call of `function` could be meant.
    pub fn covers(&self, function: FunctionId) -> bool {
        match self {
            Self::Function(glob) => {
                function.api() != Api::Linked
                    && function.get().names().any(|name| glob_matches(glob, name))
            }
            Self::Point(_) => function == POINT,
            Self::Charge(_) => function == CHARGE,
            Self::Memory(api) => function.api() == *api,
            Self::Site(_) => true,
        }
    }

    /// Whether it is about host memory by name. A glob is so only with `--api host`, since `*` has
    /// always meant the functions of devices.
    pub fn names_host(&self) -> bool {
        match self {
            Self::Function(name) => {
                FunctionId::in_api(Api::Host).any(|id| id.get().names().any(|own| own == name))
            }
            _ => *self == Self::Memory(Api::Host),
        }
    }

    pub(crate) fn label(&self) -> Option<&str> {
        match self {
            Self::Point(glob) | Self::Charge(glob) => Some(glob),
            Self::Function(_) | Self::Memory(_) | Self::Site(_) => None,
        }
    }
}

/// Which calls fail, and how.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rule {
    /// The calls in question.
    pub target: Target,
    /// What happens to them.
    pub fault: FaultSpec,
    /// Only calls from this site match.
    pub site: Option<SiteId>,
    /// Only calls of at least this many bytes match.
    pub min: Option<u64>,
    /// Only calls with a symbol like this on their stack match.
    pub within: Option<String>,
    /// Only calls on this device match.
    pub device: Option<u32>,
    /// Fire on this matching call alone, counting from 1.
    pub nth: Option<u64>,
    /// Fire from this matching call on.
    pub from: Option<u64>,
    /// Fire at most this often.
    pub times: Option<u64>,
    /// Fire with this chance.
    pub probability: Option<f64>,
    /// Seeds `probability`, and the choice of a bit to flip.
    pub seed: Option<u64>,
    /// Once the rule has fired, fire on every call of the target.
    pub persistent: bool,
}

impl Rule {
    /// A rule that fires on every call of `target`.
    pub fn new(target: Target, fault: FaultSpec) -> Self {
        Self {
            target,
            fault,
            site: None,
            min: None,
            within: None,
            device: None,
            nth: None,
            from: None,
            times: None,
            probability: None,
            seed: None,
            persistent: false,
        }
    }
}

/// Escapes what the parser would take for punctuation, or trim.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for (at, c) in text.char_indices() {
        let at_edge = at == 0 || at + c.len_utf8() == text.len();
        if matches!(c, ',' | ';' | '=' | '\\') || (at_edge && c.is_whitespace()) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Function(glob) => write!(f, "{}", escape(glob)),
            Self::Point(glob) => write!(f, "point:{}", escape(glob)),
            Self::Charge(glob) => write!(f, "charge:{}", escape(glob)),
            Self::Memory(api) => write!(f, "memory:{api}"),
            Self::Site(site) => write!(f, "@{site}"),
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn option(key: &str, value: Option<impl fmt::Display>) -> Option<String> {
            value.map(|value| format!("{key}={value}"))
        }
        write!(f, "{}={}", self.target, self.fault.effect)?;
        let options = [
            option("site", self.site),
            option("min", self.min),
            option("in", self.within.as_deref().map(escape)),
            option("device", self.device),
            option("nth", self.nth),
            option("from", self.from),
            option("times", self.times),
            option("p", self.probability),
            option("seed", self.seed),
            (self.fault.timing != Timing::Before).then(|| self.fault.timing.to_string()),
            self.persistent.then(|| "persistent".to_owned()),
        ];
        options
            .iter()
            .flatten()
            .try_for_each(|option| write!(f, ",{option}"))
    }
}
