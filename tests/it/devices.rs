//! Device discovery, on lavapipe and on simulated CUDA and HIP drivers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::common::fixtures::{compile, lavapipe, source};
use crate::common::{FAULTSWEEP, Ran, Workdir, eventually};
use faultsweep::Token;
use faultsweep::devices::{Device, Discovery, discover};
use serde_json::{Value, json};

/// What a driver that does answer gets, in the tests where another hangs.
const SHORT: &str = "--timeout 3";
const CARD: &str = "Simulated card 13000";

fn library(name: &str, output: &str, flags: &[&str]) -> PathBuf {
    let soname = format!("-Wl,-soname,{output}");
    compile(
        name,
        output,
        &[&["-shared", "-fPIC", &soname], flags].concat(),
    )
    .into()
}

fn card(version: u32) -> PathBuf {
    library(
        "devices/card.c",
        "libcuda.so.1",
        &[&format!("-DVERSION={version}"), "-lvulkan"],
    )
}

/// A working directory with lavapipe, and with these libraries on the search path.
fn workdir_with(libraries: &[PathBuf]) -> Workdir {
    let folders =
        std::env::join_paths(libraries.iter().map(|path| path.parent().unwrap())).unwrap();
    Workdir::new()
        .env("VK_DRIVER_FILES", lavapipe())
        .env("LD_LIBRARY_PATH", folders)
}

fn every_api() -> Workdir {
    workdir_with(&crate::rig::Simulated::BOTH.map(|api| api.library().into()))
}

fn one_card(habit: &str) -> Workdir {
    let workdir = workdir_with(&[card(13000)]);
    workdir.write("habit", habit);
    workdir
}

/// The processes whose working folder is the working directory.
fn processes_at(workdir: &Workdir) -> usize {
    let folder = workdir.path("").canonicalize().unwrap();
    let all = fs::read_dir("/proc").unwrap().flatten();
    all.filter(|process| fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd == folder))
        .count()
}

struct Found {
    devices: Vec<Value>,
    warnings: Vec<String>,
}

impl Found {
    /// Runs `PREFIX faultsweep devices --json FLAGS`, which must leave no process behind.
    #[track_caller]
    fn by(workdir: &Workdir, prefix: &str, flags: &str) -> Self {
        let ran = workdir
            .sh(&format!("{prefix} faultsweep devices --json {flags}"))
            .exits(0);
        assert_eq!((ran.stderr.as_str(), processes_at(workdir)), ("", 0));
        let json: Value = serde_json::from_str(&ran.stdout).unwrap();
        let mut devices = json["devices"].as_array().unwrap().clone();
        // The machine may have real cards too.
        devices.retain(|device| {
            device["api"] == "vulkan" || device["name"].as_str().unwrap().starts_with("Simulated")
        });
        Self {
            devices,
            warnings: serde_json::from_value(json["warnings"].clone()).unwrap(),
        }
    }

    #[track_caller]
    fn at(workdir: &Workdir) -> Self {
        Self::by(workdir, "", "")
    }

    #[track_caller]
    fn with_fault(rule: &str, flags: &str) -> Self {
        Self::by(
            &every_api(),
            &format!("faultsweep run --fault '{rule}' --"),
            flags,
        )
    }

    /// One key of every device, as in `cuda cuda vulkan`.
    fn column(&self, key: &str) -> String {
        let cells: Vec<_> = self
            .devices
            .iter()
            .map(|device| device[key].to_string().replace('"', ""))
            .collect();
        cells.join(" ")
    }

    /// Asserts the devices' APIs, and that there is a warning for each of `warnings`, which holds it.
    #[track_caller]
    fn is(self, apis: &str, warnings: &[&str]) -> Self {
        assert_eq!(self.column("api"), apis, "{:?}", self.warnings);
        let alike = self
            .warnings
            .iter()
            .zip(warnings)
            .all(|(warning, part)| warning.contains(part));
        assert!(
            alike && self.warnings.len() == warnings.len(),
            "{:?} are not {warnings:?}",
            self.warnings
        );
        self
    }
}

#[test]
fn lavapipe_alone_is_one_device_and_no_warning() {
    let found = Found::at(&workdir_with(&[])).is("vulkan", &[]);
    assert!(found.column("name").starts_with("llvmpipe"));
    let bytes = |key| found.column(key).parse::<u64>().unwrap();
    assert!((1..=bytes("total_bytes")).contains(&bytes("free_bytes")));
}

