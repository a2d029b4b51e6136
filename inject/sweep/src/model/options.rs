//! What a sweep is asked to try, and how it compares results.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use faultsweep_inject::{Api, FaultSpec, Setup};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString, VariantNames};

use super::text::one_line;
use super::{Error, Result, Simulation};

/// How long a fault lasts.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumString,
    VariantNames,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mode {
    /// One call fails.
    Once,
    /// That site fails from that hit on.
    Repeat,
    /// Every call of that function fails from that hit on.
    Persistent,
}

impl Mode {
    /// The name of each.
    pub const NAMES: &[&str] = Self::VARIANTS;
}

/// Which of a site's calls get a trial.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Hits {
    /// The first.
    First,
    /// The last.
    Last,
    /// Each one.
    All,
}

impl Hits {
    /// The name of each.
    pub const NAMES: &[&str] = Self::VARIANTS;
}

/// Everything that shapes a plan or a verdict. With the command and its modules, it identifies a plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// The APIs to sweep. Empty means all that the program uses, but for `host`.
    pub apis: Vec<String>,
    /// The faults to try. Empty means the four that the program is told of.
    pub faults: Vec<String>,
    /// The modes to try. Empty means all.
    pub modes: Vec<Mode>,
    /// Globs for the functions or labels to sweep. Empty means all.
    pub only: Vec<String>,
    /// The hits to try. `None` means the first and the last.
    pub hits: Option<Hits>,
    /// The time limit of each run, in seconds.
    pub timeout: Option<f64>,
    /// Compare no result.
    pub exit_only: bool,
    /// Patterns whose matches are no part of the result.
    pub ignore: Vec<String>,
    /// JSON keys that are no part of the result.
    pub ignore_keys: Vec<String>,
    /// The normalised mean squared error that the result's numbers may have.
    pub nmse: Option<f64>,
    /// A shell command that says whether a result is right.
    pub check: Option<String>,
    /// The file that holds the result, in place of standard output. Of several, the first.
    #[serde(with = "super::os_text::optional")]
    pub output: Option<PathBuf>,
    /// The file that each run reads as standard input.
    #[serde(with = "super::os_text::optional")]
    pub stdin: Option<PathBuf>,
    /// A shell command that succeeds once the server is ready.
    pub ready: Option<String>,
    /// A shell command that sends the server a request.
    pub probe: Option<String>,
    // The options below are stored only when they are used, so that they change no other plan's id.
    /// All the files that hold the result, where there are several.
    #[serde(with = "super::os_text::list", skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<PathBuf>,
    /// A shell command that runs before each run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reset: Option<String>,
    /// The program's own error contract: each is `CLASS=REGEX` or `CLASS=exit:N`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expect: Vec<String>,
    /// How many faults a trial may have. `None` means 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub depth: Option<u8>,
    /// Also sweep the calls that the system's Vulkan layers make.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub layers: bool,
    /// The smallest host request that is a site, in bytes. `None` means 64 KiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_size: Option<u64>,
    /// Also sweep the host requests of Python's start-up, and of its imports of libraries.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub include_imports: bool,
    /// The bytes that each device has in every run, as does the host with its API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<u64>,
    /// Python modules that are imported once, before the runs are forked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub imports: Vec<String>,
    /// The stand-in device that the program is given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub simulate: Option<Simulation>,
}

impl Options {
    /// The longest time limit, in seconds.
    pub const MAX_TIMEOUT_S: u64 = 30 * 24 * 3600;

    /// Makes `files` the result, in place of standard output.
    pub fn set_outputs(&mut self, files: &[PathBuf]) {
        self.output = files.first().cloned();
        self.outputs = if files.len() > 1 {
            files.to_vec()
        } else {
            Vec::new()
        };
    }

    /// The files that hold the result. With none, it is standard output.
    pub fn output_files(&self) -> &[PathBuf] {
        if self.outputs.is_empty() {
            self.output.as_slice()
        } else {
            &self.outputs
        }
    }

