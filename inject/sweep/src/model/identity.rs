//! What a plan was made from, so that results of different programs are never mixed.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Options;
use super::os_text::OsText;
use super::text::shell_word;

/// Arguments with these endings are code, though no stack shows them.
const SCRIPTS: [&str; 7] = ["py", "sh", "js", "mjs", "rb", "pl", "lua"];

/// A plan's command, options and modules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Identity {
    /// A hash of the command, the options and each module's name and contents.
    pub id: String,
    /// The command, byte for byte.
    command: Vec<OsText>,
    /// Where it ran.
    directory: OsText,
    modules: Vec<Module>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Module {
    path: OsText,
    /// `None` for a file that the run made and removed.
    hash: Option<String>,
}

/// A hash of the file's contents, if it can be read.
pub(crate) fn hash_of(path: &Path) -> Option<String> {
    let file = File::open(path).ok()?;
    Some(
        blake3::Hasher::new()
            .update_reader(file)
            .ok()?
            .finalize()
            .to_hex()[..32]
            .to_owned(),
    )
}

/// The program and the scripts that `command` names.
pub(crate) fn code_in(command: &[OsString]) -> impl Iterator<Item = PathBuf> {
    let program = command.first().and_then(|name| which::which(name).ok());
    let is_script = |path: &PathBuf| {
        path.extension()
            .is_some_and(|ending| SCRIPTS.iter().any(|script| ending == *script))
    };
    let files = program
        .into_iter()
        .chain(command.iter().map(PathBuf::from).filter(is_script));
    files
        .filter_map(|path| path.canonicalize().ok())
        .filter(|path| path.is_file())
}

impl Identity {
    pub(crate) fn of(
        command: &[OsString],
        options: &Options,
        on_stacks: &BTreeSet<PathBuf>,
    ) -> Self {
        // A test's report is never stored, and its program can be very large.
        if command.is_empty() {
            return Self::default();
        }
        let paths: BTreeSet<_> = on_stacks.iter().cloned().chain(code_in(command)).collect();
        let modules: Vec<_> = paths
            .iter()
            .map(|path| Module {
                path: OsText::of(path),
                hash: hash_of(path),
            })
            .collect();
        // Shards may run in other folders, so only names count. The time limit is the machine's matter.
        let contents = paths.iter().zip(&modules).filter_map(|(path, module)| {
            Some((path.file_name()?.as_bytes(), module.hash.as_ref()?))
        });
        let command: Vec<_> = command.iter().map(OsText::of).collect();
        let options = Options {
            timeout: None,
            ..options.clone()
        };
        let all = serde_json::to_vec(&(&command, options, contents.collect::<BTreeSet<_>>()))
            .unwrap_or_default();
        let directory = OsText::of(std::env::current_dir().unwrap_or_default());
        Self {
            id: blake3::hash(&all).to_hex()[..16].to_owned(),
            command,
            directory,
            modules,
        }
    }

    /// The command, byte for byte.
    pub fn command(&self) -> Vec<OsString> {
        self.command.iter().map(OsText::get).collect()
    }

    /// The folder in which the command ran.
    pub fn directory(&self) -> PathBuf {
        self.directory.get().into()
    }

    /// The path of each program and library, with a hash of its contents.
    pub(crate) fn modules(&self) -> impl Iterator<Item = (PathBuf, &String)> {
        self.modules
            .iter()
            .filter_map(|module| Some((module.path.get().into(), module.hash.as_ref()?)))
    }

    /// A module that is here but is no longer what it was.
    pub fn changed_module(&self) -> Option<PathBuf> {
        let mut changed = self
            .modules()
            .filter(|(path, then)| hash_of(path).is_some_and(|now| now != **then));
        changed.next().map(|(path, _)| path)
    }

    /// How the command or the program of `other` differs, in a few words, if either does.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let alone = |own: &Self, other: &Self| {
            let mut modules = own.modules.iter().filter(|module| module.hash.is_some());
            modules
                .find(|module| other.modules.iter().all(|twin| twin.hash != module.hash))
                .map(|module| module.path.get())
        };
        if self.command != other.command {
            return Some("the command differs".to_owned());
        }
        let path = alone(self, other).or_else(|| alone(other, self))?;
        Some(format!("the program has changed ({})", shell_word(path)))
    }
}
