//! The Vulkan layer and every verdict of a command, on lavapipe.

use std::collections::BTreeSet;

use crate::common::fixtures::{compile, lavapipe, python_with, shader, source};
use crate::common::{Ran, Workdir, eventually, set, tally};

const RIGHT: &str = "2.25 6.25 12.25 20.25 30.25 42.25 56.25 72.25\n";
const VALIDATION: &str = "VK_LAYER_KHRONOS_validation";

fn program(name: &str) -> String {
    let program = compile(&format!("vulkan/{name}.c"), name, &["-lvulkan", "-lm"]);
    format!("{program} {}", shader(&source("vulkan/square.comp")))
}

fn planted() -> String {
    program("planted")
}

#[test]
fn a_correct_program_gets_a_clean_sweep() {
    let workdir = Workdir::with_lavapipe();
    workdir
        .sh(&format!("faultsweep --layers -- {}", planted()))
        .exits(0);
    let report = workdir.report();
    assert_eq!(report.0["complete"], true);
    assert_eq!(tally(report.trials()), "3 recovered, 29 reported");
    assert_eq!(
        tally(report.select("vkAllocateMemory", "out_of_memory", "once")),
        "1 recovered"
    );
    assert_eq!(
        tally(report.select("vkAllocateMemory", "out_of_memory", "repeat")),
        "1 reported"
    );
    // A mode that would fail no further call is left out.
    assert_eq!(
        report
            .trials()
            .iter()
            .filter(|trial| trial.get("function") == "vkCreateBuffer")
            .count(),
        1
    );
}

#[test]
fn each_planted_flaw_gets_its_verdict_and_its_replay_line_repeats_it() {
    let workdir = Workdir::with_lavapipe();
    let flaws = "hang crash swallow no-cause wrong-cause wrong-status leak cache noisy";
    let ran = workdir
        .sh(&format!(
            "faultsweep --timeout 5 --jobs 2 -- {} {flaws}",
            planted()
        ))
        .exits(1);
    let report = workdir.report();
    let expected = set([
        "hung vkCreateFence out_of_memory",
        "crashed vkCreateBuffer out_of_memory",
        "swallowed vkQueueSubmit device_lost",
        "swallowed vkQueueSubmit out_of_memory",
        "misreported vkCreateShaderModule out_of_memory",
        "misreported vkCreateDescriptorPool out_of_memory",
        "misreported vkCreateCommandPool out_of_memory",
        "leaked vkBindBufferMemory out_of_memory",
        "unreached vkCreateEvent out_of_memory",
    ]);
    assert_eq!(report.findings(), expected);
    assert_eq!(
        report.select("vkCreateBuffer", "out_of_memory", "once")[0].json["signal"],
        6
    );
    assert_eq!(
        report.select("vkBindBufferMemory", "out_of_memory", "once")[0].json["leaked_bytes"],
        4096
    );
    ran.says("fault   vkCreateBuffer  out_of_memory, once")
        .says("job.h:")
        .says("in      make_buffer < main");

    for trial in report
        .trials()
        .into_iter()
        .filter(|trial| trial.is_finding())
    {
        assert!(
            workdir
                .read(format!("faultsweep.out/{}", trial.get("log")))
                .starts_with(trial.verdict())
        );
        if trial.verdict() == "unreached" {
            workdir.sh("rm first-run").exits(0);
        }
        let replay = workdir.sh(trial.get("replay")).exits(1);
        assert!(replay.stdout.starts_with(trial.verdict()), "{replay}");
    }
}

