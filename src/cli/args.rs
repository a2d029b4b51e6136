//! The command line. Its flags are a public contract.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Args, Parser, Subcommand};
use faultsweep_sweep::report::Folder;
use faultsweep_sweep::text::shell_word;
use faultsweep_sweep::{Hits, Mode, Options, Shard, Simulation};

/// Makes each GPU call or large allocation of a program fail in turn, and reports how the program
/// handled it
///
/// A sweep first runs COMMAND twice with no fault. These baselines show its right result and its
/// sites: a site is a function that can fail, with the stack that calls it. The sweep then runs one
/// trial for each site and fault, and gives each trial a verdict. A verdict that shows a flaw, such
/// as crashed, hung or leaked, is a finding. Findings that one edit would fix are grouped into a
/// cause.
///
/// To see a sweep, run `faultsweep demo`. To sweep your own program, run `faultsweep -- ./program
/// ARGS`.
#[derive(Parser)]
#[command(
    name = "faultsweep",
    version,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true,
    subcommand_value_name = "SUBCOMMAND",
    after_help = "Exit codes: 0 if every trial passed or its finding is known; 1 if there are new \
                  findings; 2 if the command line or an input file is wrong; 3 if nothing could be \
                  tested; 70 if faultsweep itself failed; 130 if it was interrupted."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub sweep: SweepArgs,
}

impl Cli {
    /// Parses the command line. If the `--` before a program seems to be missing, the error says so.
    pub fn parse_or_exit() -> Self {
        Self::try_parse().unwrap_or_else(|mut error| {
            let part = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
            if error.kind() == ErrorKind::UnknownArgument
                && !part(ContextKind::InvalidArg).starts_with('-')
                && part(ContextKind::Usage).contains("-- <COMMAND>")
            {
                let tip =
                    "put `--` before the program and its arguments, as in `-- ./program ARGS`";
                error.insert(
                    ContextKind::Suggested,
                    ContextValue::StyledStrs(vec![tip.into()]),
                );
            }
            error.exit()
        })
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Sweep a built-in example back end that has planted flaws. It needs no GPU
    Demo(OutputFolder),
    /// Run a program once, with the faults or the memory limit that you choose
    ///
    /// The program keeps its standard input, output and error, and faultsweep exits with its exit
    /// code. For example, `faultsweep run --fault vkAllocateMemory=out_of_memory,nth=3 --
    /// ./program` fails its third Vulkan allocation.
    Run(RunArgs),
    /// Repeat one trial of a stored sweep, or one limit of a stored squeeze
    Replay(ReplayArgs),
    /// Describe one cause or trial as Markdown, for a bug report
    Explain(ExplainArgs),
    /// Compare two sweeps, and list the causes that are new, fixed and unchanged
    ///
    /// Exits with 1 if any cause is new.
    Diff(DiffArgs),
    /// Find the smallest memory limit under which a program works, and show how it fails at lower
    /// limits
    Squeeze(Box<SqueezeArgs>),
    /// Find the failure that ended the run in a log, and its first cause
    ///
    /// Prints the failure's class, such as out_of_memory or device_lost, the whole line that shows
    /// it with its line number, and what to do next. Where the log says so, it also prints whether
    /// host or device memory ran out, and how much was asked for. An empty input gets a warning.
    Classify(ClassifyArgs),
    /// List the GPUs that CUDA, HIP and Vulkan find on this machine
    Devices(DevicesArgs),
    /// Write a sweep's findings to a known file, so that --known accepts them in later sweeps
    Known(KnownArgs),
    /// Merge the output folders of a sweep's shards (see --shard) into one report
    Merge(MergeArgs),
    /// Print a stored sweep's summary, and write its report files again
    Report(ReportArgs),
    /// Print a shell's completion script
    Completions {
        /// The shell to print the script for
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    Man,
    #[command(hide = true)]
    DemoBackend,
    #[command(hide = true)]
    ShimPath,
}

#[derive(Args)]
pub struct OutputFolder {
    /// The output folder, which holds the reports and each trial's log
    #[arg(long = "out", id = "out", value_name = "DIR", default_value = Folder::DEFAULT)]
    pub path: PathBuf,
}

impl OutputFolder {
    /// The folder to read results from. A command copied from a CI job names a path on that
    /// machine. If the path does not exist here, a folder of the same name in the working folder is
    /// used instead.
    pub fn stored(&self) -> &Path {
        let downloaded = self
            .path
            .file_name()
            .map(Path::new)
            .filter(|here| here.is_dir());
        match downloaded {
            Some(here) if self.path.is_absolute() && !self.path.exists() => {
                tracing::info!(
                    "there is no {} on this machine, so the folder {} is used instead",
                    shell_word(&self.path),
                    shell_word(here)
                );
                here
            }
            _ => &self.path,
        }
    }
}

#[derive(Args)]
pub struct Apis {
    /// The APIs whose calls can fail: vulkan, ggml, cuda, hip, linked (the charges and fault points
    /// of code that links faultsweep) or host (allocations of host memory) [default: all that the
    /// program uses, except host]
    #[arg(long = "api", value_name = "API", value_delimiter = ',')]
    pub names: Vec<String>,
    /// With --api host, fail only allocations of at least this size, such as 4096 or 1MiB [default:
    /// 64KiB]
    #[arg(long, value_name = "SIZE", value_parser = min_size)]
    pub min_size: Option<u64>,
    /// With --api host, also fail the allocations that Python makes while it starts and imports
    /// libraries
    #[arg(long)]
    pub include_imports: bool,
    /// Run on a simulated CUDA device with SIZE of memory, so that no GPU is needed. Its kernels
    /// compute nothing, so results are not checked [default size: 24GiB]
    #[arg(long, value_name = "cuda[:SIZE]")]
    pub simulate: Option<Simulation>,
}

impl Apis {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.apis.clone_from(&self.names);
        options.simulate = self.simulate;
        (options.min_size, options.include_imports) = (self.min_size, self.include_imports);
        options
    }
}

#[derive(Args)]
pub struct KnownFile {
    /// Accept the findings that this file lists, so that only new ones fail the sweep. `faultsweep
    /// known` writes such a file
    #[arg(long = "known", id = "known", value_name = "FILE")]
    pub path: Option<PathBuf>,
}

#[derive(Args)]
pub struct SweepArgs {
    #[command(flatten)]
    pub subject: SubjectArgs,

