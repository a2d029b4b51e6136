//! An unmodified program, run with the shim.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use faultsweep_inject::{Setup, State, Watch};
use faultsweep_ledger::LIMIT_VARIABLE;

use super::check::ResultCheck;
use super::forks::{self, ForkServer};
use super::scratch::{Scratch, ScratchRoot};
use super::{Request, Shim, Subject, server};
use crate::model::text::{quoted_tail, shell_word};
use crate::model::{
    Answer, Captured, Context, End, Error, FLOOD_BYTES, Facts, Options, Result, Simulation,
};
use crate::run::collect;
use crate::run::process::Tree;

/// One result of a run: standard output, or one `--output` file.
struct ResultSource {
    file: Option<PathBuf>,
    check: Option<ResultCheck>,
    /// Whether a run has written the file, which shows that it is safe to remove.
    was_written: AtomicBool,
}

/// A command, or with `ready` and `probe` a server.
pub struct Program {
    command: Vec<OsString>,
    shim: Shim,
    options: Options,
    outputs: Vec<ResultSource>,
    /// With `--import`, once the first run has shown whether runs can be forked.
    fork_server: OnceLock<Option<ForkServer>>,
    scratch_root: ScratchRoot,
    pub(super) port_checked: AtomicBool,
    /// Whether the server has once ended when it was asked to.
    pub(super) has_stopped: AtomicBool,
}

impl Program {
    /// A program that will be run `jobs` times at once.
    ///
    /// # Errors
    ///
    /// When the options cannot work together.
    pub fn new(command: Vec<OsString>, options: &Options, shim: Shim, jobs: usize) -> Result<Self> {
        if let Some(path) = &options.stdin {
            let kind = path
                .metadata()
                .map_err(|error| unreadable_input(path, &error))?
                .file_type();
            if !kind.is_file() && !kind.is_char_device() {
                return Err(Error::Usage(format!(
                    "--stdin {} is not a plain file, so only the first run could read it; save \
                     the input to a file, and give that",
                    shell_word(path)
                )));
            }
        }
        let own_to_each_run = |path: &PathBuf| {
            ["{dir}", "{port}"]
                .iter()
                .any(|mark| path.to_string_lossy().contains(mark))
        };
        if jobs > 1 && !options.output_files().iter().all(own_to_each_run) {
            return Err(Error::Usage(
                "with --jobs, runs would overwrite each other's --output\nPut the file in {dir}, \
                 which becomes a separate folder for each run. For example, write {dir}/result \
                 both in --output and in the command."
                    .to_owned(),
            ));
        }
        if jobs > 1 {
            server::refuse_fixed_port(options)?;
        }
        let output = |file: Option<&PathBuf>| ResultSource {
            file: file.cloned(),
            check: options.check.as_deref().map(ResultCheck::new),
            was_written: AtomicBool::new(false),
        };
        let outputs = match options.output_files() {
            [] => vec![output(None)],
            files => files.iter().map(Some).map(output).collect(),
        };
        Ok(Self {
            command,
            shim,
            options: options.clone(),
            outputs,
            fork_server: OnceLock::new(),
            scratch_root: ScratchRoot::new()?,
            port_checked: AtomicBool::new(false),
            has_stopped: AtomicBool::new(false),
        })
    }

    /// Makes the port and the folder of a new run, and runs `--reset`.
    fn begin_run(&self) -> Result<Scratch> {
        const TIME_LIMIT: Duration = Duration::from_secs(600);
        let scratch = Scratch::new(&self.scratch_root)?;
        if let Some(reset) = &self.options.reset {
            let mut tree = Tree::spawn(scratch.shell(reset), None).context("start --reset")?;
            let end = tree.wait(None, Instant::now() + TIME_LIMIT)?;
            if end != End::Exited(0) {
                return Err(Error::Untestable(format!(
                    "--reset failed ({end}){}\nIt must succeed even when there is nothing to clean up, as `rm -f` does.",
                    quoted_tail(&tree.answer(end).said)
                )));
            }
        }
        Ok(scratch)
    }

