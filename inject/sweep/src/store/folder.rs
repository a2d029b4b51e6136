//! The output folder. Whatever stops a sweep, each finished trial is in it.
//!
//! A trial goes into a journal as it ends. `report.json` is rewritten less often, since that
//! takes longer. Reading a folder joins the two.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::model::text::shell_word;
use crate::model::{Context, Error, Report, Result, Squeeze, Trial};

const MARKER: &str = ".faultsweep";
const REPORT: &str = "report.json";
const SQUEEZE: &str = "squeeze.json";
const JOURNAL: &str = "journal.jsonl";
const LOGS: &str = Trial::LOGS;
const EARLIER: &str = "earlier";
/// All that a sweep or a squeeze writes. Nothing else in the folder is ever touched.
const OURS: [&str; 6] = [JOURNAL, LOGS, SQUEEZE, "report.html", "junit.xml", REPORT];
const MAX_REPORT_BYTES: u64 = 2 << 30;

/// Reads a text file of at most `limit` bytes, however it was saved.
///
/// # Errors
///
/// When it cannot be read, or is larger.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let unreadable = |error| Error::Usage(format!("cannot read {}: {error}", shell_word(path)));
    let too_large = || {
        Error::Usage(format!(
            "{} is larger than the limit of {} MiB",
            shell_word(path),
            limit >> 20
        ))
    };
    let file = File::open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.len() > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    if file
        .take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(unreadable)? as u64
        > limit
    {
        return Err(too_large());
    }
    // Neither TOML nor JSON allows these. Without them, UTF-16 that has no byte order mark reads as ASCII.
    let is_control = |c: char| c < ' ' && !c.is_ascii_whitespace();
    Ok(faultsweep_classifier::decode(&bytes).replace(is_control, ""))
}

/// An output folder that this process alone writes to.
pub struct Folder {
    path: PathBuf,
    /// Locked for as long as this lives.
    _marker: File,
}

impl Folder {
    /// Where results go unless the user says otherwise.
    pub const DEFAULT: &str = "faultsweep.out";