#[test]
fn a_wrapper_cannot_hide_a_crash() {
    let crash = format!("{} crash", planted());
    for wrapper in [
        format!("sh -c '{crash}; echo done'"),
        format!("sh -c '{crash} | cat'"),
        format!("bash -c '({crash}) 2>&1 || true'"),
        format!("{crash} fork"),
        format!("python3 -c 'import os; os.system(\"exec {crash}\")'"),
        format!("python3 -c 'import subprocess; subprocess.run(\"{crash}\".split())'"),
    ] {
        let workdir = Workdir::with_lavapipe();
        workdir
            .sh(&format!(
                "faultsweep --only vkCreateBuffer,vkAllocateMemory --modes once -- {wrapper}"
            ))
            .exits(1);
        assert_eq!(
            workdir.report().findings(),
            set(["crashed vkCreateBuffer out_of_memory"]),
            "{wrapper}"
        );
    }
}

#[test]
fn a_forked_or_wrapped_program_that_reports_is_no_crash() {
    for wrapper in [
        format!("{} fork", planted()),
        format!(
            "python3 -c 'import os; exit(os.system(\"exec {}\") != 0)'",
            planted()
        ),
    ] {
        let workdir = Workdir::with_lavapipe();
        workdir
            .sh(&format!(
                "faultsweep --only vkCreateBuffer,vkQueueSubmit -- {wrapper}"
            ))
            .exits(0);
        assert_eq!(tally(workdir.report().trials()), "3 reported", "{wrapper}");
    }
}

#[test]
fn once_means_once_in_the_whole_process_tree() {
    let line = format!(
        "faultsweep run --fault vkCreateBuffer=out_of_memory,nth=2 -- sh -c '{0}; {0}; {0}'",
        planted()
    );
    assert_eq!(
        Workdir::with_lavapipe().sh(&line).exits(0).stdout,
        RIGHT.repeat(2)
    );
}

#[test]
fn a_lost_device_takes_its_results_with_it() {
    let workdir = Workdir::with_lavapipe();
    workdir
        .sh(&format!(
            "faultsweep --only vkWaitForFences --faults device_lost -- {} ignore-wait",
            planted()
        ))
        .exits(1);
    assert_eq!(
        workdir.report().findings(),
        set(["swallowed vkWaitForFences device_lost"])
    );
}

#[test]
fn a_loss_keeps_the_results_that_were_waited_for_and_no_later_ones() {
    let pipelined = compile("vulkan/pipelined.c", "pipelined", &["-lvulkan"]);
    for (way, rule, words) in [
        ("fence", "vkWaitForFences=device_lost,nth=1", "1.5 2.5"),
        ("fence", "vkWaitForFences=device_lost,nth=2", "0 2.5"),
        ("fence", "vkWaitForFences=device_lost,nth=2,after", "0 0"),
        ("poll", "vkWaitForFences=device_lost", "0 2.5"),
        ("timeline", "vkWaitSemaphores=device_lost,nth=1", "1.5 2.5"),
        ("timeline", "vkWaitSemaphores=device_lost,nth=2", "0 2.5"),
    ] {
        let workdir = Workdir::with_lavapipe().env("VK_INSTANCE_LAYERS", VALIDATION);
        let ran = workdir
            .sh(&format!(
                "faultsweep run --fault {rule} -- {pipelined} {way}"
            ))
            .exits(0);
        assert_eq!(
            (ran.stdout.trim(), &ran.stderr[..]),
            (words, ""),
            "{way}, {rule}"
        );
    }
}

#[test]
fn threads_lose_only_their_own_device() {
    let workdir = Workdir::with_lavapipe();
    workdir
        .sh(&format!(
            "faultsweep --jobs 2 --only 'vkQueue*,vkWait*,vkAllocateMemory' -- {}",
            program("threads")
        ))
        .exits(0);
    let report = workdir.report();
    assert_eq!(
        tally(report.select("vkQueueSubmit", "device_lost", "once")),
        "2 recovered"
    );
    assert_eq!(
        tally(report.select("vkQueueSubmit", "device_lost", "persistent")),
        "1 reported"
    );
}

