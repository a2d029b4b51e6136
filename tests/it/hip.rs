//! HIP, on the simulated driver and on Debian's library. What it shares with CUDA is tested there.

use crate::common::fixtures::compile;
use crate::common::{Workdir, set, tally};
use crate::rig::Simulated::Hip;
use crate::rig::joined;

fn simulated_program() -> String {
    compile("hip/program.c", "program", &[&Hip.library()])
}

#[test]
fn a_sweep_passes_a_sound_program_and_finds_the_flaws_of_another() {
    let (workdir, program) = (Hip.workdir(), simulated_program());
    workdir
        .sh(&format!("faultsweep -- '{program}' sound"))
        .exits(0);
    assert_eq!(tally(workdir.report().trials()), "6 reported");
    workdir
        .sh(&format!("faultsweep -- '{program}' flawed"))
        .exits(1);
    assert_eq!(
        workdir.report().findings(),
        set([
            "crashed hipMalloc out_of_memory",
            "swallowed hipMemcpy:DtoH device_lost"
        ])
    );
}

#[test]
fn corruption_is_planned_only_for_the_copy_to_the_host() {
    let (workdir, program) = (Hip.workdir(), simulated_program());
    workdir
        .sh(&format!(
            "faultsweep --faults corrupt:zero --only hipMemcpy -- '{program}' sound"
        ))
        .exits(1);
    assert_eq!(tally(workdir.report().trials()), "1 swallowed");
}

/// With no device the library fails every call for itself, but never for want of memory.
#[test]
fn a_failed_allocation_reaches_a_program_through_the_real_library() {
    let program = compile("hip/program.c", "program", &["-lamdhip64"]);
    let lines = |options: &str| {
        let ran = Workdir::new()
            .sh(&format!(
                "faultsweep run {options} -- '{program}' allocate 4096"
            ))
            .exits(0);
        ran.stdout.lines().map(str::to_owned).collect::<Vec<_>>()
    };
    let (clean, injected) = (lines(""), lines("--fault hipMalloc=out_of_memory,nth=1"));
    assert!(!clean.concat().contains("OutOfMemory"), "{clean:?}");
    assert_eq!(
        injected[..3],
        [
            "hipMalloc(&memory, bytes): hipErrorOutOfMemory",
            "hipPeekAtLastError(): hipErrorOutOfMemory",
            "hipGetLastError(): hipErrorOutOfMemory",
        ]
    );
    assert_eq!(injected[3..], clean[3..]);
    assert_eq!(lines("--limit 4095")[..3], injected[..3]);
}

/// Programs often look only at the count.
#[test]
fn a_missing_device_is_counted_as_the_real_library_counts_it() {
    let script = "count = c_int(7); print(call('GetDeviceCount', byref(count)), count.value)";
    let real = Hip.at(
        &Workdir::new().env("HIP_VISIBLE_DEVICES", "-1"),
        "run",
        script,
    );
    assert_eq!(joined(&real), "100 0");
    Hip.prints("--fault hipGetDeviceCount=unavailable", script, "100 0");
}

#[test]
fn a_device_that_has_answered_cannot_be_missing() {
    for first in [
        "new('total', 0)",
        "memory()",
        "call('sync')",
        "new('alloc', 8)",
    ] {
        let script = format!("{first}; print(call('SetDevice', 0))");
        Hip.prints("--fault hipSetDevice=unavailable", &script, "0");
    }
}

