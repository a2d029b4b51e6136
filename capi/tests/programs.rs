//! The C and C++ programs in `programs/`, built by CMake against an installation and run under
//! AddressSanitizer.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Runs `command`, which must exit with `code`, and gives its standard output.
#[track_caller]
fn exits(code: i32, command: &mut Command) -> String {
    let output = command.output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|s| String::from_utf8_lossy(s));
    assert_eq!(output.status.code(), Some(code), "{stdout}\n{stderr}");
    stdout.into_owned()
}

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("c-programs");
    fs::create_dir_all(&folder).unwrap();
    // Under nextest each test is a process. All but the first find nothing to do.
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    // With these options, Cargo finds the libraries that scripts/test has compiled.
    let script = r#"(prefix=$PWD/prefix; cd "$0"
        ./install "$prefix" --profile dev --workspace --all-features --lib --examples)
        cmake -S "$0/tests/programs" -B build -DCMAKE_PREFIX_PATH="$PWD/prefix"
        cmake --build build --parallel 2"#;
    let mut sh = Command::new("sh");
    exits(0, sh.args(["-ec", script, ROOT]).current_dir(&folder));
    folder
});

fn program(name: &str) -> Command {
    let mut command = Command::new(FOLDER.join("build").join(name));
    command.env_clear();
    command
}

/// `FILE:LINE` of the one line in the program `file` that holds `code`.
fn place(file: &str, code: &str) -> String {
    let path = format!("{ROOT}/tests/programs/{file}");
    let source = fs::read_to_string(&path).unwrap();
    assert_eq!(source.matches(code).count(), 1, "{code}");
    let line = source.lines().position(|line| line.contains(code)).unwrap();
    format!("{path}:{}", line + 1)
}

#[test]
fn pools_tallies_and_classes() {
    exits(0, &mut program("ledger"));
    exits(0, &mut program("ledger_core"));
}

#[test]
fn with_no_memory_a_fresh_thread_gets_the_code_the_status_and_the_token() {
    for library in ["libfaultsweep-core.so", "libfaultsweep.so"] {
        exits(
            0,
            program("no_memory").arg(FOLDER.join("prefix/lib").join(library)),
        );
    }
    exits(0, &mut program("no_memory_cpp"));
}

#[test]
fn the_cpp_header_builds_without_exceptions() {
    let mut compiler = Command::new("c++");
    compiler.args([
        "-std=c++17",
        "-fno-exceptions",
        "-fsyntax-only",
        "-Wall",
        "-Werror",
    ]);
    exits(0, compiler.arg(format!("{ROOT}/include/faultsweep.hpp")));
}

#[test]
fn bad_arguments_get_error_codes() {
    exits(0, &mut program("arguments"));
}

#[test]
fn the_options_of_a_sweep() {
    exits(0, &mut program("options"));
}

#[test]
fn the_owners_for_cpp() {
    exits(0, &mut program("owners"));
}

#[test]
fn a_plugin_obeys_rules_only_when_enabled_and_can_be_unloaded() {
    exits(0, program("host").arg(FOLDER.join("build/libplugin.so")));
}

#[test]
fn points_compile_to_nothing_on_request() {
    exits(0, &mut program("no_points"));
}

#[test]
fn a_sound_back_end_passes_and_its_unreached_point_is_listed() {
    let unreached = place("backend.c", "\"cache_shift\"");
    for name in ["sweep_static", "sweep_shared"] {
        let summary = exits(0, program(name).arg("none"));
        assert!(summary.contains(" at 5 sites: "), "{summary}");
        let listed: Vec<_> = summary.lines().filter(|l| l.contains("no run")).collect();
        assert_eq!(
            listed,
            [format!("no run reached point:cache_shift at {unreached}")]
        );
    }
}