#[test]
fn with_no_rule_the_output_is_the_same_byte_for_byte() {
    let workdir = Workdir::with_lavapipe();
    for command in [
        format!("{} heap", planted()),
        program("everything"),
        "sh -c 'echo out; echo err >&2; exit 7'".to_owned(),
    ] {
        let (plain, under) = (
            workdir.sh(&command),
            workdir.sh(&format!("faultsweep run -- {command}")),
        );
        assert!(!plain.stdout.is_empty());
        assert_eq!(
            (plain.code, plain.stdout, plain.stderr),
            (under.code, under.stdout, under.stderr)
        );
    }
}

#[test]
fn validation_below_the_layer_reports_nothing_under_any_fault() {
    let workdir = Workdir::with_lavapipe().env("VK_INSTANCE_LAYERS", VALIDATION);
    // It is on, and it is below: it sees a bad call only if the layer lets that through.
    workdir
        .sh(&format!("faultsweep run -- {} invalid", planted()))
        .says("VUID-VkBufferCreateInfo-size");
    let hidden = workdir
        .sh(&format!(
            "faultsweep run --fault vkCreateBuffer=out_of_memory -- {} invalid",
            planted()
        ))
        .exits(1);
    assert!(!hidden.stdout.contains("VUID"), "{hidden}");

    let faults = "out_of_memory,device_lost,unavailable,unsupported,device_lost+after,device_lost+deferred,out_of_memory+after";
    let mut swept = BTreeSet::new();
    for name in ["planted", "everything"] {
        workdir
            .sh(&format!(
                "faultsweep --layers --jobs 2 --out {name} --faults {faults} -- {}",
                program(name)
            ))
            .exits(0);
        for trial in workdir.report_in(name).trials() {
            let log = workdir.read(format!("{name}/{}", trial.get("log")));
            assert!(
                !log.contains("Validation") && !log.contains("VUID"),
                "{log}"
            );
            swept.insert(trial.get("function").to_owned());
        }
    }
    let fallible = faultsweep_inject::Api::Vulkan
        .functions()
        .iter()
        .filter(|function| !function.errors.is_empty());
    let missed: Vec<_> = fallible
        .map(|function| function.name)
        .filter(|name| !swept.contains(*name))
        .collect();
    assert_eq!(
        missed,
        ["vkMapMemory2", "vkQueueBindSparse"],
        "only these need more than Debian's lavapipe has"
    );
}

#[test]
fn the_layer_loads_beside_the_users_own_search_path() {
    let workdir =
        Workdir::with_lavapipe().env("VK_LAYER_PATH", "/usr/share/vulkan/explicit_layer.d");
    workdir
        .sh(&format!(
            "faultsweep run --fault vkCreateFence=out_of_memory -- {}",
            planted()
        ))
        .exits(1);
}

fn run(options: &str, flaws: &str) -> Ran {
    Workdir::with_lavapipe().sh(&format!(
        "faultsweep run {options} -- {} {flaws}",
        planted()
    ))
}

#[test]
fn a_limit_refuses_and_shows_in_both_memory_queries() {
    assert_eq!(
        run("--limit 4096", "heap").exits(0).stdout,
        format!("heap 4096 4096\n{RIGHT}")
    );
    run("--limit 4095", "")
        .exits(1)
        .says("VK_ERROR_OUT_OF_DEVICE_MEMORY")
        .says("POOL_EXHAUSTED")
        .says("in allocate <");
    for variable in ["GGML_POOL_LIMIT_MB", "GGML_VULKAN_POOL_LIMIT_MB"] {
        let under = |value| {
            Workdir::with_lavapipe()
                .env(variable, value)
                .sh(&format!("faultsweep run -- {} heap", planted()))
        };
        under("0.5").exits(0).says("heap 524288 524288");
        under("0").exits(1).says(variable);
        under("lots").exits(2).says(variable);
    }
}

#[test]
fn no_realloc_names_an_allocation_after_the_first_submit() {
    assert_eq!(run("--no-realloc", "").exits(0).stderr, "");
    run("--no-realloc", "grow")
        .exits(1)
        .says("POOL_SEALED")
        .says("1000 bytes")
        .says("grow_later");
}