/// Each script runs with a failure of the driver's own, an injected one and a refused one.
#[test]
fn the_last_error_follows_the_librarys_own_rules() {
    let prelude = "
import threading
def fail(): assert attempt('alloc', SIZE) == 2
def last(): return call('GetLastError')
use(0)
";
    for (script, before_7, from_7) in [
        (
            "fail(); print(call('PeekAtLastError'), last(), last())",
            "2 2 0",
            "2 2 0",
        ),
        ("fail(); call('sync'); print(last(), last())", "0 0", "2 0"),
        // This call is not hooked.
        ("fail(); new('DeviceGet', 0); print(last())", "0", "2"),
        ("fail(); call('free', 8); print(last())", "1", "1"),
        ("fail(); call('SetDevice', 9); print(last())", "101", "101"),
        (
            "call('free', 8); fail(); print(last(), last())",
            "2 0",
            "2 0",
        ),
        (
            "fail(); t = threading.Thread(target=lambda: print(last())); t.start(); t.join(); print(last())",
            "0 | 2",
            "0 | 2",
        ),
    ] {
        for (rocm, expected) in [("6", before_7), ("7", from_7)] {
            for (options, size) in [
                ("", 1 << 31),
                ("--fault hipMalloc=out_of_memory", 8),
                ("--limit 1", 8_u64),
            ] {
                let workdir = Hip.workdir().env("SIMULATED_ROCM", rocm);
                let ran = Hip.at(
                    &workdir,
                    &format!("run {options}"),
                    &format!("SIZE = {size}{prelude}{script}"),
                );
                assert_eq!(
                    joined(&ran.exits(0)),
                    expected,
                    "ROCm {rocm}, {options}: {script}"
                );
            }
        }
    }
}

/// The simulated `hipMallocManaged` calls `hipMalloc`, and `hipMemcpyDtoH` calls `hipMemcpy`.
#[test]
fn a_call_that_the_library_makes_of_itself_is_not_counted() {
    Hip.prints(
        "--limit 100 --fault hipMalloc=out_of_memory --fault hipMemcpy=device_lost",
        "print(fetch(new('managed', 60, 1)), memory())",
        "(0, [0.0, 0.0]) (40, 100)",
    );
}

#[test]
fn a_per_thread_form_is_the_same_function_to_a_rule() {
    Hip.prints(
        "--fault hipMemcpy=corrupt:zero --fault hipStreamSynchronize=hipErrorLaunchFailure",
        "
        out = floats(9, 9)
        print(call('Memcpy_spt', out, data(1, 2), 8, TO_HOST), list(out), call('StreamSynchronize_spt', 0))
        ",
        "0 [0.0, 0.0] 719",
    );
}

#[test]
fn a_function_that_is_looked_up_is_hooked_in_its_own_version() {
    Hip.prints(
        "--limit 1000",
        "
        def find(name, version):
            out = c_void_p()
            assert call('GetProcAddress', name, byref(out), version, 0, 0) == 0
            return ctypes.CFUNCTYPE(c_int)(out.value)
        print(invoke(find(b'hipMalloc', 600), byref(c_uint64()), 1001))
        for version, total in [(500, 32), (600, 36)]:
            properties = (c_uint64 * 200)()
            invoke(find(b'hipGetDeviceProperties', version), properties, 0)
            print(properties[total])
        ",
        "2 | 1000 | 1000",
    );
}

#[test]
fn the_early_layout_of_an_allocations_properties_is_read() {
    Hip.prints(
        "--limit 1MiB --fault hipMemCreate=hipErrorNotSupported,device=1",
        "print([attempt('MemCreate', 2 * MIB, (c_int * 8)(0, 1, device, 0, 1), 0) for device in (0, 1)])",
        "[2, 801]",
    );
}