#[test]
fn each_flaw_is_found_at_its_file_and_line() {
    for (flaw, finding, label) in [
        ("drop-token", "misreported", "transient arena"),
        ("ignore-status", "swallowed", "graph_compute"),
        ("forget-release", "leaked", "upload"),
        ("abort", "crashed", "host weight"),
    ] {
        // The edit for a leak is where the charge is made, and for a crash where it aborts.
        let edited = match flaw {
            "forget-release" => "\"staging buffer\"".to_owned(),
            "abort" => "abort()".to_owned(),
            _ => format!("\"{label}\""),
        };
        let at = place("backend.c", &edited);
        for name in ["sweep_static", "sweep_shared"] {
            let summary = exits(1, program(name).arg(flaw));
            let (cause, _counts) = summary.rsplit_once("\n\n").unwrap();
            assert!(cause.starts_with(&format!("1. {finding}: ")), "{summary}");
            assert!(!cause.contains("\n\n"), "one flaw is one cause: {summary}");
            assert!(cause.contains(&format!(":{label}  ")), "{summary}");
            assert!(
                cause.contains(&format!("\n    at      {at}\n")),
                "{summary}"
            );
        }
    }
    let summary = exits(1, program("sweep_shared").arg("forget-release"));
    let staging = place("backend.c", "\"staging buffer\"");
    let leak = format!("1024 bytes from charge:staging buffer at {staging}\n");
    assert!(summary.contains(&leak), "{summary}");
}

#[test]
fn a_point_fires_and_is_listed_in_every_kind_of_cpp_function() {
    const PLACES: [&str; 5] = ["function", "inline", "lambda", "member", "template"];
    for swept in PLACES {
        let mut expected = "4 trials at 1 site: 4 reported\n".to_owned();
        for other in PLACES.iter().filter(|other| **other != swept) {
            let at = place("points.cpp", &format!("POINT(\"{other}\")"));
            expected += &format!("no run reached point:{other} at {at}\n");
        }
        assert_eq!(exits(0, program("points").arg(swept)), expected);
    }
}

#[test]
fn the_shared_libraries_export_the_header_and_nothing_else() {
    let exported = |library| {
        let mut nm = Command::new("nm");
        nm.args(["-D", "--defined-only", "--format=just-symbols"]);
        exits(0, nm.arg(FOLDER.join("prefix/lib").join(library)))
    };
    let header = fs::read_to_string(FOLDER.join("prefix/include/faultsweep.h")).unwrap();
    let heads = header.lines().filter_map(|line| line.split_once('('));
    let names = heads.filter_map(|(head, _)| head.rsplit([' ', '*']).next());
    let mut declared: Vec<_> = names
        .filter(|name| name.starts_with("faultsweep_"))
        .collect();
    declared.sort_unstable();
    assert!(declared.contains(&"faultsweep_charge_at"));
    assert_eq!(
        Vec::from_iter(exported("libfaultsweep.so").lines()),
        declared
    );
    declared.retain(|name| {
        !["_sweep_", "_result_", "_report_"]
            .iter()
            .any(|part| name.contains(part))
    });
    assert_eq!(
        Vec::from_iter(exported("libfaultsweep-core.so").lines()),
        declared
    );
}

#[test]
fn cmake_takes_only_a_version_that_it_can_serve() {
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    for (request, code) in [
        (format!("{VERSION} EXACT"), 0),
        (String::new(), 0),
        ("0.0.1...99".to_owned(), 0),
        (format!("0.0.1...<{VERSION}"), 1),
        (format!("{VERSION}.1"), 1),
    ] {
        let project = tempfile::tempdir().unwrap();
        let lists = format!(
            "cmake_minimum_required(VERSION 3.19)\nproject(p NONE)\n\
             find_package(faultsweep {request} REQUIRED)\n"
        );
        fs::write(project.path().join("CMakeLists.txt"), lists).unwrap();
        let mut cmake = Command::new("cmake");
        cmake.env("CMAKE_PREFIX_PATH", FOLDER.join("prefix"));
        exits(code, cmake.arg(".").current_dir(&project));
    }
}