    /// The faults to inject, separated by commas [default:
    /// out_of_memory,device_lost,unavailable,failed]
    ///
    /// A fault is a failure class such as out_of_memory, a native error such as
    /// CUDA_ERROR_OUT_OF_MEMORY, drop (the work is skipped, and the call succeeds), hang (the work
    /// never ends), delay:MS, or corrupt:nan|zero|bitflip|stale (the result is spoilt).
    ///
    /// An error may end in +after (the call does its work, and then fails) or +deferred (the call
    /// succeeds, and the next wait fails).
    #[arg(
        long,
        value_name = "FAULT",
        value_delimiter = ',',
        help_heading = "What to fail"
    )]
    pub faults: Vec<String>,
    /// How long each fault lasts: once fails one call, repeat also fails the site's later calls,
    /// and persistent fails every later call of that function [default: all three]
    #[arg(long, value_name = "MODE", value_delimiter = ',', help_heading = "What to fail",
          value_parser = PossibleValuesParser::new(Mode::NAMES).try_map(|name| name.parse::<Mode>()))]
    pub modes: Vec<Mode>,
    /// Sweep only the functions or labels that match, such as 'vkAllocate*'. A label is a buffer's
    /// type, a charge's label or a fault point's name
    #[arg(
        long,
        value_name = "GLOB",
        value_delimiter = ',',
        help_heading = "What to fail"
    )]
    pub only: Vec<String>,
    /// Which of each site's calls (its hits) get a trial [default: the first and the last]
    #[arg(long, help_heading = "What to fail",
          value_parser = PossibleValuesParser::new(Hits::NAMES).try_map(|name| name.parse::<Hits>()))]
    pub hits: Option<Hits>,
    /// The most faults in one trial. With 2, a second fault is tried at each site that the program
    /// reaches only while it handles the first
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "What to fail", value_parser = clap::value_parser!(u8).range(1..=2))]
    pub depth: u8,
    /// Also fail the calls that the system's own Vulkan layers make
    #[arg(long, help_heading = "What to fail")]
    pub layers: bool,
    /// Limit each device's memory to SIZE in every run, including the baselines. With --api host,
    /// limit each process's host memory too
    #[arg(long, value_name = "SIZE", help_heading = "What to fail", value_parser = faultsweep_ledger::parse_size)]
    pub limit: Option<u64>,
    /// Run the baselines, print the sites and the trials planned for them, and stop
    #[arg(long, help_heading = "What to fail", conflicts_with = "resume")]
    pub list: bool,

    #[command(flatten, next_help_heading = "CI")]
    pub known: KnownFile,
    /// Split the trials into N shards, and run only shard K, counting from 0. `faultsweep merge`
    /// joins the results
    #[arg(long, value_name = "K/N", help_heading = "CI")]
    pub shard: Option<Shard>,
    /// Continue the interrupted sweep in the output folder, and run only its missing trials
    #[arg(long, help_heading = "CI")]
    pub resume: bool,
}