#[test]
fn every_api_is_listed_as_json_and_as_a_table() {
    let workdir = every_api();
    let found = Found::at(&workdir).is("cuda cuda hip hip vulkan", &[]);
    assert_eq!(found.column("id"), "0 1 0 1 0");
    assert_eq!(found.column("integrated"), "false true false true false");
    let expected = json!({"api": "hip", "id": 1, "filter_id": "1", "name": "Simulated HIP device 1",
                          "total_bytes": 1 << 29, "free_bytes": 1 << 29, "integrated": true});
    assert_eq!(found.devices[3], expected);

    let table = workdir.sh("faultsweep devices | tr -s ' '").exits(0);
    table
        .says("API ID FILTER ID TOTAL FREE NAME\n")
        .says("cuda 1 1 512 MiB 512 MiB Simulated CUDA device 1 (integrated)\n");
}

#[test]
fn a_filter_renumbers_ids_and_keeps_its_own() {
    let workdir = every_api().env("CUDA_VISIBLE_DEVICES", "1");
    let found =
        Found::at(&workdir).is("cuda hip vulkan", &["CUDA_VISIBLE_DEVICES is set to \"1\""]);
    assert_eq!(
        [found.column("id"), found.column("filter_id")],
        ["0 0 0", "1 1 0"]
    );

    let found = Found::at(&workdir.env("HIP_VISIBLE_DEVICES", "0"));
    assert_eq!(found.column("filter_id"), "1 0 0");
    assert!(
        found
            .column("name")
            .starts_with("Simulated CUDA device 1 Simulated HIP device 0")
    );
}

#[test]
fn each_override_earns_a_warning() {
    let names = [
        "CUDA_VISIBLE_DEVICES",
        "HIP_VISIBLE_DEVICES",
        "ROCR_VISIBLE_DEVICES",
        "GGML_VK_VISIBLE_DEVICES",
        "GPU_DEVICE_ORDINAL",
        "HSA_OVERRIDE_GFX_VERSION",
    ];
    let workdir = names
        .iter()
        .fold(workdir_with(&[]), |workdir, name| workdir.env(name, "0"));
    Found::at(&workdir).is("vulkan", &names);
    let ran = workdir
        .sh("GPU_DEVICE_ORDINAL='1\n2' faultsweep devices")
        .exits(0);
    assert!(
        ran.stderr
            .contains("faultsweep: warning: GPU_DEVICE_ORDINAL is set to \"1\\n2\""),
        "{ran}"
    );
}

