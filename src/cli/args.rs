//! The command line. Its flags are a public contract.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use faultsweep_sweep::report::Folder;
use faultsweep_sweep::text::shell_word;
use faultsweep_sweep::{Hits, Mode, Options, Shard, Simulation};

/// Fails each GPU call or large allocation of a program in turn, and says what reached its caller.
#[derive(Parser)]
#[command(
    name = "faultsweep",
    version,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true,
    subcommand_value_name = "SUBCOMMAND",
    after_help = "Exit codes: 0 every trial passed or is known; 1 findings; 2 usage; \
                  3 nothing could be tested; 70 faultsweep's own failure; 130 interrupted."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub sweep: SweepArgs,
}

#[derive(Subcommand)]
pub enum Command {
    /// Sweep the built-in reference back end, which needs no GPU
    Demo(OutputFolder),
    /// Run a program once, with faults or a memory limit
    Run(RunArgs),
    /// Run one trial of a sweep, or one limit of a squeeze, again
    Replay(ReplayArgs),
    /// Describe one cause or trial as Markdown, for a bug report
    Explain(ExplainArgs),
    /// Say which causes a later sweep has fixed, added and kept
    Diff(DiffArgs),
    /// Find the smallest memory limit that works, and what happens below it
    Squeeze(Box<SqueezeArgs>),
    /// Say which failure a log shows
    Classify(ClassifyArgs),
    /// List the GPUs that CUDA, HIP and Vulkan show
    Devices(DevicesArgs),
    /// Write a sweep's findings into a known file
    Known(KnownArgs),
    /// Join the output folders of shards
    Merge(MergeArgs),
    /// Print a stored sweep's summary, and write its report files again
    Report(ReportArgs),
    /// Print the completions for a shell
    Completions {
        /// The shell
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
    /// The output folder
    #[arg(long = "out", id = "out", value_name = "DIR", default_value = Folder::DEFAULT)]
    pub path: PathBuf,
}

impl OutputFolder {
    /// The folder to read results from. A line copied from a CI job names a path of that machine, so
    /// where there is none such, a folder of the same name in the working folder stands for it.
    pub fn stored(&self) -> &Path {
        let downloaded = self
            .path
            .file_name()
            .map(Path::new)
            .filter(|here| here.is_dir());
        match downloaded {
            Some(here) if self.path.is_absolute() && !self.path.exists() => {
                tracing::info!(
                    "there is no {}, so {} is used",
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
    /// The APIs to hook: vulkan, ggml, cuda, hip, linked, host [default: all that the program uses, but for host]
    #[arg(long = "api", value_name = "API", value_delimiter = ',')]
    pub names: Vec<String>,
    /// The smallest host request that can fail, in bytes or as in 1MiB [default: 64KiB]
    #[arg(long, value_name = "SIZE", value_parser = min_size)]
    pub min_size: Option<u64>,
    /// Also fail the host requests of Python's start-up, and of its imports of libraries
    #[arg(long)]
    pub include_imports: bool,
    /// Give the program a stand-in CUDA device, whose kernels compute nothing [default size: 24GiB]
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
    /// Accept the findings that this file lists
    #[arg(long = "known", id = "known", value_name = "FILE")]
    pub path: Option<PathBuf>,
}

#[derive(Args)]
pub struct SweepArgs {
    #[command(flatten)]
    pub subject: SubjectArgs,

    /// Classes, native errors, drop, hang, delay:MS or corrupt:nan|zero|bitflip|stale. An error may end in
    /// +after or +deferred [default: out_of_memory,device_lost,unavailable,failed]
    #[arg(
        long,
        value_name = "FAULT",
        value_delimiter = ',',
        help_heading = "The plan"
    )]
    pub faults: Vec<String>,
    /// How long a fault lasts [default: all three]
    #[arg(long, value_name = "MODE", value_delimiter = ',', help_heading = "The plan",
          value_parser = PossibleValuesParser::new(Mode::NAMES).try_map(|name| name.parse::<Mode>()))]
    pub modes: Vec<Mode>,
    /// Sweep only the functions or labels that match
    #[arg(
        long,
        value_name = "GLOB",
        value_delimiter = ',',
        help_heading = "The plan"
    )]
    pub only: Vec<String>,
    /// Which calls of each site to fail [default: the first and the last]
    #[arg(long, help_heading = "The plan",
          value_parser = PossibleValuesParser::new(Hits::NAMES).try_map(|name| name.parse::<Hits>()))]
    pub hits: Option<Hits>,
    /// With 2, also fail the sites that only an error path reaches, with the first fault in place
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "The plan", value_parser = clap::value_parser!(u8).range(1..=2))]
    pub depth: u8,
    /// Also fail the calls that the system's own Vulkan layers make
    #[arg(long, help_heading = "The plan")]
    pub layers: bool,
    /// The memory of each device in every run, the baselines too, and with --api host of each process
    #[arg(long, value_name = "SIZE", help_heading = "The plan", value_parser = faultsweep_ledger::parse_size)]
    pub limit: Option<u64>,
    /// Print the plan, and run no trial
    #[arg(long, help_heading = "The plan", conflicts_with = "resume")]
    pub list: bool,

    #[command(flatten, next_help_heading = "CI")]
    pub known: KnownFile,
    /// Run only part K of N of the plan, with K from 0
    #[arg(long, value_name = "K/N", help_heading = "CI")]
    pub shard: Option<Shard>,
    /// Go on with the interrupted sweep in the output folder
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
    /// The program and its arguments. {port} and {dir} become a free port and a scratch folder
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub program: Vec<OsString>,
    #[command(flatten)]
    pub apis: Apis,
    #[command(flatten)]
    pub out: OutputFolder,
    /// How many runs at once, or `auto` for one on each core
    #[arg(long, short, value_name = "N", default_value = "1", value_parser = jobs)]
    pub jobs: usize,
    /// The time limit of each run, in seconds [default: 5 times the baseline, and at least 20]
    #[arg(long, value_name = "S", value_parser = seconds)]
    pub timeout: Option<f64>,
    /// Give each run this file as standard input
    #[arg(long, value_name = "FILE")]
    pub stdin: Option<PathBuf>,
    /// A shell command that runs before each run, to undo what the last one left behind
    #[arg(long, value_name = "CMD")]
    pub reset: Option<String>,
    /// Import these Python modules once, and fork each run of `python SCRIPT` or `python -m MODULE` from there
    #[arg(long = "import", value_name = "MODULE", value_delimiter = ',', value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub imports: Vec<String>,

    /// Compare no result: for test runners and programs that check themselves
    #[arg(long, help_heading = "The result", conflicts_with_all = ["output", "ignore", "ignore_key", "nmse", "check"])]
    pub exit_only: bool,
    /// The result is this file, not standard output. Give it once for each file
    #[arg(long, value_name = "FILE", help_heading = "The result")]
    pub output: Vec<PathBuf>,
    /// Leave the text that matches out of the result
    #[arg(
        long,
        value_name = "REGEX",
        allow_hyphen_values = true,
        help_heading = "The result"
    )]
    pub ignore: Vec<String>,
    /// Leave this JSON key out of the result, at any depth
    #[arg(
        long,
        value_name = "KEY",
        value_delimiter = ',',
        help_heading = "The result"
    )]
    pub ignore_key: Vec<String>,
    /// Accept this normalised mean squared error in the result's numbers
    #[arg(long, value_name = "TOL", value_parser = tolerance, help_heading = "The result")]
    pub nmse: Option<f64>,
    /// A shell command that reads a result and exits 0 if it is right
    #[arg(long, value_name = "CMD", help_heading = "The result", conflicts_with_all = ["ignore", "ignore_key", "nmse"])]
    pub check: Option<String>,
    /// The program's own error contract for a class, in place of the classifier: CLASS=REGEX or CLASS=exit:N
    #[arg(long, value_name = "CLASS=CONDITION", help_heading = "The result")]
    pub expect: Vec<String>,

    /// A shell command that succeeds once the server is ready
    #[arg(long, value_name = "CMD", requires = "probe", help_heading = "Servers")]
    pub ready: Option<String>,
    /// A shell command that sends a request and prints the response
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
    /// A rule, TARGET=FAULT[,OPTION...]. Those in FAULTSWEEP_RULES apply too
    #[arg(long, value_name = "RULE")]
    pub fault: Vec<String>,
    /// The memory of each device, and with --api host of each process, in bytes or as in 512MiB
    #[arg(long, value_name = "SIZE", value_parser = faultsweep_ledger::parse_size)]
    pub limit: Option<u64>,
    /// Refuse, and name, every allocation after the first computation
    #[arg(long)]
    pub no_realloc: bool,
    /// Exit with 3 if a rule never fires, or the limit refuses nothing
    #[arg(long)]
    pub must_fire: bool,
    /// If a process dies of a signal, print its stack
    #[arg(long)]
    pub crash_stack: bool,
    /// Wait for each submit to finish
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
    /// The trial's id, or its first digits. After a squeeze, limit-SIZE
    pub trial: String,
    #[command(flatten)]
    pub out: OutputFolder,
    /// Run it under a debugger, whose words go before the command
    #[arg(long, value_name = "CMD", num_args = 0..=1, require_equals = true, default_missing_value = "gdb --args")]
    pub debugger: Option<String>,
}

#[derive(Args)]
pub struct ExplainArgs {
    /// The id of a cause or a trial, or its first digits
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
    /// Print the three lists as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct ClassifyArgs {
    /// Print a line of JSON for each input
    #[arg(long)]
    pub json: bool,
    /// The logs [default: standard input]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

#[derive(Args)]
pub struct DevicesArgs {
    /// Print the devices and the warnings as JSON
    #[arg(long)]
    pub json: bool,
    /// How long a driver may take, in seconds [default: 30]
    #[arg(long, value_name = "S", value_parser = seconds)]
    pub timeout: Option<f64>,
}

#[derive(Args)]
pub struct KnownArgs {
    /// The file to write or add to [default: standard output]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub out: OutputFolder,
    /// The reason to give in each new entry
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
    /// The output folder, which --out can name too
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
    tolerance.ok_or_else(|| "write a number from 0, such as 1e-6".to_owned())
}
