//! What the end-to-end tests share: the command, its reports, fixtures and real engines.

#![allow(dead_code, reason = "each test program uses a part")]

pub mod builds;
pub mod engines;
pub mod fixtures;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub const FAULTSWEEP: &str = env!("CARGO_BIN_EXE_faultsweep");

/// A folder in which the command is run, as a user would run it.
pub struct Workdir {
    folder: tempfile::TempDir,
    variables: Vec<(String, std::ffi::OsString)>,
}

impl Workdir {
    pub fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            variables: Vec::new(),
        }
    }

    /// A working directory in which Vulkan means lavapipe.
    pub fn with_lavapipe() -> Self {
        Self::new()
            .env("VK_DRIVER_FILES", fixtures::lavapipe())
            .env("GGML_VK_VISIBLE_DEVICES", "0")
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables
            .push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        let path = self.path(name);
        String::from_utf8_lossy(
            &std::fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display())),
        )
        .into_owned()
    }

    pub fn json(&self, name: impl AsRef<Path>) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Any program, here, with `faultsweep` on its PATH.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut path = Path::new(FAULTSWEEP)
            .parent()
            .unwrap()
            .as_os_str()
            .to_owned();
        path.extend([
            OsStr::new(":"),
            &std::env::var_os("PATH").unwrap_or_default(),
        ]);
        let mut command = Command::new(program);
        command
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .env("PATH", path)
            .env("GGML_NO_BACKTRACE", "1");
        for inherited in [
            "GITHUB_ACTIONS",
            "GITHUB_STEP_SUMMARY",
            "RUST_BACKTRACE",
            "GGML_POOL_LIMIT_MB",
        ] {
            command.env_remove(inherited);
        }
        command.envs(self.variables.iter().cloned());
        command
    }

    /// Runs a shell line, in which `faultsweep` is the command under test.
    pub fn sh(&self, line: &str) -> Ran {
        Ran::of(self.command("sh").arg("-c").arg(line))
    }

    /// The report in the default output folder.
    pub fn report(&self) -> Report {
        self.report_in("faultsweep.out")
    }

    pub fn report_in(&self, folder: &str) -> Report {
        Report(self.json(Path::new(folder).join("report.json")))
    }
}

/// A program that has ended.
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command
            .output()
            .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"))
            .into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// Asserts that `text` is on either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in {self}"
        );
        self
    }
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl std::fmt::Display for Ran {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "\n--- standard output\n{}\n--- standard error\n{}",
            self.stdout, self.stderr
        )
    }
}

/// A `report.json`, read as any other program would read it.
pub struct Report(pub Value);

/// A trial and its site.
#[derive(Clone, Copy, Debug)]
pub struct Trial<'a> {
    pub json: &'a Value,
    pub site: &'a Value,
}

impl<'a> Trial<'a> {
    /// A text of the trial, or else of its site.
    pub fn get(self, key: &str) -> &'a str {
        self.json[key]
            .as_str()
            .or(self.site[key].as_str())
            .unwrap_or_default()
    }

    pub fn verdict(self) -> &'a str {
        self.get("verdict")
    }

    pub fn is_finding(self) -> bool {
        !["reported", "recovered", "unchecked"].contains(&self.verdict())
    }

    /// Whether some symbol on its stack contains `part`.
    pub fn is_under(self, part: &str) -> bool {
        let frames = self.site["frames"].as_array().unwrap();
        frames.iter().any(|frame| {
            frame["symbol"]
                .as_str()
                .is_some_and(|symbol| symbol.contains(part))
        })
    }
}

impl Report {
    pub fn trials(&self) -> Vec<Trial<'_>> {
        let sites = self.0["sites"].as_array().unwrap();
        let site = |id: &Value| sites.iter().find(|site| site["id"] == *id).unwrap();
        self.0["trials"]
            .as_array()
            .unwrap()
            .iter()
            .map(|json| Trial {
                json,
                site: site(&json["site"]),
            })
            .collect()
    }

    /// The trials of one function, fault and mode. There must be some.
    #[track_caller]
    pub fn select(&self, function: &str, fault: &str, mode: &str) -> Vec<Trial<'_>> {
        let mut trials = self.trials();
        trials.retain(|trial| {
            [trial.get("function"), trial.get("fault"), trial.get("mode")]
                == [function, fault, mode]
        });
        assert!(
            !trials.is_empty(),
            "no trial of {function}, {fault}, {mode}"
        );
        trials
    }

    /// Each different `VERDICT FUNCTION FAULT` among the findings.
    pub fn findings(&self) -> BTreeSet<String> {
        let findings = self.trials().into_iter().filter(|trial| trial.is_finding());
        findings
            .map(|trial| {
                ["verdict", "function", "fault"]
                    .map(|key| trial.get(key))
                    .join(" ")
            })
            .collect()
    }
}

/// The verdicts of `trials` with their counts, as in `3 crashed, 4 reported`.
pub fn tally<'a>(trials: impl IntoIterator<Item = Trial<'a>>) -> String {
    let mut counts = std::collections::BTreeMap::<_, usize>::new();
    trials
        .into_iter()
        .for_each(|trial| *counts.entry(trial.verdict()).or_default() += 1);
    counts
        .iter()
        .map(|(verdict, count)| format!("{count} {verdict}"))
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn set<const N: usize>(items: [&str; N]) -> BTreeSet<String> {
    items.map(str::to_owned).into()
}

/// Waits until `condition` holds. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn eventually(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