#[test]
fn rules_pick_calls_by_their_options() {
    let fails = |rule: &str| run(&format!("--fault '{rule}'"), "grow").code == Some(1);
    for (rule, expected) in [
        ("vkAllocateMemory=out_of_memory,times=1", false),
        ("vkAllocateMemory=out_of_memory,times=2", true),
        ("vkAllocateMemory=out_of_memory,from=2", true),
        ("vkAllocateMemory=out_of_memory,from=3", false),
        ("vkAllocateMemory=out_of_memory,min=4096", true),
        ("vkAllocateMemory=out_of_memory,min=4097", false),
        ("vkAllocateMemory=out_of_memory,in=grow_*", true),
        ("vkAllocateMemory=out_of_memory,in=compute", false),
        ("vkAllocateMemory=out_of_memory,device=0", true),
        ("vkAllocateMemory=out_of_memory,device=1", false),
        ("vkQueueSubmit=delay:10", false),
    ] {
        assert_eq!(fails(rule), expected, "{rule}");
    }
    run("--fault vkAllocateMemory=VK_ERROR_OUT_OF_HOST_MEMORY", "")
        .exits(1)
        .says("VK_ERROR_OUT_OF_HOST_MEMORY");
    run("--fault vkCreateImage=out_of_memory", "")
        .exits(0)
        .says("the rule `vkCreateImage=out_of_memory` never fired");

    let workdir = Workdir::with_lavapipe();
    let listed = workdir
        .sh(&format!(
            "faultsweep --list --only vkCreateFence -- {}",
            planted()
        ))
        .exits(0)
        .stdout;
    let line = format!(
        "FAULTSWEEP_RULES=@{}=out_of_memory faultsweep run -- {}",
        &listed[..12],
        planted()
    );
    workdir.sh(&line).exits(1).says("vkCreateFence failed");
}

#[test]
fn a_late_error_shows_where_its_timing_says() {
    run("--fault vkQueueSubmit=device_lost,after", "")
        .exits(1)
        .says("vkQueueSubmit failed: VK_ERROR_DEVICE_LOST");
    run("--fault vkQueueSubmit=device_lost,deferred", "")
        .exits(1)
        .says("vkWaitForFences failed: VK_ERROR_DEVICE_LOST");
    run("--serialize --fault vkQueueSubmit=device_lost,deferred", "")
        .exits(1)
        .says("vkQueueSubmit failed: VK_ERROR_DEVICE_LOST");
    // With the work done by the submit itself, a program that skips its wait gets the right result.
    assert_eq!(
        run(
            "--serialize --fault vkWaitForFences=out_of_memory",
            "ignore-wait"
        )
        .exits(0)
        .stdout,
        RIGHT
    );
    let line = format!("faultsweep run --serialize -- {}", program("everything"));
    assert_eq!(
        Workdir::with_lavapipe().sh(&line).exits(0).stdout,
        RIGHT,
        "work that waits for the host is not waited for"
    );
}

/// A server's second request comes after the lift. An error there would make it `poisoned`.
#[test]
fn a_fault_that_has_not_shown_ends_when_it_is_lifted() {
    let run = |fault: &str, lifts: bool| {
        let workdir = Workdir::with_lavapipe();
        let paused = program("paused");
        let line = format!("faultsweep run --fault vkQueueSubmit={fault} -- {paused}");
        std::thread::scope(|scope| {
            let running = scope.spawn(|| workdir.sh(&line));
            eventually("the program submitted", || workdir.path("state").exists());
            if lifts {
                let state = faultsweep_inject::State::open(workdir.read("state").as_ref());
                state.unwrap().lift();
            }
            workdir.write("go", "");
            running.join().unwrap()
        })
    };
    run("device_lost,deferred", false)
        .exits(1)
        .says("vkWaitForFences failed: VK_ERROR_DEVICE_LOST");
    for fault in ["device_lost,deferred", "out_of_memory,deferred", "hang"] {
        assert_eq!(run(fault, true).exits(0).stdout, RIGHT, "{fault}");
    }
}