    /// A run with a `wrapper`, even an empty one, is on our own streams.
    fn prepare(
        &self,
        wrapper: Option<&[OsString]>,
        scratch: &Scratch,
        setup: &Setup,
    ) -> Result<(Command, State)> {
        let mut command = scratch.command(&[wrapper.unwrap_or_default(), &self.command].concat());
        let sanitizer_log = wrapper.is_none().then(|| scratch.sanitizer_log_prefix());
        let state = self
            .shim
            .load_into(&mut command, setup, sanitizer_log.as_deref())?;
        // This is how a limit reaches the pools of linked code.
        if let Some(limit) = setup.limit {
            command.env(LIMIT_VARIABLE, format!("{limit}B"));
        }
        if let Some(path) = &self.options.stdin {
            command.stdin(File::open(path).map_err(|error| unreadable_input(path, &error))?);
        }
        Ok((command, state))
    }

    fn spawn(&self, command: Command, state: &State) -> Result<Tree> {
        Tree::spawn(command, Some(state)).map_err(|error| not_started(&self.command[0], error))
    }

    pub(super) fn start(&self, scratch: &Scratch, setup: &Setup) -> Result<(Tree, State)> {
        let (command, state) = self.prepare(None, scratch, setup)?;
        let tree = match self.fork_server.get() {
            Some(Some(server)) => server
                .fork(&command, self.options.stdin.as_deref(), &state)
                .context("fork a run from the interpreter of --import")?,
            _ => self.spawn(command, &state)?,
        };
        Ok((tree, state))
    }

    /// Before the first run, starts the interpreter of `--import`, or says why its forks would be unsafe.
    fn import_once(&self, setup: &Setup) -> Result<()> {
        if self.options.imports.is_empty() || self.fork_server.get().is_some() {
            return Ok(());
        }
        let server = match forks::obstacle(&self.command) {
            Some(why) => Err(why),
            None => {
                let (scratch, mut setup) = (self.begin_run()?, setup.clone());
                setup.watch = Watch::Memory;
                let (command, state) = self.prepare(None, &scratch, &setup)?;
                ForkServer::start(&self.options.imports, scratch, &state, || {
                    self.spawn(command, &state)
                })?
            }
        };
        let server = server.inspect_err(|why| {
            tracing::warn!("--import is not used, and each run begins from the start: {why}")
        });
        let _ = self.fork_server.set(server.ok());
        Ok(())
    }

    /// Runs the program on our own streams, behind the words of `wrapper`, if any. `wait` waits for it.
    ///
    /// # Errors
    ///
    /// When it cannot be started.
    pub fn run_attached(
        &self,
        wrapper: &[OsString],
        setup: &Setup,
        wait: impl FnOnce(std::process::Child) -> io::Result<ExitStatus>,
    ) -> Result<(ExitStatus, State)> {
        let scratch = self.begin_run()?;
        let (mut command, state) = self.prepare(Some(wrapper), &scratch, setup)?;
        if self.options.stdin.is_none() {
            command.stdin(Stdio::inherit());
        }
        let child = command
            .spawn()
            .map_err(|error| not_started(wrapper.first().unwrap_or(&self.command[0]), error))?;
        Ok((wait(child).context("wait for the program")?, state))
    }

    /// Waits for a command that began at `start`. On the stand-in device, a baseline that is still
    /// copying results back after a minute has timed out, unless the user has set the time limit.
    fn wait_for_end(
        &self,
        tree: &mut Tree,
        state: &State,
        start: Instant,
        request: &Request,
    ) -> Result<End> {
        let (setup, deadline) = (&request.setup, start + request.time_limit);
        let is_baseline = setup.rules.is_empty() && setup.limit == self.options.limit;
        let mut next_look = match is_baseline
            && setup.simulated_bytes.is_some()
            && self.options.timeout.is_none()
        {
            true => start + Simulation::COPY_BACK_LIMIT,
            false => deadline,
        };
        loop {
            let end = tree.wait(None, next_look.min(deadline))?;
            if end != End::TimedOut || next_look >= deadline || state.is_copying_back() {
                return Ok(end);
            }
            next_look += Duration::from_secs(5);
        }
    }

