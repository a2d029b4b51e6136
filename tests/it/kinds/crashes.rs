//! Crashes that a handler, a runtime or a sanitizer turns into an ordinary exit, and their stacks.

use super::*;

#[test]
fn a_signal_handler_cannot_hide_a_crash() {
    let [null_write, failed_assertion, ..] = sweep_each(
        &format!("-- {} WORDS", program("crashes.c")),
        [
            ("null-write", "crashed"),
            ("assert", "crashed"),
            ("null-write raw-exit", "crashed"),
            ("", "reported"),
            ("lazy-page", "reported"),
        ],
    );
    let null_write = only_trial(&null_write).json;
    assert_eq!(null_write["signal"], libc::SIGSEGV);
    assert_stack(&null_write["crash_frames"], &["fill_cache", "main"]);
    assert_eq!(only_trial(&failed_assertion).json["signal"], libc::SIGABRT);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_crash_in_generated_code_has_the_stack_of_its_caller() {
    let arguments = format!("-- {} no-handlers generated", program("crashes.c"));
    let report = sweep(&Workdir::new(), &arguments, "crashed");
    assert_stack(
        &only_trial(&report).json["crash_frames"],
        &["run_kernel", "main"],
    );
}

#[test]
fn a_crash_stack_starts_where_the_program_crashed_and_has_source_lines() {
    let crashes = program("crashes.c");
    let report = sweep(
        &Workdir::new(),
        &format!("-- {crashes} no-handlers null-write"),
        "crashed",
    );
    let innermost = &only_trial(&report).json["crash_frames"][0];
    assert_eq!(innermost["symbol"], "fill_cache");
    assert_eq!(innermost["module"], "crashes");
    let text = std::fs::read_to_string(innermost["file"].as_str().unwrap()).unwrap();
    let line = text
        .lines()
        .nth(innermost["line"].as_u64().unwrap() as usize - 1);
    assert!(line.unwrap().contains("void fill_cache"), "{innermost}");
}

#[test]
fn the_key_line_is_the_assertion_and_is_never_cut_inside_a_word() {
    let workdir = Workdir::new();
    let ran = workdir.sh(&format!(
        "faultsweep -- {} no-handlers ggml-assert",
        program("crashes.c")
    ));
    let ran = ran.exits(1).says("GGML_ASSERT(buffer)");
    let report = workdir.report();
    let key_line = only_trial(&report).get("key_line");
    assert!(key_line.contains("GGML_ASSERT(buffer)"), "{key_line}");

    let junit = workdir.read("faultsweep.out/junit.xml");
    assert!(junit.contains("GGML_ASSERT(buffer)"), "{junit}");
    for text in [key_line, &ran.stdout, &junit] {
        let mut words = text.split(' ').filter(|word| word.starts_with('q'));
        assert_eq!(
            words.find(|word| !word.starts_with("quantizations")),
            None,
            "{text}"
        );
    }
}

#[test]
fn a_terminate_handler_may_report_a_failure_but_cannot_hide_a_programming_error() {
    let [bad_index, _] = sweep_each(
        &format!("-- {} last-words WORDS", program("throws.cpp")),
        [("bad-index", "crashed"), ("uncaught", "reported")],
    );
    assert_eq!(only_trial(&bad_index).get("exception"), "std::out_of_range");
}

#[test]
fn an_uncaught_cpp_exception_has_its_type_and_the_place_where_it_was_thrown() {
    let [uncaught, _] = sweep_each(
        &format!("-- {} WORDS", program("throws.cpp")),
        [("uncaught", "crashed"), ("", "reported")],
    );
    let trial = only_trial(&uncaught);
    assert_stack(
        &trial.json["throw_frames"],
        &["require_buffer", "decode", "main"],
    );
    assert_stack(&trial.json["crash_frames"], &["decode", "main"]);
    let exception = trial.json["exception"].to_string();
    assert!(exception.contains("engine::PoolError"), "{exception}");
    let key_line = trial.get("key_line");
    assert!(
        key_line.contains("PoolError") || key_line.contains("in the pool"),
        "{key_line}"
    );
}

#[test]
fn a_jvm_hides_neither_a_native_crash_nor_a_programming_error() {
    let classes = built_by("javac -d . \"$1\"", "Embedder.java");
    let library = program_with("embedder.c", &["-shared", "-fPIC"]);
    let java = "java -XX:-CreateCoredumpOnCrash -XX:-UsePerfData -XX:TieredStopAtLevel=1";
    sweep_each(
        &format!("{COMPUTATIONS} -- {java} -cp {classes} Embedder {library} WORDS"),
        [
            ("native-crash", "crashed"),
            ("null", "crashed"),
            ("index", "crashed"),
            ("throw", "reported"),
        ],
    );
}

#[test]
fn a_programming_error_in_node_is_no_report_of_a_failure() {
    let (client, job) = (fixture("client.js"), program("job.c"));
    sweep_each(
        &format!("{COMPUTATIONS} -- node {client} {job} WORDS"),
        [
            ("null", "crashed"),
            ("unknown-name", "crashed"),
            ("throw", "reported"),
        ],
    );
}

#[test]
fn gos_own_handler_cannot_hide_a_crash_in_c() {
    let build = "CGO_ENABLED=1 CGO_LDFLAGS=\"$2\" GOCACHE=\"$PWD/cache\" go build -o runner \"$1\"";
    sweep_each(
        &format!(
            "{COMPUTATIONS} -- {}/runner WORDS",
            built_by(build, "runner.go")
        ),
        [("flawed", "crashed"), ("", "reported")],
    );
}

#[test]
fn address_sanitizers_report_counts_when_it_goes_to_a_file() {
    let sanitized = program_with("sanitized.c", &["-fsanitize=address"]);
    let workdir = Workdir::new().env("ASAN_OPTIONS", "log_path=asan-report");
    sweep(&workdir, &format!("-- {sanitized} overflow"), "crashed");
    // A report that an earlier run left is not this run's.
    workdir.write(
        "asan-report.1",
        "==1==ERROR: AddressSanitizer: heap-buffer-overflow\n",
    );
    sweep(&workdir, &format!("-- {sanitized}"), "reported");
}

#[test]
fn undefined_behaviour_is_a_crash_though_the_program_goes_on() {
    let sanitized = program_with("sanitized.c", &["-fsanitize=undefined"]);
    sweep_each(
        &format!("-- {sanitized} WORDS"),
        [("shift", "crashed"), ("", "reported")],
    );
    let workdir = Workdir::new().env("UBSAN_OPTIONS", "log_path=ubsan-report");
    sweep(&workdir, &format!("-- {sanitized} shift"), "crashed");
}

#[test]
fn a_race_and_a_wrong_lock_order_are_crashes() {
    sweep_each(
        &format!(
            "-- {} WORDS",
            program_with("sanitized.c", &["-fsanitize=thread"])
        ),
        [
            ("race", "crashed"),
            ("lock-order", "crashed"),
            ("", "reported"),
        ],
    );
}