impl SweepArgs {
    pub fn options(&self) -> Options {
        let mut options = self.subject.options();
        options.faults.clone_from(&self.faults);
        options.modes.clone_from(&self.modes);
        options.only.clone_from(&self.only);
        options.hits = self.hits;
        options.depth = Some(self.depth).filter(|&depth| depth > 1);
        options.layers = self.layers;
        options.limit = self.limit;
        options
    }
}

#[derive(Args)]
pub struct SqueezeArgs {
    #[command(flatten)]
    pub subject: SubjectArgs,
}

/// How to run a program many times, and how to tell a right result.
#[derive(Args)]
pub struct SubjectArgs {
    /// The program and its arguments. In each run, {port} is replaced by a free port and {dir} by a
    /// new scratch folder
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub program: Vec<OsString>,
    #[command(flatten)]
    pub apis: Apis,
    #[command(flatten)]
    pub out: OutputFolder,
    /// How many runs to make at the same time, or `auto` for one on each core
    #[arg(long, short, value_name = "N", default_value = "1", value_parser = jobs)]
    pub jobs: usize,
    /// The time limit of each run, in seconds. A trial that takes longer is hung [default: 5 times
    /// the second baseline or 3 times the first, whichever is longer, and at least 20]
    #[arg(long, value_name = "S", value_parser = seconds)]
    pub timeout: Option<f64>,
    /// Give each run this file as standard input
    #[arg(long, value_name = "FILE")]
    pub stdin: Option<PathBuf>,
    /// A shell command that runs before each run, to undo what the last one left behind
    #[arg(long, value_name = "CMD")]
    pub reset: Option<String>,
    /// Save start-up time: import these Python modules once, and fork each run from that
    /// interpreter. COMMAND must be `python SCRIPT` or `python -m MODULE`
    #[arg(long = "import", value_name = "MODULE", value_delimiter = ',', value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub imports: Vec<String>,