    /// The first flag in which `stored` differs from these options, with both values.
    pub fn difference(&self, stored: &Self) -> Option<String> {
        let [own, stored] =
            [self, stored].map(|options| serde_json::to_value(options).unwrap_or_default());
        let keys = [&own, &stored]
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(|keys| keys.keys());
        let key = keys
            .filter(|&key| key != "timeout")
            .find(|&key| own[key] != stored[key])?;
        let flag = match key.as_str() {
            "apis" => "api",
            "ignore_keys" => "ignore-key",
            "outputs" => "output",
            "imports" => "import",
            other => other,
        };
        let word = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        let show = |value: &Value| match value {
            Value::Null | Value::Bool(false) => "none".to_owned(),
            Value::Bool(true) => "the flag".to_owned(),
            Value::Array(values) if values.is_empty() => "none".to_owned(),
            Value::Array(values) => {
                format!("`{}`", Vec::from_iter(values.iter().map(word)).join(","))
            }
            value => format!("`{}`", word(value)),
        };
        let [own, stored] = [&own[key], &stored[key]].map(|value| one_line(&show(value), 200));
        Some(format!(
            "--{} differs: this sweep has {own}, and the other has {stored}",
            flag.replace('_', "-")
        ))
    }

    /// The APIs to sweep.
    ///
    /// # Errors
    ///
    /// When one is unknown.
    pub fn parsed_apis(&self) -> Result<Vec<Api>> {
        if self.apis.is_empty() {
            return Ok(Api::defaults());
        }
        self.apis
            .iter()
            .map(|name| name.parse().map_err(|_| Error::Usage(Api::unknown(name))))
            .collect()
    }

    /// What a run with these options and no rule is asked to do.
    ///
    /// # Errors
    ///
    /// When an API is unknown.
    pub fn setup(&self) -> Result<Setup> {
        let mut setup = Setup::default();
        setup.apis = self.parsed_apis()?;
        setup.min_size = self.min_size.unwrap_or(setup.min_size);
        setup.limit = self.limit;
        setup.include_imports = self.include_imports;
        setup.simulated_bytes = self.simulate.map(|device| device.bytes);
        Ok(setup)
    }

    /// Refuses the options for host memory in a run of `setup` that has no host faults.
    ///
    /// # Errors
    ///
    /// When one is given in vain.
    pub fn check_host(&self, setup: &Setup) -> Result<()> {
        let given = [
            ("--min-size", self.min_size.is_some()),
            ("--include-imports", self.include_imports),
        ];
        match given
            .into_iter()
            .find(|(_, is_given)| *is_given && !setup.hooks_host())
        {
            Some((flag, _)) => Err(Error::Usage(format!(
                "{flag} applies only to host memory, so it needs --api host"
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn parsed_faults(&self) -> Result<Vec<FaultSpec>> {
        const DEFAULT: [&str; 4] = ["out_of_memory", "device_lost", "unavailable", "failed"];
        let given: Vec<_> = self.faults.iter().map(String::as_str).collect();
        let mut faults = Vec::new();
        for name in if given.is_empty() {
            &DEFAULT[..]
        } else {
            &given
        } {
            let fault = name.parse()?;
            if !faults.contains(&fault) {
                faults.push(fault);
            }
        }
        Ok(faults)
    }

    pub(crate) fn parsed_modes(&self) -> Vec<Mode> {
        let all = [Mode::Once, Mode::Repeat, Mode::Persistent].into_iter();
        all.filter(|mode| self.modes.is_empty() || self.modes.contains(mode))
            .collect()
    }
}

/// One of several parts of a plan, which need no coordinator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shard {
    /// Which part, from 0.
    pub index: u32,
    /// Of how many.
    pub count: u32,
}

impl Shard {
    /// The most parts that a plan can have.
    pub const MAX: u32 = 10_000;

    pub(crate) fn owns(self, site: &str, fault: &str) -> bool {
        let hash = blake3::hash(format!("{site} {fault}").as_bytes());
        let [a, b, c, d, ..] = *hash.as_bytes();
        u32::from_le_bytes([a, b, c, d]) % self.count == self.index
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |(index, count): (&str, &str)| {
            Some(Self {
                index: index.parse().ok()?,
                count: count.parse().ok()?,
            })
        };
        let shard = text.split_once('/').and_then(parse);
        let shard = shard.filter(|shard| shard.index < shard.count && shard.count <= Self::MAX);
        shard.ok_or_else(|| {
            format!(
                "write K/N, with K from 0 to N-1 and N up to {}, as in 0/3",
                Self::MAX
            )
        })
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