#[test]
fn only_ggml_libraries_that_differ_earn_a_warning() {
    let workdir = workdir_with(&[]).env("LD_LIBRARY_PATH", "a:b:c");
    workdir.sh("mkdir a b c && echo one > a/libggml-base.so.0.9.4 && ln -s libggml-base.so.0.9.4 a/libggml-base.so.0 &&
             ln -s libggml-base.so.0 a/libggml-base.so && echo one > b/libggml-base.so")
        .exits(0);
    Found::at(&workdir).is("vulkan", &[]);
    workdir.write("c/libggml-base.so.0", "two\n");
    let found = Found::at(&workdir).is("vulkan", &["different ggml-base libraries"]);
    assert!(
        ["/a/libggml-base.so.0, ", "/c/libggml-base.so.0"]
            .iter()
            .all(|path| found.warnings[0].contains(path))
    );
}

#[test]
fn a_card_that_cuda_and_vulkan_show_is_listed_by_cuda() {
    Found::at(&one_card("")).is("cuda vulkan", &[]);
    Found::at(&one_card("lavapipe")).is("cuda", &[]);
}

#[test]
fn a_card_that_two_libraries_show_is_listed_by_the_newer() {
    for versions in [[12000, 13000], [13000, 12000]] {
        let found = Found::at(&workdir_with(&versions.map(card))).is("cuda vulkan", &[]);
        assert_eq!(found.devices[0]["name"], CARD);
    }
}

#[test]
fn a_damaged_library_earns_a_warning_and_one_for_another_machine_none() {
    let workdir = workdir_with(&[]).env("LD_LIBRARY_PATH", ".");
    let mut other = fs::read(card(13000)).unwrap();
    // The word size: 1 is 32 bits, and 2 is 64.
    other[4] ^= 3;
    workdir.write("libcuda.so.1", other);
    Found::at(&workdir).is("vulkan", &[]);
    workdir.write("libcuda.so.1", "truncated");
    Found::at(&workdir).is("vulkan", &["libcuda.so.1: file too short"]);
}

#[test]
fn an_injected_failure_costs_only_its_own_rows() {
    for (rule, apis, warning) in [
        (
            "vkCreateInstance=unavailable",
            "cuda cuda hip hip",
            "vkCreateInstance failed with VK_ERROR_INCOMPATIBLE_DRIVER",
        ),
        (
            "vkEnumeratePhysicalDevices=out_of_memory",
            "cuda cuda hip hip",
            "VK_ERROR_OUT_OF_DEVICE_MEMORY",
        ),
        (
            "cuInit=unavailable",
            "hip hip vulkan",
            "cuInit failed with CUDA_ERROR_NO_DEVICE",
        ),
        (
            "hipInit=unavailable",
            "cuda cuda vulkan",
            "hipInit failed with hipErrorNoDevice",
        ),
    ] {
        Found::with_fault(rule, "").is(apis, &[warning]);
    }
}

#[test]
fn a_device_that_cannot_be_opened_is_listed_with_nothing_free() {
    let found = Found::with_fault("cuDevicePrimaryCtxRetain=out_of_memory,nth=1", "");
    let found = found.is(
        "cuda cuda hip hip vulkan",
        &["device 0: cuDevicePrimaryCtxRetain failed with CUDA_ERROR_OUT_OF_MEMORY"],
    );
    assert_eq!(
        [
            &found.devices[0]["free_bytes"],
            &found.devices[1]["free_bytes"]
        ],
        [0, 1 << 29]
    );
}

#[test]
fn an_injected_hang_of_vulkan_costs_only_its_own_rows() {
    Found::with_fault("vkCreateInstance=hang", SHORT).is(
        "cuda cuda hip hip",
        &["libvulkan.so.1): no answer within 3 s"],
    );
}

/// Vulkan comes last, so it would find the limit spent unless it ran alongside.
#[test]
fn injected_hangs_of_cuda_and_hip_cost_only_their_own_rows() {
    let found = Found::with_fault("cuInit=hang;hipInit=hang", SHORT);
    // There is one for each HIP library of the machine, too.
    let warnings = vec!["no answer within 3 s"; found.warnings.len().max(2)];
    let found = found.is("vulkan", &warnings);
    assert!(
        found.warnings[0].starts_with("cuda (")
            && found.warnings[warnings.len() - 1].starts_with("hip (")
    );
}

#[test]
fn a_limit_shows_in_every_device() {
    let found = Found::by(&every_api(), "faultsweep run --limit 64MiB --", "")
        .is("cuda cuda hip hip vulkan", &[]);
    for key in ["total_bytes", "free_bytes"] {
        assert_eq!(found.column(key), ["67108864"; 5].join(" "), "{key}");
    }
}

#[test]
fn a_driver_that_prints_reads_or_forks_costs_nothing() {
    for habit in ["chatter", "read", "daemon", "twice"] {
        let workdir = one_card(habit);
        Found::at(&workdir).is("cuda vulkan", &[]);
        assert_eq!(workdir.path("daemons").exists(), habit == "daemon");
    }
}

#[test]
fn a_driver_that_dies_or_talks_nonsense_costs_only_its_own_rows() {
    for (habit, warning) in [
        (
            "chatter daemon crash",
            r"after: ring \u{1b}[2Jbuffer is corrupt",
        ),
        ("crash", "the probe crashed (signal: 11 (SIGSEGV)"),
        ("daemon group", "the probe crashed (signal: 9 (SIGKILL)"),
        ("quit", "the probe gave no answer (exit status: 0)"),
        ("future", "cuInit failed with error 12345"),
        ("legion", "it claims to have 1073741824 devices"),
    ] {
        Found::at(&one_card(habit)).is("vulkan", &[warning]);
    }
}

#[test]
fn a_driver_that_hangs_is_ended_with_its_daemons() {
    let workdir = one_card("daemon hang");
    Found::by(&workdir, "", SHORT).is("vulkan", &["no answer within 3 s"]);
    assert!(workdir.path("daemons").exists());
}

#[test]
fn no_probe_outlives_a_caller_that_is_killed() {
    let workdir = one_card("daemon hang");
    let mut caller = workdir
        .command(FAULTSWEEP)
        .arg("devices")
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the driver started its daemons", || {
        workdir.path("daemons").exists()
    });
    assert!(
        processes_at(&workdir) >= 5,
        "the caller, a reaper, a probe and two daemons"
    );
    caller.kill().unwrap();
    caller.wait().unwrap();
    eventually("all of them ended", || processes_at(&workdir) == 0);
}

/// The libraries that a program links to are set up before the reaper can take over.
#[test]
fn a_program_that_prints_hangs_or_dies_before_it_can_probe_is_not_waited_for() {
    let early = library("devices/early.c", "libearly.so", &[]);
    for (habit, apis, warnings) in [
        ("print", "vulkan", &[][..]),
        ("hang", "", &["no answer within 3 s"]),
        ("die", "", &["the probe did not start after: no licence"]),
    ] {
        let prefix = format!("EARLY={habit} LD_PRELOAD={}", early.display());
        let mut found = Found::by(&workdir_with(&[]), &prefix, SHORT);
        // The machine may have libraries of other APIs too.
        found.warnings.retain(|line| line.starts_with("vulkan"));
        found.is(apis, warnings);
    }
}

