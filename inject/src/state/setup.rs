//! What a run is asked to do.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use super::State;
use super::layout::{text, word};
use super::region::{Kind, Region};
use crate::{Api, Rule, parse_rules};

/// How much a run records. Finding a site costs microseconds, so only a baseline finds them all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::FromRepr)]
#[repr(u64)]
#[non_exhaustive]
pub enum Watch {
    /// Only faults and refusals.
    #[default]
    Faults,
    /// Also who holds memory.
    Memory,
    /// Also each total that a limit could have refused.
    Boundaries,
    /// Who holds memory, and every call's site.
    Sites,
}

/// What a run is asked to do. Every process reads it from the shared state.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setup {
    /// Rules joined by `;`.
    pub rules: String,
    /// Hooks of other APIs stand aside.
    pub apis: Vec<Api>,
    /// How much to record.
    pub watch: Watch,
    /// The most bytes that each device of each API gives out.
    pub limit: Option<u64>,
    /// Seal the pools at the first compute.
    pub no_realloc: bool,
    /// Wait after each submit.
    pub serialize: bool,
    /// A file to which each event is appended.
    pub events: Option<PathBuf>,
    /// Record what a verdict needs: stacks of crashes, signals sent, and the calls after a fault.
    pub observe: bool,
    /// The size of the stand-in CUDA device, if the run has one.
    pub simulated_bytes: Option<u64>,
    /// The smallest host request that can fail, unless a rule has a `min` of its own.
    pub min_size: u64,
    /// Host requests can also fail while Python starts, or imports a library.
    pub include_imports: bool,
    /// Sites have Python frames. A runner of 0.1.0 could not read those, and does not ask for them.
    pub python_frames: bool,
}

/// A part of an environment variable that the hooks need. Parts are joined by `:`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// The variable's name.
    pub name: String,
    /// Our part of its value.
    pub part: OsString,
    /// Whether our part goes after the user's, as in options of which the last one counts.
    pub goes_last: bool,
}

impl Variable {
    /// Three fields that each end in a zero byte.
    fn encode(&self) -> Vec<u8> {
        let place: &[u8] = if self.goes_last { b"last" } else { b"first" };
        [self.name.as_bytes(), self.part.as_bytes(), place, b""].join(&0)
    }

    fn decode_all(bytes: &[u8]) -> Vec<Self> {
        let fields: Vec<_> = bytes.split(|&byte| byte == 0).collect();
        let decode = |[name, part, place]: &[&[u8]; 3]| Self {
            name: String::from_utf8_lossy(name).into_owned(),
            part: OsString::from_vec(part.to_vec()),
            goes_last: *place == b"last",
        };
        fields.as_chunks().0.iter().map(decode).collect()
    }
}

impl State {
    /// Says what must be in the environment of each program that the run starts. The first call counts.
    pub fn require_environment(&self, variables: &[Variable]) {
        let encoded = || Vec::from_iter(variables.iter().flat_map(Variable::encode));
        self.region.entry(Kind::Text, text::ENVIRONMENT, encoded);
    }

    /// What must be in the environment of each program that the run starts.
    pub fn required_environment(&self) -> Vec<Variable> {
        let record = self.region.find(Kind::Text, text::ENVIRONMENT);
        Variable::decode_all(&record.map(|record| record.data()).unwrap_or_default())
    }
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            rules: String::new(),
            apis: Api::defaults(),
            watch: Watch::default(),
            limit: None,
            no_realloc: false,
            serialize: false,
            events: None,
            observe: false,
            simulated_bytes: None,
            min_size: Self::DEFAULT_MIN_SIZE,
            include_imports: false,
            python_frames: true,
        }
    }
}

impl Setup {
    /// The smallest host request that can fail, unless the user says otherwise.
    pub const DEFAULT_MIN_SIZE: u64 = 64 << 10;

    /// Whether the host's allocator must be hooked: for its API, or for a rule that names it.
    pub fn hooks_host(&self) -> bool {
        let names_host = |rules: Vec<Rule>| rules.iter().any(|rule| rule.target.names_host());
        self.apis.contains(&Api::Host) || parse_rules(&self.rules).is_ok_and(names_host)
    }

    pub(super) fn write(&self, region: &Region) {
        for (index, value) in [
            (
                word::APIS,
                self.apis.iter().fold(0, |mask, api| mask | api.bit()),
            ),
            (word::WATCH, self.watch as u64),
            (word::LIMIT, self.limit.unwrap_or(u64::MAX)),
            (word::NO_REALLOC, self.no_realloc.into()),
            (word::SERIALIZE, self.serialize.into()),
            (word::OBSERVE, self.observe.into()),
            (word::SIMULATED_BYTES, self.simulated_bytes.unwrap_or(0)),
            (word::MIN_SIZE, self.min_size),
            (word::INCLUDE_IMPORTS, self.include_imports.into()),
            (word::PYTHON_FRAMES, self.python_frames.into()),
        ] {
            region.header(index).store(value, Relaxed);
        }
        region.entry(Kind::Text, text::RULES, || &self.rules);
        if let Some(path) = &self.events {
            region.entry(Kind::Text, text::EVENTS, || path.as_os_str().as_bytes());
        }
    }

    pub(super) fn read(region: &Region) -> Self {
        let word = |index| region.header(index).load(Relaxed);
        let text = |key| region.find(Kind::Text, key).map(|record| record.data());
        Self {
            rules: String::from_utf8_lossy(&text(text::RULES).unwrap_or_default()).into_owned(),
            apis: Api::in_mask(word(word::APIS)),
            watch: Watch::from_repr(word(word::WATCH)).unwrap_or_default(),
            limit: Some(word(word::LIMIT)).filter(|&limit| limit != u64::MAX),
            no_realloc: word(word::NO_REALLOC) != 0,
            serialize: word(word::SERIALIZE) != 0,
            events: text(text::EVENTS).map(|path| OsString::from_vec(path).into()),
            observe: word(word::OBSERVE) != 0,
            simulated_bytes: Some(word(word::SIMULATED_BYTES)).filter(|&bytes| bytes != 0),
            min_size: word(word::MIN_SIZE),
            include_imports: word(word::INCLUDE_IMPORTS) != 0,
            python_frames: word(word::PYTHON_FRAMES) != 0,
        }
    }
}