    /// Do not compare the result with the baselines'. Use this for test runners and programs that
    /// check their own results
    #[arg(long, help_heading = "Checking the result", conflicts_with_all = ["output", "ignore", "ignore_key", "nmse", "check"])]
    pub exit_only: bool,
    /// Compare this file, instead of standard output, with the baselines'. Repeat the flag for
    /// several files
    #[arg(long, value_name = "FILE", help_heading = "Checking the result")]
    pub output: Vec<PathBuf>,
    /// Ignore the text that matches, such as a timing, when results are compared
    #[arg(
        long,
        value_name = "REGEX",
        allow_hyphen_values = true,
        help_heading = "Checking the result"
    )]
    pub ignore: Vec<String>,
    /// Ignore this JSON key, at any depth, when results are compared
    #[arg(
        long,
        value_name = "KEY",
        value_delimiter = ',',
        help_heading = "Checking the result"
    )]
    pub ignore_key: Vec<String>,
    /// Let the result's numbers differ from the baselines' by this normalised mean squared error,
    /// such as 1e-6
    #[arg(long, value_name = "TOL", value_parser = tolerance, help_heading = "Checking the result")]
    pub nmse: Option<f64>,
    /// Judge results with this shell command. It gets the result as standard input and as the file
    /// $FAULTSWEEP_RESULT, and a baseline's as the file $FAULTSWEEP_BASELINE. It exits with 0 if
    /// the result is right
    #[arg(long, value_name = "CMD", help_heading = "Checking the result", conflicts_with_all = ["ignore", "ignore_key", "nmse"])]
    pub check: Option<String>,
    /// Declare how the program must report a failure class, instead of having its message
    /// classified: CLASS=REGEX for what it prints, or CLASS=exit:N for its exit code. For example,
    /// out_of_memory=exit:12
    #[arg(
        long,
        value_name = "CLASS=CONDITION",
        help_heading = "Checking the result"
    )]
    pub expect: Vec<String>,

    /// A shell command that exits with 0 once the server is ready. It is retried until it does
    #[arg(long, value_name = "CMD", requires = "probe", help_heading = "Servers")]
    pub ready: Option<String>,
    /// A shell command that sends the server a request and prints the response, which is the run's
    /// result
    #[arg(long, value_name = "CMD", requires = "ready", help_heading = "Servers")]
    pub probe: Option<String>,
}

impl SubjectArgs {
    pub fn options(&self) -> Options {
        let mut options = self.apis.options();
        options.imports.clone_from(&self.imports);
        options.timeout = self.timeout;
        options.stdin.clone_from(&self.stdin);
        options.exit_only = self.exit_only;
        options.set_outputs(&self.output);
        options.reset.clone_from(&self.reset);
        options.expect.clone_from(&self.expect);
        options.ignore.clone_from(&self.ignore);
        options.ignore_keys.clone_from(&self.ignore_key);
        options.nmse = self.nmse;
        options.check.clone_from(&self.check);
        options.ready.clone_from(&self.ready);
        options.probe.clone_from(&self.probe);
        options
    }
}

#[derive(Args)]
pub struct RunArgs {
    /// Inject a fault by the rule TARGET=FAULT[,OPTION...], such as cuMemAlloc=out_of_memory,nth=3.
    /// Repeat the flag for several rules. The rules in FAULTSWEEP_RULES apply too
    #[arg(long, value_name = "RULE")]
    pub fault: Vec<String>,
    /// Limit each device's memory to SIZE, in bytes or with a unit as in 512MiB. With --api host,
    /// limit each process's host memory too
    #[arg(long, value_name = "SIZE", value_parser = faultsweep_ledger::parse_size)]
    pub limit: Option<u64>,
    /// Refuse every allocation after the first computation, and print the site and size of each
    #[arg(long)]
    pub no_realloc: bool,
    /// Exit with 3 if a rule never fires, or if the limit refuses no allocation
    #[arg(long)]
    pub must_fire: bool,
    /// If a process dies of a signal, print its stack
    #[arg(long)]
    pub crash_stack: bool,
    /// Wait for the device after each submit or kernel launch, so that an error shows at the call
    /// that caused it
    #[arg(long)]
    pub serialize: bool,
    /// Log each call, fault, charge and release to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,
    #[command(flatten)]
    pub apis: Apis,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub program: Vec<OsString>,
}

