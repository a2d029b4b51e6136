//! A limit shows in NVML and in AMD's SMI libraries. All of them are simulated here.

use crate::common::fixtures::{compile, python_with};
use crate::rig::Simulated::{Cuda, Hip};
use crate::rig::{joined, site_packages};

fn build_nvml(output: &str, flags: &[&str]) -> String {
    let packages = python_with("nvml", &["nvidia-nvml-dev-cu12==12.9.79"]);
    let headers = site_packages(&packages).join("nvidia/nvml_dev/include");
    assert!(headers.join("nvml.h").exists());
    let include = format!("-I{}", headers.display());
    compile("management/nvml.c", output, &[&[&*include], flags].concat())
}

fn nvml() -> String {
    build_nvml("libnvidia-ml.so.1", &["-shared", "-fPIC"])
}

/// Defines `show(card)`, which gives its total, free and used MiB.
fn nvml_script(rest: &str) -> String {
    format!(
        "
nvml = ctypes.CDLL('{}')
def show(card):
    device, figures = c_void_p(), (c_uint64 * 3)()
    assert nvml.nvmlDeviceGetHandleByIndex_v2(card, byref(device)) == 0
    assert nvml.nvmlDeviceGetMemoryInfo(device, figures) == 0
    return [figure // MIB for figure in figures]
{rest}",
        nvml()
    )
}

#[test]
fn nvml_shows_the_limit_and_never_more_than_the_card_has() {
    let script = nvml_script("print(show(0), show(1), nvml.nvmlDeviceGetMemoryInfo(None, None))");
    let real = "[1024, 994, 30] [512, 482, 30] 2";
    for (options, expected) in [
        ("", real),
        ("--limit 100MiB", "[100, 100, 0] [100, 100, 0] 2"),
        ("--limit 600MiB", "[600, 600, 0] [512, 482, 30] 2"),
        ("--limit 100MiB --api vulkan", real),
    ] {
        Cuda.prints(options, &script, expected);
    }
}

#[test]
fn nvml_shows_an_allocation_on_its_own_card_whatever_cuda_calls_it() {
    let script = nvml_script(
        "use(0); block = new('alloc', 40 * MIB); print(show(0), show(1), memory()[0] // MIB)
call('free', block); print(show(1))",
    );
    let workdir = Cuda.workdir().env("CUDA_VISIBLE_DEVICES", "1,0");
    let ran = Cuda.at(&workdir, "run --limit 100MiB", &script).exits(0);
    assert_eq!(
        joined(&ran),
        "[100, 100, 0] [100, 60, 40] 60 | [100, 100, 0]"
    );
}

#[test]
fn a_program_that_is_linked_to_nvml_sees_the_limit_in_its_second_version() {
    let program = build_nvml("memory", &["-DPROGRAM", &nvml()]);
    let line = format!("faultsweep run --limit 600MiB -- {program}");
    let ran = Cuda.workdir().sh(&line).exits(0);
    assert_eq!(joined(&ran), "600 0 600 0 | 512 10 482 20");
}

/// Defines `rocm(card)` and `amd(card)`, which give total and used MiB. The two libraries disagree
/// about other processes, so that a call that reaches the wrong one shows.
fn smi_script(rest: &str) -> String {
    let build = |name, flags: &[&str]| {
        compile(
            "management/smi.c",
            name,
            &[&["-shared", "-fPIC"], flags].concat(),
        )
    };
    format!(
        "
old, current = ctypes.CDLL('{}'), ctypes.CDLL('{}')
def ask(function, device, kind):
    out = c_uint64()
    assert function(device, kind, byref(out)) == 0
    return out.value // MIB
def rocm(card, kind=0):
    return [ask(function, card, kind) for function in (old.rsmi_dev_memory_total_get, old.rsmi_dev_memory_usage_get)]
def amd(card):
    device, usage = byref(c_uint(card)), (c_uint * 4)()
    figures = [ask(function, device, 0) for function in (current.amdsmi_get_gpu_memory_total, current.amdsmi_get_gpu_memory_usage)]
    assert current.amdsmi_get_gpu_vram_usage(device, usage) == 0 and usage[:2] == figures
    return figures
{rest}",
        build("librocm_smi64.so", &[]),
        build("libamd_smi.so", &["-DAMD_SMI", "-DUSED=50"]),
    )
}

#[test]
fn both_smi_libraries_show_the_limit_in_device_memory_only() {
    let script = smi_script("print(rocm(0), rocm(1), amd(0), amd(1), rocm(0, kind=2))");
    for (options, expected) in [
        ("", "[1024, 30] [512, 30] [1024, 50] [512, 50] [4096, 1]"),
        (
            "--limit 600MiB",
            "[600, 0] [512, 30] [600, 0] [512, 50] [4096, 1]",
        ),
    ] {
        Hip.prints(options, &script, expected);
    }
}

#[test]
fn both_smi_libraries_show_an_allocation_on_its_own_card_whatever_hip_calls_it() {
    let script = smi_script("new('alloc', 40 * MIB); print(rocm(0), rocm(1), amd(0), amd(1))");
    let workdir = Hip.workdir().env("HIP_VISIBLE_DEVICES", "1,0");
    let ran = Hip.at(&workdir, "run --limit 100MiB", &script).exits(0);
    assert_eq!(joined(&ran), "[100, 0] [100, 40] [100, 0] [100, 40]");
}

#[test]
fn a_management_library_that_is_not_there_stays_absent() {
    let names =
        "('nvmlDeviceGetMemoryInfo', 'rsmi_dev_memory_total_get', 'amdsmi_get_gpu_vram_usage')";
    let script = format!("print([hasattr(ctypes.CDLL(None), name) for name in {names}])");
    Cuda.prints("--limit 1", &script, "[False, False, False]");
}