    /// Gets an answer from `ask`, with its results from the output files if there are any.
    pub(super) fn answer(
        &self,
        scratch: &Scratch,
        limit: Duration,
        ask: impl FnOnce() -> Result<Answer>,
    ) -> Result<Answer> {
        let before = |output: &ResultSource| {
            let path = PathBuf::from(scratch.fill(output.file.as_ref()?.as_os_str()));
            if output.was_written.load(Relaxed) {
                // Where it is a link, the link is the user's and its target the result.
                let _ = path.canonicalize().and_then(std::fs::remove_file);
            }
            Some((stamp(&path), path))
        };
        let files: Vec<_> = self.outputs.iter().map(before).collect();
        let mut answer = ask()?;
        let mut printed = answer.results.pop().flatten();
        for (output, file) in self.outputs.iter().zip(files) {
            let result = match &file {
                None => printed.take(),
                Some((before, path)) => {
                    let written = stamp(path).is_some_and(|after| Some(after) != *before);
                    output.was_written.fetch_or(written, Relaxed);
                    written
                        .then(|| read(path))
                        .transpose()
                        .context(format_args!("read {}", path.display()))?
                }
            };
            let general = result
                .as_ref()
                .and_then(|result| scratch.generalise(result));
            let as_written = file.map(|(_, path)| path).filter(|_| general.is_none());
            let result = general.or(result);
            if let (Some(check), Some(result), false) = (&output.check, &result, answer.failed) {
                let accepted = check.accepts(result, as_written, scratch, limit)?;
                answer.checked = Some(accepted && answer.checked != Some(false));
            }
            answer.results.push(result);
        }
        Ok(answer)
    }
}

impl Subject for Program {
    fn observe(&self, request: &Request) -> Result<Facts> {
        self.import_once(&request.setup)?;
        let scratch = &self.begin_run()?;
        if let (Some(ready), Some(probe)) = (&self.options.ready, &self.options.probe) {
            return server::ServerClient {
                program: self,
                scratch,
                ready,
                probe,
                request,
            }
            .observe();
        }
        let mut facts = None;
        let first = self.answer(scratch, request.time_limit, || {
            let start = Instant::now();
            let (mut tree, state) = self.start(scratch, &request.setup)?;
            let end = self.wait_for_end(&mut tree, &state, start, request)?;
            let run = collect::facts(tree, &state, end, start.elapsed(), || {
                scratch.take_sanitizer_logs()
            });
            Ok(facts.insert(run).first.clone())
        })?;
        Ok(Facts {
            first,
            ..facts.expect("an answer comes from a run")
        })
    }

    fn command(&self) -> &[OsString] {
        &self.command
    }
}

/// Changes whenever a plain file is written.
fn stamp(path: &Path) -> Option<(u64, i64, i64)> {
    let metadata = path.metadata().ok()?;
    metadata
        .is_file()
        .then(|| (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()))
}

fn read(path: &Path) -> io::Result<Captured> {
    let mut captured = Captured::default();
    let file = File::open(path)?;
    if file.metadata()?.len() > FLOOD_BYTES {
        return Err(io::Error::other(format!(
            "it is larger than the limit of {} GiB",
            FLOOD_BYTES >> 30
        )));
    }
    io::copy(&mut &file, &mut captured)?;
    Ok(captured)
}

fn unreadable_input(path: &Path, error: &io::Error) -> Error {
    Error::Usage(format!("cannot read --stdin {}: {error}", shell_word(path)))
}

fn not_started(program: &OsString, source: io::Error) -> Error {
    let program = shell_word(program);
    match source.raw_os_error() {
        Some(libc::ENOENT | libc::EACCES | libc::ENOEXEC | libc::ENOTDIR) => {
            Error::Untestable(format!(
                "cannot start {program}: {source}\nGive a program on PATH, or a path such as ./program. For a shell line, use `sh -c '…'`."
            ))
        }
        _ => Error::Io {
            action: format!("start {program}"),
            source,
        },
    }
}