#[test]
fn a_hung_device_times_out_only_a_wait_that_has_a_limit() {
    let sweep = |workdir: Workdir, timeout| {
        workdir.sh(&format!(
            "faultsweep --timeout {timeout} --only vkQueueSubmit --faults hang -- {}",
            planted()
        ));
        tally(workdir.report().trials())
    };
    assert_eq!(sweep(Workdir::with_lavapipe(), 5), "1 hung");
    assert_eq!(
        sweep(Workdir::with_lavapipe().env("WATCHDOG", "1"), 60),
        "1 reported"
    );
}

#[test]
fn corruption_shows_what_a_programs_own_check_misses() {
    let workdir = Workdir::with_lavapipe();
    let faults = "drop,corrupt:nan,corrupt:zero,corrupt:bitflip,corrupt:stale";
    workdir
        .sh(&format!(
            "faultsweep --faults {faults} -- {} check",
            planted()
        ))
        .exits(1);
    let report = workdir.report();
    assert_eq!(
        tally(report.select("vkQueueSubmit", "corrupt:nan", "once")),
        "1 reported"
    );
    let missed = [
        "vkCmdDispatch drop",
        "vkQueueSubmit drop",
        "vkQueueSubmit corrupt:zero",
        "vkQueueSubmit corrupt:bitflip",
        "vkQueueSubmit corrupt:stale",
    ];
    assert_eq!(
        report.findings(),
        missed.map(|missed| format!("swallowed {missed}")).into()
    );
    assert_eq!(
        report.select("vkQueueSubmit", "corrupt:zero", "once")[0].json["nmse"],
        1.0
    );

    // A tolerance can let a flipped bit through, but never NaN.
    workdir
        .sh(&format!(
            "faultsweep --faults corrupt:nan,corrupt:bitflip --nmse 1e9 -- {}",
            planted()
        ))
        .exits(1);
    assert_eq!(tally(workdir.report().trials()), "1 recovered, 1 swallowed");
    assert_eq!(
        workdir.report().findings(),
        set(["swallowed vkQueueSubmit corrupt:nan"])
    );
}

#[test]
fn squeeze_finds_the_limit_and_the_band_below_it() {
    let workdir = Workdir::with_lavapipe();
    workdir
        .sh(&format!("faultsweep squeeze -- {} grow", planted()))
        .exits(0)
        .says("the smallest limit that works is 5096 bytes");
    let bands = &workdir.json("faultsweep.out/squeeze.json")["bands"];
    assert_eq!(
        (&bands[0]["from"], &bands[0]["to"], &bands[0]["verdict"]),
        (&0.into(), &5095.into(), &"reported".into())
    );
}

#[test]
fn a_python_client_is_swept_as_a_script_and_under_pytest() {
    let python = python_with("vulkan", &["vulkan", "pytest"]).join("bin/python");
    let (python, client) = (python.display(), source("vulkan/test_client.py"));
    let (workdir, only) = (
        Workdir::with_lavapipe().env("PYTHONDONTWRITEBYTECODE", "1"),
        "--only vkAllocateMemory,vkMapMemory",
    );
    workdir
        .sh(&format!(
            "faultsweep {only} -- {python} {}",
            client.display()
        ))
        .exits(1);
    assert_eq!(
        workdir.report().findings(),
        set(["swallowed vkMapMemory out_of_memory"])
    );
    assert_eq!(tally(workdir.report().trials()), "1 reported, 1 swallowed");

    workdir
        .sh(&format!(
            "faultsweep {only} --exit-only -- {python} -m pytest -p no:cacheprovider {}",
            client.display()
        ))
        .exits(0);
    assert_eq!(tally(workdir.report().trials()), "1 reported, 1 unchecked");
}

