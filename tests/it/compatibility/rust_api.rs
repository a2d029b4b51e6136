//! Every public item of 0.1.0's `faultsweep` crate, with its type. The check is that this compiles.
//!
//! Never change a line here to follow the library: a user's program would have to change too.

#![expect(dead_code, reason = "these functions are compiled and never called")]
#![allow(clippy::type_complexity, reason = "each signature is spelt out")]

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::{Deref, DerefMut};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use cudarc::driver::DriverError;
use cudarc::runtime::result::RuntimeError;
use faultsweep::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use strum::{IntoEnumIterator, VariantArray, VariantNames};

/// The traits that a type has unless one of its fields takes them away.
trait AutoTraits {}
impl<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> AutoTraits for T {}

macro_rules! implements {
    ($type:ty: $($trait:path),+) => {{
        fn check<T: $($trait +)+>() {}
        check::<$type>();
    }};
}

macro_rules! variants {
    ($type:ty: $($variant:ident),+) => {
        let _ = [$(<$type>::$variant),+];
    };
}

macro_rules! fields {
    ($type:ty { $($field:ident: $field_type:ty,)+ }) => {
        $(let _: fn($type) -> $field_type = |value| value.$field;)+
    };
}

fn types_and_functions() {
    implements!(AllocateError<Fault>: AutoTraits, Clone, Debug, PartialEq, Eq, Error, Display, From<Refusal>);

    implements!(Api: AutoTraits, Clone, Copy, Debug, PartialEq, Eq, Hash, Display, IntoEnumIterator, FromStr, TryFrom<&'static str>);
    variants!(Api: Vulkan, Ggml, LlamaDecode, CudaRuntime, CudaDriver, Cublas, Cudnn, Hip, Hsa, Metal, Sycl, LevelZero, OpenCl, DirectX, Iree, Errno, Windows);

    implements!(Charge: AutoTraits, Debug);
    let _: fn(&Charge) -> u64 = Charge::bytes;
    let _: fn(&mut Charge, u64) -> Result<(), Refusal> = Charge::grow;
    let _: fn(&mut Charge, u64) -> Result<(), Overdraft> = Charge::shrink;
    let _: fn(&mut Charge, u64) -> Result<Charge, Overdraft> = Charge::split;

    implements!(Charged<u8>: AutoTraits, Debug, Deref, DerefMut);
    let _: fn(&Charged<u8>) -> &Charge = Charged::charge;

    implements!(Class: AutoTraits, Serialize, DeserializeOwned, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, IntoEnumIterator, FromStr, TryFrom<&'static str>, From<ash::vk::Result>, From<DriverError>, From<RuntimeError>);
    variants!(Class: OutOfMemory, DeviceLost, Unavailable, Unsupported, InvalidArgument, Failed, None);
    let _: fn(Class) -> Status = Class::status;
    let _: fn(Class) -> Retry = Class::retry;
    let _: fn(Class, &str) -> String = Class::injected_at;
    let _: fn(Class) -> &'static str = Class::code_name;
    implements!(&'static str: From<Class>);
    implements!(&'static str: From<&'static Class>);

    implements!(Classification: AutoTraits, Serialize, DeserializeOwned, Clone, Debug, PartialEq, Eq);
    let _: fn(&Classification) -> Class = Classification::class;
    let _: fn(&Classification) -> Status = Classification::status;
    let _: fn(&Classification) -> Option<&Evidence> = Classification::evidence;
    let _: fn(&Classification) -> Option<&str> = Classification::hint;

    implements!(Code: AutoTraits, Clone, Copy, Debug, PartialEq, Eq);
    fields!(Code {
        api: Api,
        name: &'static str,
        value: i64,
        class: Class,
    });
    let _: fn(&str) -> Option<Code> = Code::by_name;
    let _: fn(Api, i64) -> Option<Code> = Code::by_value;

    implements!(Evidence: AutoTraits, Serialize, DeserializeOwned, Clone, Debug, PartialEq, Eq);
    fields!(Evidence {
        level: Level,
        text: String,
        line: u64,
    });

    implements!(Fault: AutoTraits, Clone, Debug, PartialEq, Eq, Error, Display);
    let _: fn(&Fault) -> &'static str = Fault::point;
    let _: fn(&Fault) -> Class = Fault::class;
    let _: fn(&Fault) -> Status = Fault::status;
    implements!(Status: From<Fault>);

    implements!(Hits: AutoTraits, Clone, Copy, Debug, PartialEq, Eq, Display, FromStr, TryFrom<&'static str>, VariantNames, Serialize, DeserializeOwned);
    variants!(Hits: First, Last, All);
    let _: &[&str] = Hits::NAMES;

    implements!(Holding: AutoTraits, Clone, Debug, PartialEq, Eq);
    fields!(Holding {
        pool: String,
        label: String,
        bytes: u64,
        charges: u64,
    });

    implements!(Injection: Sync, Unpin);
    let _: fn(&Injection) -> Vec<String> = Injection::unfired;

    implements!(InjectionError: Send, Sync, Unpin, Debug, Error, Display, From<RuleError>);

    implements!(LeakReport: AutoTraits, Clone, Debug, PartialEq, Eq, Display);
    fields!(LeakReport {
        pool: String,
        bytes: u64,
        holdings: Vec<Holding>,
    });
    let _: fn(&LeakReport) -> bool = LeakReport::is_empty;

    implements!(Level: AutoTraits, Serialize, DeserializeOwned, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display);
    variants!(Level: Message, Code, Token);

    implements!(LimitError: AutoTraits, Clone, Debug, PartialEq, Eq, Error, Display);
    fields!(LimitError {
        variable: String,
        value: String,
        cause: _,
    });

    implements!(Mode: AutoTraits, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, FromStr, TryFrom<&'static str>, VariantNames, Serialize, DeserializeOwned);
    variants!(Mode: Once, Repeat, Persistent);
    let _: &[&str] = Mode::NAMES;

    implements!(Overdraft: AutoTraits, Clone, Copy, Debug, PartialEq, Eq, Error, Display);
    fields!(Overdraft {
        requested: u64,
        held: u64,
    });

    implements!(Phase: AutoTraits, Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display);
    variants!(Phase: Load, Compute);

    implements!(Pool: AutoTraits, Clone, PartialEq, Eq, Debug);
    let _: fn(&Pool, u64, &str) -> Result<Charge, Refusal> = Pool::charge;
    let _: fn(&Pool, u64, &str, &str, u32) -> Result<Charge, Refusal> = Pool::charge_at;
    let _: fn(&Pool, u64, &str) -> Result<Tally, Refusal> = Pool::tally;
    let _: fn(&Pool, u64, &str, &str, u32) -> Result<Tally, Refusal> = Pool::tally_at;
    let _: fn(&Pool) -> &str = Pool::name;
    let _: fn(&Pool) -> u64 = Pool::limit;
    let _: fn(&Pool) -> u64 = Pool::used;
    let _: fn(&Pool) -> u64 = Pool::peak;
    let _: fn(&Pool) -> u64 = Pool::available;
    let _: fn(&Pool) -> Pool = Pool::root;
    let _: fn(&Pool) = Pool::seal;
    let _: fn(&Pool) = Pool::unseal;
    let _: fn(&Pool, Phase) = Pool::set_phase;
    let _: fn(&Pool) -> Snapshot = Pool::snapshot;
    let _: fn(&Pool) -> LeakReport = Pool::leaks;

    implements!(PoolBuilder: AutoTraits, Clone, Debug);
    let _: fn(PoolBuilder, u64) -> PoolBuilder = PoolBuilder::limit;
    let _: fn(PoolBuilder, &Pool) -> PoolBuilder = PoolBuilder::parent;
    let _: fn(PoolBuilder) -> PoolBuilder = PoolBuilder::policy;
    let _: fn(PoolBuilder) -> PoolBuilder = PoolBuilder::env;
    let _: fn(PoolBuilder) -> Result<Pool, LimitError> = PoolBuilder::build;

    implements!(Refusal: AutoTraits, Clone, PartialEq, Eq, Display, Debug, Error);
    let _: fn(&Refusal) -> Token = Refusal::token;
    let _: fn(&Refusal) -> &str = Refusal::pool;
    let _: fn(&Refusal) -> &str = Refusal::label;
    let _: fn(&Refusal) -> u64 = Refusal::requested;
    let _: fn(&Refusal) -> u64 = Refusal::used;
    let _: fn(&Refusal) -> u64 = Refusal::limit;
    let _: fn(&Refusal) -> Option<&str> = Refusal::variable;
    let _: fn(&Refusal) -> Phase = Refusal::phase;
    let _: fn(&Refusal) -> Class = Refusal::class;
    let _: fn(&Refusal) -> Status = Refusal::status;
    implements!(Status: From<&'static Refusal>);
    implements!(Status: From<Refusal>);

    implements!(Report: AutoTraits, Display, Clone, Debug, PartialEq, Serialize, DeserializeOwned);
    fields!(Report {
        format: u32,
        command: Vec<String>,
        complete: bool,
        summary: BTreeMap<Verdict, u64>,
        untried_hits: u64,
        void_trials: u64,
        options: _,
        plan: _,
        shard: Option<_>,
        time_limit_s: f64,
        baseline: report::Baseline,
        unreached_points: Vec<String>,
        stale_known: Vec<String>,
        sites: Vec<report::Site>,
        trials: Vec<Trial>,
    });
    let _: fn(&Report) -> Vec<String> = Report::notes;
    let _: u32 = Report::FORMAT;
    let _: fn(&[OsString], &_) -> Report = Report::new;
    let _: fn(&mut Report, Report) = Report::absorb;
    let _: fn(&mut Report) = Report::tally;
    let _: fn(&Report) -> bool = Report::judged_nothing;
    let _: fn(&Report) -> bool = Report::passed;

    implements!(Retry: AutoTraits, Serialize, DeserializeOwned, Clone, Copy, Debug, PartialEq, Eq, Hash, Display);
    variants!(Retry: SmallerRequest, NewDevice, Never, Unknown);

    implements!(RuleError: AutoTraits, Clone, Debug, PartialEq, Eq, Error, Display);

    implements!(Snapshot: AutoTraits, Clone, Debug, PartialEq, Eq);
    fields!(Snapshot {
        name: String,
        limit: u64,
        used: u64,
        peak: u64,
        refusals: u64,
        sealed: bool,
        phase: Phase,
        labels: BTreeMap<String, u64>,
        children: Vec<Snapshot>,
    });

    implements!(Status: AutoTraits, Serialize, DeserializeOwned, Clone, Copy, Debug, PartialEq, Eq, Hash, Display, IntoEnumIterator, FromStr, TryFrom<&'static str>, From<ash::vk::Result>, From<DriverError>, From<RuntimeError>);
    variants!(Status: Success, AllocFailed, Failed, Aborted);
    let _: fn(Status) -> i32 = Status::to_ggml;
    let _: fn(i32) -> Option<Status> = Status::from_ggml;
    let _: fn(Status) -> i32 = Status::to_llama_decode;
    let _: fn(i32) -> Option<Status> = Status::from_llama_decode;
    let _: fn(Status) -> &'static str = Status::message;
    implements!(&'static str: From<Status>);
    implements!(&'static str: From<&'static Status>);

    implements!(Sweep: AutoTraits, Clone, Debug, Default);
    let _: fn() -> Sweep = Sweep::new;
    let _: fn(Sweep, &str) -> Sweep = Sweep::only;
    let _: fn(Sweep, Hits) -> Sweep = Sweep::hits;
    let _: fn(Sweep, Duration) -> Sweep = Sweep::timeout;
    let _: fn(Sweep, usize) -> Sweep = Sweep::jobs;
    let _: fn(Sweep) -> Sweep = Sweep::retry;
    let _: fn(Sweep) -> Sweep = Sweep::allow_retained;
    let _: fn(Sweep) -> Sweep = Sweep::status_only;
    let _: fn(Sweep) -> Sweep = Sweep::require_all_points;
    let _: fn(&Sweep, &Report) -> bool = Sweep::accepts;

    implements!(SweepError: AutoTraits, Clone, Debug, Error, Display, Serialize, DeserializeOwned);

    implements!(Tally: AutoTraits, Debug);
    let _: fn(&Tally) -> u64 = Tally::bytes;
    let _: fn(&Tally) -> u64 = Tally::release;

    implements!(Token: AutoTraits, Clone, Copy, Debug, PartialEq, Eq, Hash, IntoEnumIterator, Display);
    variants!(Token: PoolExhausted, PoolPolicyRefused, PoolSealed);
    let _: fn(Token) -> &'static str = Token::as_str;
    let _: fn(Token) -> Class = Token::class;

    implements!(Trial: AutoTraits, Clone, Debug, PartialEq, Serialize, DeserializeOwned);
    fields!(Trial {
        id: String,
        site: String,
        fault: String,
        mode: Mode,
        hit: u64,
        rule: String,
        verdict: Verdict,
        detail: String,
        flaky: bool,
        attempts: u32,
        exit_code: Option<i32>,
        signal: Option<i32>,
        class: Class,
        nmse: Option<f64>,
        leaked_bytes: u64,
        leaks: Vec<report::Leak>,
        later_hits: u64,
        later_calls: u64,
        duration_ms: u64,
        output: report::Excerpt,
        memory: Vec<report::Memory>,
        known: Option<String>,
        log: String,
        replay: String,
    });
    let _: fn(&Trial, &report::Site) -> Vec<String> = Trial::explain;
    let _: fn(&Trial) -> bool = Trial::is_new_finding;
    let _: fn(&Trial) -> String = Trial::what;

    implements!(Verdict: AutoTraits, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, FromStr, TryFrom<&'static str>, VariantArray, Serialize, DeserializeOwned);
    variants!(Verdict: Hung, Crashed, Swallowed, Poisoned, Misreported, Leaked, Unreached, Reported, Recovered, Unchecked);
    let _: &[Verdict] = Verdict::ALL;
    let _: fn(Verdict) -> bool = Verdict::is_finding;
    let _: fn(&str) -> Classification = classify;
    let _: fn(Api, i64) -> Class = classify_code;
    let _: fn(&[u8]) -> Cow<'_, str> = decode;

    implements!(devices::Api: AutoTraits, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, DeserializeOwned, Display);
    variants!(devices::Api: Cuda, Hip, Vulkan);
    let _: Duration = devices::DISCOVERY_LIMIT;

    implements!(devices::Device: AutoTraits, Clone, Debug, PartialEq, Eq, Serialize);
    fields!(devices::Device {
        api: devices::Api,
        id: usize,
        filter_id: String,
        name: String,
        total_bytes: u64,
        free_bytes: u64,
        integrated: bool,
        library: PathBuf,
    });
    let _: fn(&devices::Device, &str, u64) -> PoolBuilder = devices::Device::pool;

    implements!(devices::Discovery: AutoTraits, Clone, Debug, PartialEq, Eq, Serialize);
    fields!(devices::Discovery {
        devices: Vec<devices::Device>,
        warnings: Vec<String>,
    });
    let _: fn(&mut devices::Discovery) -> Result<(), devices::RefreshError> =
        devices::Discovery::refresh;
    let _: fn(&mut devices::Discovery, Duration) -> Result<(), devices::RefreshError> =
        devices::Discovery::refresh_within;
    let _: Duration = devices::REFRESH_LIMIT;

    implements!(devices::RefreshError: AutoTraits, Clone, Debug, PartialEq, Eq, Error, Display);
    fields!(devices::RefreshError {
        warnings: Vec<String>,
    });
    let _: fn() -> devices::Discovery = devices::discover;
    let _: fn(Duration) -> devices::Discovery = devices::discover_within;
    let _: fn() -> Result<(), InjectionError> = enable_injection;
    let _: fn(&str) -> Result<Injection, InjectionError> = inject;

    implements!(reference::Backend: AutoTraits, Debug);
    let _: fn(&[reference::Flaw]) -> Result<reference::Backend, reference::Failure> =
        reference::Backend::load;
    let _: fn(&reference::Backend) -> &Pool = reference::Backend::pool;
    let _: fn(&reference::Backend, &str) -> Result<Vec<u32>, reference::Failure> =
        reference::Backend::decode;

    implements!(reference::Failure: AutoTraits, Clone, Debug, PartialEq, Eq, Error, Display);
    let _: fn(&reference::Failure) -> Status = reference::Failure::status;
    implements!(Status: From<reference::Failure>);

    implements!(reference::Flaw: AutoTraits, Clone, Copy, Debug, PartialEq, Eq);
    variants!(reference::Flaw: DropToken, IgnoreStatus, ForgetRelease, Unwrap);
    let _: &[reference::Flaw] = reference::Flaw::ALL;

    implements!(report::Baseline: AutoTraits, Clone, Debug, Default, PartialEq, Serialize, DeserializeOwned);
    fields!(report::Baseline {
        duration_ms: u64,
        output: report::Excerpt,
        memory: Vec<report::Memory>,
    });

    implements!(report::Excerpt: AutoTraits, Clone, Debug, Default, PartialEq, Serialize, DeserializeOwned);
    fields!(report::Excerpt {
        result: String,
        text: String,
    });

    implements!(report::Frame: AutoTraits, Clone, Debug, Default, PartialEq, Serialize, DeserializeOwned);
    fields!(report::Frame {
        module: String,
        offset: String,
        symbol: Option<String>,
        file: Option<String>,
        line: Option<u32>,
    });

    implements!(report::Leak: AutoTraits, Clone, Debug, PartialEq, Serialize, DeserializeOwned);
    fields!(report::Leak {
        site: String,
        bytes: u64,
        from: String,
    });

    implements!(report::Memory: AutoTraits, Clone, Debug, PartialEq, Serialize, DeserializeOwned);
    fields!(report::Memory {
        api: String,
        points: Vec<[u64; 2]>,
    });

    implements!(report::Site: AutoTraits, Clone, Debug, Default, PartialEq, Serialize, DeserializeOwned);
    fields!(report::Site {
        id: String,
        api: String,
        function: String,
        label: Option<String>,
        file: Option<String>,
        line: Option<u32>,
        hits: u64,
        bytes: Option<u64>,
        devices: BTreeSet<u32>,
        frames: Vec<report::Frame>,
    });
    let _: fn(&_, &mut _) -> report::Site = report::Site::describe;
    let _: fn(&report::Site) -> String = report::Site::target;
    let _: fn(&report::Site) -> Option<(&str, u32)> = report::Site::location;
    let _: fn(&report::Site, usize) -> String = report::Site::callers;
    let _: fn(&report::Site) -> String = report::Site::headline;
    let _: fn(&str) -> Classification = scan_text;
    let _: fn(&str) -> Option<Status> = stated_status;
}

const fn functions_that_work_in_constants(class: Class, status: Status, token: Token) {
    let _ = class.status();
    let _ = class.retry();
    let _ = class.code_name();
    let _ = status.to_ggml();
    let _ = status.to_llama_decode();
    let _ = status.message();
    let _ = token.as_str();
    let _ = token.class();
}

fn generic_functions(pool: &Pool, error: &(dyn Error + 'static), log: impl std::io::Read) {
    let _: [Pool; 2] = [Pool::new("name", 1_u64), Pool::new(String::new(), 1_u64)];
    let _: [Pool; 2] = [pool.child("name", 1_u64), pool.child(String::new(), 1_u64)];
    let _: [PoolBuilder; 2] = [Pool::builder("name"), Pool::builder(String::new())];
    let _: Result<Charged<u8>, AllocateError<i8>> =
        pool.allocate(1_u64, "label", || Ok::<u8, i8>(0));
    let _: fn(u8, Charge) -> Charged<u8> = Charged::new;
    let _: fn(Charged<u8>) -> (u8, Charge) = Charged::into_parts;
    let _: fn(Charged<u8>) -> u16 = |charged| Charged::free(charged, u16::from);
    let _: fn(Refusal) -> AllocateError<u8> = AllocateError::Refused;
    let _: fn(u8) -> AllocateError<u8> = AllocateError::Driver;
    let _: fn(RuleError) -> InjectionError = InjectionError::Rule;
    let _: fn(RuleError) -> InjectionError = InjectionError::Variable;
    let _: fn(_) -> InjectionError = InjectionError::State;
    let _: Classification = classify_error(error);
    let _: std::io::Result<Classification> = scan(log);
    let _: Vec<Code> = Api::Vulkan.codes().collect();
    let _: Result<(), Fault> = point!("written for 0.1.0",);
}

struct OwnOutcome;

impl Outcome for OwnOutcome {
    fn into_parts(self) -> (Status, Option<String>) {
        (Status::Success, None)
    }
}

async fn sweeps(sweep: Sweep) {
    implements!(Status: Outcome);
    implements!(Result<u8, Refusal>: Outcome);
    let sweep: Sweep = sweep.faults([Class::Failed]).modes(vec![Mode::Once]);
    let mut calls = 0;
    let mut closure = || {
        calls += 1;
        OwnOutcome
    };
    let _: Report = sweep.run(&mut closure);
    let _: Result<Report, SweepError> = sweep.report(&mut closure);
    let _: Report = sweep.run_async(async || closure()).await;
    let _: Result<Report, SweepError> = sweep.report_async(async || closure()).await;
    // SAFETY: this is never run.
    let _: Result<Report, SweepError> = unsafe { sweep.report_forked(|| OwnOutcome) };
}

/// Some of these types have no public name, but a program can reach them through a report.
fn reports(report: &Report, site: &report::Site) {
    let _: Option<Report> = Report::parse("{}").ok();
    let _: Vec<(&Trial, &report::Site)> = report.trials_with_sites().collect();
    let _: Vec<(&Trial, &report::Site)> = report.findings().collect();
    let _: Vec<&str> = site.symbols().collect();
    let paint = |verdict: Verdict| verdict.to_string();
    let _: [String; 2] = [report.counts(&paint), report.summarise(&paint)];
    for group in report.groups() {
        let _: (&Trial, &report::Site) = group.example();
        let _: (String, Vec<String>) = (group.title(), group.lines());
    }

    let plan = &report.plan;
    let _: (&String, Vec<OsString>, PathBuf) = (&plan.id, plan.command(), plan.directory());
    let _: (Option<PathBuf>, Option<String>) = (plan.changed_module(), plan.difference(plan));
    let _: Option<[u32; 2]> = report.shard.map(|shard| [shard.index, shard.count]);

    let options = &report.options;
    let _: [&Vec<String>; 3] = [&options.apis, &options.faults, &options.only];
    let _: [&Vec<String>; 2] = [&options.ignore, &options.ignore_keys];
    let _: (&Vec<Mode>, Option<Hits>, bool) = (&options.modes, options.hits, options.exit_only);
    let _: [Option<f64>; 2] = [options.timeout, options.nmse];
    let _: [&Option<String>; 3] = [&options.check, &options.ready, &options.probe];
    let _: [&Option<PathBuf>; 2] = [&options.output, &options.stdin];
    let _: [bool; 2] = [options.check().is_ok(), options.parsed_apis().is_ok()];
}