    /// Takes the folder for writing, and makes it if need be.
    ///
    /// # Errors
    ///
    /// When another sweep has it, or it holds files of our names that are not ours.
    pub fn claim(path: &Path) -> Result<Self> {
        let name = shell_word(path);
        let unusable = |error| {
            Error::Usage(format!(
                "cannot use {name} as the output folder: {error}; choose another with --out"
            ))
        };
        let marker = path.join(MARKER);
        // A CI system's artifacts often lose hidden files, but a report of ours shows whose folder it is.
        let foreign = |own: &&&str| path.join(own).symlink_metadata().is_ok();
        if let Some(own) = OURS.iter().find(foreign).filter(|_| {
            !marker.exists() && Self::read(path).is_err() && Self::read_squeeze(path).is_err()
        }) {
            return Err(unusable(io::Error::other(format!(
                "it holds a `{own}` that faultsweep did not write"
            ))));
        }
        let full_or_unusable = |error: io::Error| match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::Io {
                action: format!("make {name}"),
                source: error,
            },
            _ => unusable(error),
        };
        fs::create_dir_all(path).map_err(full_or_unusable)?;
        let marker = File::options()
            .append(true)
            .create(true)
            .open(marker)
            .map_err(full_or_unusable)?;
        // Some network file systems have no locks, and shards on them still have to run.
        if let Err(fs::TryLockError::WouldBlock) = marker.try_lock() {
            return Err(unusable(io::Error::other("another sweep is writing to it")));
        }
        Ok(Self {
            path: path.to_owned(),
            _marker: marker,
        })
    }

    /// The folder, as the user named it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether a sweep has left a report here.
    pub fn has_report(&self) -> bool {
        self.path.join(REPORT).exists()
    }

    /// Moves earlier results into `earlier/N`, and gives that folder.
    ///
    /// # Errors
    ///
    /// When they cannot be moved.
    pub fn set_aside(&self) -> Result<Option<PathBuf>> {
        if !self.has_report() && !self.path.join(SQUEEZE).exists() {
            return Ok(None);
        }
        let places = (1_u32..).map(|number| self.path.join(EARLIER).join(number.to_string()));
        let place = { places }
            .find(|place| !place.exists())
            .expect("some number is free");
        let moved = fs::create_dir_all(&place).and_then(|()| {
            let present = OURS.iter().filter(|name| self.path.join(name).exists());
            { present }.try_for_each(|name| fs::rename(self.path.join(name), place.join(name)))
        });
        moved.context(format_args!("move earlier results to {}", place.display()))?;
        Ok(Some(place))
    }

    /// Replaces the file `name` in one step, so that it is never seen half written.
    ///
    /// # Errors
    ///
    /// When it cannot be written. The old one is then still there.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.write_with(name, |file| file.write_all(bytes))
    }

    /// The same for contents that `fill` writes piece by piece, and so need not be in memory.
    ///
    /// # Errors
    ///
    /// When it cannot be written. The old one is then still there.
    pub fn write_with(
        &self,
        name: &str,
        fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        let (path, draft) = (self.path.join(name), self.path.join(".faultsweep-draft"));
        let written = fs::create_dir_all(path.parent().unwrap_or(&self.path))
            .and_then(|()| File::create(&draft).map(BufWriter::new))
            .and_then(|mut file| fill(&mut file).and_then(|()| file.flush()))
            .and_then(|()| fs::rename(&draft, &path));
        written
            .inspect_err(|_| _ = fs::remove_file(&draft))
            .context(format_args!("write {}", path.display()))
    }

    /// Gives `trial` the name of its log here, and the command that runs it again.
    pub fn place(&self, trial: &mut Trial) {
        trial.log = Trial::log_name(&trial.id);
        trial.replay = self.replay_line(&trial.id);
    }

    /// Gives each band the command that runs its lowest limit again.
    pub fn place_bands(&self, squeeze: &mut Squeeze) {
        for band in &mut squeeze.bands {
            band.replay = self.replay_line(&band.id());
        }
    }

    fn replay_line(&self, id: &str) -> String {
        let out = match self.path == Path::new(Self::DEFAULT) {
            true => String::new(),
            false => format!(
                " --out {}",
                shell_word(std::path::absolute(&self.path).unwrap_or_else(|_| self.path.clone()))
            ),
        };
        format!("faultsweep replay{out} {}", shell_word(id))
    }

    /// Copies in the logs of the output folder `from`, if it still has them.
    ///
    /// # Errors
    ///
    /// When one cannot be copied.
    pub fn copy_logs(&self, from: &Path) -> Result<()> {
        let logs = fs::read_dir(from.join(LOGS))
            .into_iter()
            .flatten()
            .flatten();
        let mut files = logs.filter(|log| log.file_type().is_ok_and(|kind| kind.is_file()));
        let to = self.path.join(LOGS);
        let copied = fs::create_dir_all(&to).and_then(|()| {
            files.try_for_each(|log| fs::copy(log.path(), to.join(log.file_name())).map(drop))
        });
        copied.context(format_args!("copy the logs of {}", shell_word(from)))
    }

    /// Adds a finished trial to the journal.
    ///
    /// # Errors
    ///
    /// When it cannot be written.
    pub fn append(&self, trial: &Trial) -> Result<()> {
        let path = self.path.join(JOURNAL);
        let appended = serde_json::to_string(trial)
            .map_err(io::Error::from)
            .and_then(|line| {
                // The line end goes first, so that a line cut short by a full disk cannot spoil the next.
                File::options()
                    .append(true)
                    .create(true)
                    .open(&path)?
                    .write_all(format!("\n{line}").as_bytes())
            });
        appended.context(format_args!("write {}", path.display()))
    }

    /// Writes `report.json`, which must hold all that the journal does.
    ///
    /// # Errors
    ///
    /// When it cannot be written.
    pub fn save(&self, report: &Report) -> Result<()> {
        self.write_with(REPORT, |file| {
            Ok(serde_json::to_writer_pretty(file, report)?)
        })?;
        let _ = fs::remove_file(self.path.join(JOURNAL));
        Ok(())
    }

    /// Writes `squeeze.json`.
    ///
    /// # Errors
    ///
    /// When it cannot be written.
    pub fn save_squeeze(&self, squeeze: &Squeeze) -> Result<()> {
        self.write(
            SQUEEZE,
            &serde_json::to_vec_pretty(squeeze).context("encode the bands")?,
        )
    }

    /// Reads the squeeze in the folder `path`.
    ///
    /// # Errors
    ///
    /// When there is none, it is damaged, or a later release wrote it.
    pub fn read_squeeze(path: &Path) -> Result<Squeeze> {
        read_stored(path, SQUEEZE, "squeeze", |text| {
            parse_versioned(text, Squeeze::FORMAT)
        })
    }

    /// Reads the report in the folder `path`, with any trials that only its journal has. Its causes are
    /// as they were stored, until it is [tallied](Report::tally).
    ///
    /// # Errors
    ///
    /// When there is none, it is damaged, or a later release wrote it.
    pub fn read(path: &Path) -> Result<Report> {
        // Read first: a running sweep removes it once the report has caught up.
        let journal = read_text(&path.join(JOURNAL), MAX_REPORT_BYTES).unwrap_or_default();
        let mut report = read_stored(path, REPORT, "sweep", Report::parse)?;
        let mut ids: HashSet<_> = report.trials.iter().map(|trial| trial.id.clone()).collect();
        let journalled = journal
            .lines()
            .filter_map(|line| serde_json::from_str::<Trial>(line).ok());
        report
            .trials
            .extend(journalled.filter(|trial| ids.insert(trial.id.clone())));
        report.count();
        Ok(report)
    }
}

/// Reads the file `name`, which a `writer` leaves in its output folder.
fn read_stored<T>(
    folder: &Path,
    name: &str,
    writer: &str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<T> {
    let file = folder.join(name);
    if !file.exists() {
        return Err(Error::Usage(format!(
            "{} holds no {name}; run a {writer} first, or name the output folder that one wrote",
            shell_word(folder)
        )));
    }
    parse(&read_text(&file, MAX_REPORT_BYTES)?)
        .map_err(|why| Error::Usage(format!("{}: {why}", shell_word(&file))))
}

/// The version is read first, since a later format may have any shape.
fn parse_versioned<T: DeserializeOwned>(text: &str, newest: u32) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u64,
    }
    let damaged = |error| format!("not a faultsweep report: {error}");
    let Versioned { format } = serde_json::from_str(text).map_err(damaged)?;
    super::check_format(format, newest)?;
    serde_json::from_str(text).map_err(damaged)
}

impl Report {
    /// Reads the text of a `report.json`.
    ///
    /// # Errors
    ///
    /// When it is none, or a later release wrote it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let report: Self = parse_versioned(text, Self::FORMAT)?;
        let sites: HashSet<_> = report.sites.iter().map(|site| &site.id).collect();
        match report
            .trials
            .iter()
            .find(|trial| !sites.contains(&trial.site))
        {
            Some(trial) => Err(format!(
                "trial {} names a site that the report lacks, so the report is damaged; sweep again",
                shell_word(&trial.id)
            )),
            None => Ok(report),
        }
    }
}