/// The script runs after a fault of the simulated ROCm 7's own, and after an injected one.
#[test]
fn a_loss_fails_every_later_call_on_every_thread() {
    let script = "
import threading
use(0); module = new('ModuleLoadData', b'')
print(double(data(1, 2), kernel=KERNEL), call('sync'))
print([call(name) for name in ('GetLastError', 'GetLastError', 'PeekAtLastError')])
thread = threading.Thread(target=lambda: print(call('GetLastError'))); thread.start(); thread.join()
print(call('Init', 0), call('SetDevice', 1), attempt('GetDeviceCount'), attempt('GetDevice'), attempt('total', 0))
print(attempt('DeviceGetAttribute', 16, 0), attempt('DeviceGetDefaultMemPool', 0), call('ModuleUnload', module))
print(call('reset'), call('sync'))";
    let expected = "0 700 | [700, 700, 700] | 700 | 700 700 700 700 700 | 700 700 700 | 700 700";
    let workdir = Hip.workdir().env("SIMULATED_ROCM", "7");
    for (options, kernel) in [
        ("run", "fault"),
        (
            "run --fault hipDeviceSynchronize=device_lost,nth=1",
            "scale",
        ),
    ] {
        let ran = Hip.at(&workdir, options, &format!("KERNEL = '{kernel}'{script}"));
        assert_eq!(joined(&ran.exits(0)), expected, "{options}");
    }
}

#[test]
fn a_sweep_says_when_a_real_fault_would_abort() {
    let line = format!(
        "faultsweep --faults device_lost -- '{}' sound",
        simulated_program()
    );
    let sweep = |rocm| Hip.workdir().env("SIMULATED_ROCM", rocm).sh(&line).exits(0);
    sweep("6").says("on HIP 6.3 a real device fault aborts the process");
    let current = sweep("7");
    assert!(!current.to_string().contains("aborts"), "{current}");
}

/// Each call is on a stream of device 1, while device 0 is current.
#[test]
fn the_newer_launches_and_records_are_sites_on_their_streams_device() {
    let prelude = "
use(1); stream, x = new('StreamCreate', 0), data(1, 2); use(0)
kernel, values = new('ModuleGetFunction', new('ModuleLoadData', b''), b'scale'), [c_uint64(x), c_float(2), c_uint(2)]
arguments, config = (c_void_p * 3)(*map(ctypes.addressof, values)), (c_uint64 * 7)(0, 0, 0, 0, stream)
";
    for (name, arguments) in [
        ("LaunchKernelExC", "config, kernel, arguments"),
        ("DrvLaunchKernelEx", "config, kernel, arguments, 0"),
        (
            "ModuleLaunchCooperativeKernel",
            "kernel, 1, 1, 1, 2, 1, 1, 0, stream, arguments",
        ),
        ("EventRecordWithFlags", "new('EventCreate'), stream, 0"),
    ] {
        Hip.prints(
            &format!("--fault hip{name}=device_lost,device=1,nth=2"),
            &format!("{prelude}print([call('{name}', {arguments}) for _ in range(2)])"),
            "[0, 700]",
        );
    }
    Hip.prints(
        "--fault hipMemSetAccess=invalid_argument,nth=2",
        "print([call('MemSetAccess', 0, 0, 0, 0) for _ in range(3)])",
        "[0, 1, 0]",
    );
}

#[test]
fn a_batch_of_copies_is_corrupted_where_it_writes_to_the_host() {
    Hip.prints(
        "--fault hipMemcpyBatchAsync=corrupt:nan",
        "
        x, other, out, words = data(1, 2), new('alloc', 8), new('pinned', 8, 0), c_uint64 * 2
        print(call('MemcpyBatchAsync', words(other, out), words(x, x), words(8, 8), 2, 0, 0, 0, 0, new('StreamCreate')))
        print(call('sync'), list(at(out)), list(at(other)))
        ",
        "0 | 0 [nan, nan] [1.0, 2.0]",
    );
}

/// In CUDA, 911 is a lost device.
#[test]
fn the_codes_for_channels_and_textures_are_invalid_arguments() {
    use faultsweep_classifier::{Api, Class, Code};
    for (value, name) in [
        (911, "hipErrorInvalidChannelDescriptor"),
        (912, "hipErrorInvalidTexture"),
    ] {
        let code = Code::by_value(Api::Hip, value).unwrap();
        assert_eq!((code.name, code.class), (name, Class::InvalidArgument));
    }
}
