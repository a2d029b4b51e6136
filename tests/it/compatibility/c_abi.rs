//! C and C++ programs that were written, compiled or linked against 0.1.0.

use std::collections::BTreeSet;

use super::{assert_same_sweep, release, workdir};
use crate::common::builds::libraries;
use crate::common::{Workdir, tally};

/// A working directory with today's C libraries in `prefix`, and 0.1.0's test programs in `programs`.
fn workdir_with_both_libraries() -> Workdir {
    let workdir = workdir().env("LIBRARIES", libraries());
    workdir
        .sh(r#"mkdir prefix && cp -R "$LIBRARIES/include" prefix && ln -s "$LIBRARIES/lib" prefix"#)
        .exits(0);
    // One check in owners.cpp reads the summary's wording.
    workdir.sh(r#"cp -R "$RELEASE/source/capi/tests/programs" . && sed -i 's/.*CHECK.*summary().*//' programs/owners.cpp"#)
        .exits(0);
    workdir
}

/// Builds 0.1.0's test programs with the headers and the shared library under `built_with`, and runs
/// them with today's shared library.
fn the_programs_pass(built_with: &str) {
    let workdir = workdir_with_both_libraries();
    let workdir = workdir.env("LD_LIBRARY_PATH", "prefix/lib");
    for (compiler, sources, runs) in [
        ("cc", "ledger.c", &[("", 0)][..]),
        ("cc", "arguments.c", &[("", 0)]),
        ("cc", "options.c", &[("", 0)]),
        ("c++ -std=c++17", "owners.cpp", &[("", 0)]),
        (
            "cc",
            "sweep.c backend.c",
            &[
                ("none", 0),
                ("drop-token", 1),
                ("ignore-status", 1),
                ("forget-release", 1),
                ("abort", 1),
            ],
        ),
    ] {
        workdir.sh(&format!(
            r#"kit={built_with}; cd programs && {compiler} -g -pthread -I"$kit/include" {sources} \
                -L"$kit/lib" -lfaultsweep -o ../program"#
        ))
        .exits(0);
        workdir
            .sh("ldd program")
            .says("libfaultsweep.so.0 => prefix/lib/");
        for (argument, code) in runs {
            workdir.sh(&format!("./program {argument}")).exits(*code);
        }
    }
}

#[test]
fn programs_built_with_0_1_0_run_with_todays_shared_library() {
    the_programs_pass("$RELEASE");
}

#[test]
fn programs_written_for_0_1_0_build_with_todays_headers() {
    the_programs_pass("$PWD/prefix");
}

#[test]
fn every_symbol_is_still_exported() {
    let workdir = workdir_with_both_libraries();
    let symbols = |command: &str| -> BTreeSet<String> {
        let listed = workdir.sh(command).exits(0).stdout;
        let names = listed.lines().filter_map(|line| line.split_once(" T "));
        names.map(|(_, name)| name.to_owned()).collect()
    };
    let old = symbols(r#"nm -D --defined-only "$RELEASE/lib/libfaultsweep.so.0""#);
    assert!(old.contains("faultsweep_charge_at"), "{old:?}");
    for library in [
        "-D prefix/lib/libfaultsweep.so.0",
        "prefix/lib/libfaultsweep.a",
    ] {
        let new = symbols(&format!("nm --defined-only {library}"));
        let lost: Vec<_> = old.difference(&new).collect();
        assert!(lost.is_empty(), "{library} lacks {lost:?}");
    }
}

/// The structs that callers lay out themselves, with their fields.
const STRUCTS: [(&str, &[&str]); 2] = [
    ("point", &["armed", "line", "name", "file"]),
    ("tally", &["opaque"]),
];

/// C lets a constant, a type or a function be declared twice only if both declarations agree. So this
/// compiles 0.1.0's header after today's. Its structs get other names, and are compared field by field.
#[test]
fn every_constant_prototype_and_struct_layout_is_unchanged() {
    let workdir = workdir_with_both_libraries();
    let mut old = std::fs::read_to_string(release().join("include/faultsweep.h")).unwrap();
    let mut checks = String::new();
    for (name, fields) in STRUCTS {
        let (new, renamed) = (format!("faultsweep_{name}"), format!("old_{name}"));
        old = old
            .replace(&format!("struct {new} {{"), &format!("struct {renamed} {{"))
            .replace(&format!("}} {new};"), &format!("}} {renamed};"));
        let mut same = |measure: &str| {
            let [then, now] = [&renamed, &new].map(|name| measure.replace('@', name));
            checks += &format!("_Static_assert({then} == {now}, \"{now} has changed\");\n");
        };
        same("sizeof(@)");
        same("_Alignof(@)");
        for field in fields {
            same(&format!("offsetof(@, {field})"));
            same(&format!("sizeof(((@ *)0)->{field})"));
        }
    }
    let constants = old
        .lines()
        .filter_map(|line| line.strip_prefix("#define ")?.split_once(' '));
    let defined: String = constants
        .map(|(name, _)| format!("#ifndef {name}\n#error {name} is gone\n#endif\n"))
        .collect();
    assert!(defined.contains("FAULTSWEEP_VERDICT_HUNG"), "{defined}");
    workdir.write(
        "both.c",
        format!("#include <faultsweep.h>\n{defined}#undef FAULTSWEEP_H\n{old}\n{checks}"),
    );
    let compile = "cc -std=c11 -Werror -fsyntax-only -Iprefix/include both.c";
    workdir.sh(compile).exits(0);

    for change in [
        "s/VERDICT_HUNG 1/VERDICT_HUNG 11/",
        "/define FAULTSWEEP_VERDICT_HUNG/d",
        "s/^uint64_t faultsweep_tally_bytes/uint32_t faultsweep_tally_bytes/",
        "s/bool armed;/uint16_t armed;/",
    ] {
        workdir.sh(&format!(
            r#"sed '{change}' "$RELEASE/include/faultsweep.h" >prefix/include/faultsweep.h && ! {compile}"#
        ))
        .exits(0);
    }
}

#[test]
fn todays_command_sweeps_a_program_that_holds_the_static_library_of_0_1_0() {
    let workdir = workdir();
    workdir.sh(
        r#"export PKG_CONFIG_PATH="$RELEASE/lib/pkgconfig"; programs=$RELEASE/source/capi/tests/programs
        cc "$programs/main.c" "$programs/backend.c" -o main -Wl,--strip-debug $(pkg-config --cflags --libs faultsweep-static)"#,
    )
    .exits(0);
    workdir.sh("ldd main | grep libfaultsweep").exits(1);
    for (flaw, code, verdict) in [
        ("none", 0, "recovered"),
        ("drop-token", 1, "misreported"),
        ("ignore-status", 1, "swallowed"),
        ("forget-release", 1, "leaked"),
        ("abort", 1, "crashed"),
    ] {
        let sweep = format!("--faults out_of_memory --modes once -- ./main {flaw}");
        workdir
            .sh(&format!("\"$OLD\" --out old {sweep}"))
            .exits(code);
        workdir
            .sh(&format!("\"$NEW\" --out new {sweep}"))
            .exits(code);
        let new = workdir.report_in("new");
        assert_same_sweep(&workdir.report_in("old"), &new);
        assert!(tally(new.trials()).contains(verdict), "{flaw}");
    }
    workdir
        .sh("\"$NEW\" run --fault 'charge:host weight=out_of_memory' -- ./main none")
        .exits(1)
        .says("POOL_EXHAUSTED");
}