/// Writes the manifest of `layer.c`, built with `flags`, into `folder` of the working directory.
fn install_layer(workdir: &Workdir, folder: &str, flags: &[&str]) {
    let flags = [&["-shared", "-fPIC"], flags].concat();
    let manifest = serde_json::json!({
        "file_format_version": "1.1.2",
        "layer": {
            "name": "VK_LAYER_TEST_machine",
            "type": "GLOBAL",
            "library_path": compile("vulkan/layer.c", "libmachine.so", &flags),
            "api_version": "1.3.0",
            "implementation_version": "1",
            "description": "Makes lavapipe look like another machine",
            "disable_environment": { "NO_TEST_LAYER": "1" },
        },
    });
    std::fs::create_dir_all(workdir.path(folder)).unwrap();
    workdir.write(&format!("{folder}/machine.json"), manifest.to_string());
}

/// A working directory in which lavapipe looks like a discrete card, with heaps of 768 and 256 MiB.
fn with_simulated_card() -> Workdir {
    let workdir = Workdir::with_lavapipe();
    install_layer(&workdir, "layers", &[]);
    let layers = workdir.path("layers");
    workdir
        .env("VK_ADD_LAYER_PATH", layers)
        .env("VK_INSTANCE_LAYERS", "VK_LAYER_TEST_machine")
}

#[test]
fn the_heaps_of_a_card_add_up_to_the_limit() {
    for (options, memory) in [
        ("", "total 1024, free 1024"),
        ("--limit 100MiB", "total 100, free 95"),
        ("--limit 5MiB", "total 5, free 0"),
    ] {
        let line = format!("faultsweep run {options} -- {}", program("weights"));
        let ran = with_simulated_card().sh(&line).exits(0);
        assert_eq!(ran.stdout, format!("{RIGHT}{memory}\n"));
    }
}

/// A read of the weights would crash. The small buffer of results is in the same kind of memory.
#[test]
fn slow_memory_is_searched_for_results_only_while_there_is_little_of_it() {
    let workdir = with_simulated_card();
    let options = "--only vkQueueSubmit,vkWaitForFences --faults device_lost,corrupt:zero";
    workdir
        .sh(&format!("faultsweep {options} -- {}", program("weights")))
        .exits(1)
        .says("more than 64 KiB of host-visible memory on a discrete card");
    let expected = set([
        "swallowed vkQueueSubmit corrupt:zero",
        "swallowed vkWaitForFences device_lost",
    ]);
    assert_eq!(workdir.report().findings(), expected);
}

/// The program takes the first device that it is given, which is the last of the driver's.
#[test]
fn a_device_has_the_number_that_the_program_sees() {
    let workdir = Workdir::new();
    install_layer(&workdir, "data/vulkan/implicit_layer.d", &["-DREVERSED"]);
    let mut manifest = workdir.json(lavapipe());
    let library = &mut manifest["ICD"]["library_path"];
    std::fs::copy(library.as_str().unwrap(), workdir.path("second.so")).unwrap();
    *library = "./second.so".into();
    let second = workdir.write("second.json", manifest.to_string());
    let (drivers, data) = (
        std::env::join_paths([lavapipe(), second]),
        workdir.path("data"),
    );
    let workdir = workdir
        .env("VK_DRIVER_FILES", drivers.unwrap())
        .env("XDG_DATA_HOME", data)
        .env("NODEVICE_SELECT", "1");
    let run =
        |options: &str| workdir.sh(&format!("faultsweep run {options} -- {} heap", planted()));
    run("--fault vkCreateBuffer=out_of_memory,device=0")
        .exits(1)
        .says("vkCreateBuffer failed");
    run("--fault vkCreateBuffer=out_of_memory,device=1")
        .exits(0)
        .says("never fired");
    run("--limit 4096").exits(0).says("heap 4096 4096");
    // The listing by which the devices are numbered is no call of the program's.
    run("--fault vkEnumeratePhysicalDevices=out_of_memory,in=vkCreateDevice")
        .exits(0)
        .says("never fired");
}