#[test]
fn a_time_limit_must_be_a_positive_number() {
    Workdir::new()
        .sh("faultsweep devices --timeout 0")
        .exits(2)
        .says("a number of seconds above 0");
}

#[test]
fn the_library_refreshes_free_memory_and_sizes_a_pool() {
    const NAME: &str = "the_library_refreshes_free_memory_and_sizes_a_pool";
    const MIB: u64 = 1 << 20;
    // The test runs again in a working directory, since threads cannot each have an environment.
    if std::env::var_os(NAME).is_none() {
        let workdir = one_card("").env(NAME, "1");
        Ran::of(
            workdir
                .command(std::env::current_exe().unwrap())
                .args(["--exact", &format!("devices::{NAME}")]),
        )
        .exits(0)
        .says("1 passed");
        return assert_eq!(processes_at(&workdir), 0);
    }
    fn card(found: &Discovery) -> &Device {
        found
            .devices
            .iter()
            .find(|device| device.name == CARD)
            .unwrap()
    }
    let refresh = |found: &mut Discovery, habit: &str, seconds| {
        fs::write("habit", habit).unwrap();
        found.refresh_within(Duration::from_secs(seconds))
    };

    let mut found = discover();
    assert_eq!(
        (card(&found).total_bytes, card(&found).free_bytes),
        (100 * MIB, 80 * MIB)
    );
    refresh(&mut found, "busy", u64::MAX).unwrap();
    assert_eq!(card(&found).free_bytes, 30 * MIB);

    let before = card(&found).clone();
    for (habit, seconds, cause) in [
        ("gone", 60, "13000 is gone"),
        ("future", 60, "error 12345"),
        ("hang", 0, "within 0 s"),
    ] {
        let error = refresh(&mut found, habit, seconds).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(card(&found), &before);
    }
    assert!(found.refresh().unwrap_err().warnings[0].ends_with("no answer within 3 s"));

    let pool = card(&found).pool("hrx", 10 * MIB).build().unwrap();
    let _all = pool.charge(20 * MIB, "weights").unwrap();
    assert_eq!(
        pool.charge(1, "arena").unwrap_err().token(),
        Token::PoolExhausted
    );
    assert_eq!(
        card(&found).pool("hrx", u64::MAX).build().unwrap().limit(),
        0
    );
}

/// Links the plug-in to the library that Cargo built for these tests, which saves building another.
fn build_plugin(output: &Path) {
    let program = std::env::current_exe().unwrap();
    let folder = program.parent().unwrap();
    // Builds with other features may be there too. A library's metadata names its dependencies.
    let has_devices = |path: &PathBuf| {
        let name = path.file_name()?.to_str()?;
        name.strip_prefix("libfaultsweep-")?.strip_suffix(".rlib")?;
        let bytes = fs::read(path).ok()?;
        Some(String::from_utf8_lossy(&bytes).contains("faultsweep_devices"))
    };
    let built = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let newest = built
        .filter(|path| has_devices(path) == Some(true))
        .max_by_key(|path| path.metadata().unwrap().modified().unwrap());
    let mut rustc = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
    rustc
        .args([
            "--edition=2024",
            "--crate-type=cdylib",
            "-Cstrip=debuginfo",
            "-L",
        ])
        .arg(folder);
    rustc.arg(format!("--extern=faultsweep={}", newest.unwrap().display()));
    Ran::of(rustc.arg(source("devices/plugin.rs")).arg("-o").arg(output)).exits(0);
}

#[test]
fn a_plugin_finds_devices_and_neither_forks_its_host_nor_runs_its_main_again() {
    let workdir = one_card("");
    let host = compile("devices/host.c", "host", &["-ldl", "-pthread"]);
    let run = |plugin: &str| Ran::of(workdir.command(&host).arg(plugin)).exits(0);
    build_plugin(&workdir.path("plugin.so"));

    let ran = run("./plugin.so").says(CARD).says("device: llvmpipe");
    assert!(!ran.stdout.contains("warning"), "{ran}");
    workdir.write("habit", "crash");
    run("./plugin.so").says("SIGSEGV").says("device: llvmpipe");
    fs::rename(workdir.path("plugin.so"), workdir.path("plug in.so")).unwrap();
    run("./plug in.so").says("cannot start a probe: LD_PRELOAD cannot name");
    assert_eq!(workdir.read("starts"), "main\n".repeat(3));
}