#[derive(Args)]
pub struct ReplayArgs {
    /// The trial's id or its first digits, from a `replay:` line of the summary. After a squeeze,
    /// limit-SIZE, such as limit-512MiB
    pub trial: String,
    #[command(flatten)]
    pub out: OutputFolder,
    /// Run the program under a debugger. CMD is put before the program's command, and is `gdb
    /// --args` if left out
    #[arg(long, value_name = "CMD", num_args = 0..=1, require_equals = true, default_missing_value = "gdb --args")]
    pub debugger: Option<String>,
}

#[derive(Args)]
pub struct ExplainArgs {
    /// The id of a cause or a trial, or its first digits. The summary's `more` lines give the ids
    /// of causes
    pub id: String,
    #[command(flatten)]
    pub out: OutputFolder,
}

#[derive(Args)]
pub struct DiffArgs {
    /// The output folder of the earlier sweep
    pub old: PathBuf,
    /// The output folder of the later sweep
    pub new: PathBuf,
    /// Print the new, fixed and unchanged causes as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct ClassifyArgs {
    /// Print a line of JSON for each input
    #[arg(long)]
    pub json: bool,
    /// The logs to read, or - for standard input [default: standard input]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

#[derive(Args)]
pub struct DevicesArgs {
    /// Print the devices and the warnings as JSON
    #[arg(long)]
    pub json: bool,
    /// How long to wait for a driver to list its devices, in seconds [default: 30]
    #[arg(long, value_name = "S", value_parser = seconds)]
    pub timeout: Option<f64>,
}

#[derive(Args)]
pub struct KnownArgs {
    /// The known file to create or add to [default: standard output]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub out: OutputFolder,
    /// Why the findings are accepted. It is written into each new entry
    #[arg(long, value_name = "TEXT", default_value = "not triaged yet")]
    pub reason: String,
}

#[derive(Args)]
pub struct MergeArgs {
    /// The output folder of each shard
    #[arg(required = true, value_name = "DIR")]
    pub shards: Vec<PathBuf>,
    #[command(flatten)]
    pub out: OutputFolder,
    #[command(flatten)]
    pub known: KnownFile,
}

#[derive(Args)]
pub struct ReportArgs {
    /// The sweep's output folder. This is the same as --out DIR
    #[arg(value_name = "DIR", conflicts_with = "out")]
    pub folder: Option<PathBuf>,
    #[command(flatten)]
    pub out: OutputFolder,
    #[command(flatten)]
    pub known: KnownFile,
}

fn jobs(text: &str) -> Result<usize, String> {
    const MOST: usize = 256;
    let jobs = match text {
        "auto" => {
            Some(std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST)))
        }
        _ => text.parse().ok().filter(|jobs| (1..=MOST).contains(jobs)),
    };
    jobs.ok_or_else(|| format!("write a number from 1 to {MOST}, or `auto`"))
}

fn min_size(text: &str) -> Result<u64, String> {
    match faultsweep_ledger::parse_size(text) {
        Ok(0) => Err("write a size of at least 1 byte".to_owned()),
        size => size.map_err(|error| error.to_string()),
    }
}

fn seconds(text: &str) -> Result<f64, String> {
    let seconds = text
        .parse()
        .ok()
        .filter(|&seconds| seconds > 0.0 && seconds <= Options::MAX_TIMEOUT_S as f64);
    seconds.ok_or_else(|| {
        format!(
            "write a number of seconds above 0 and up to {}",
            Options::MAX_TIMEOUT_S
        )
    })
}

fn tolerance(text: &str) -> Result<f64, String> {
    let tolerance = text
        .parse()
        .ok()
        .filter(|tolerance: &f64| tolerance.is_finite() && *tolerance >= 0.0);
    tolerance.ok_or_else(|| "write a number that is 0 or more, such as 1e-6".to_owned())
}
