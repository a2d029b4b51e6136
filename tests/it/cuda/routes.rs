//! The ways in which a program finds the driver's functions.

use crate::common::fixtures::{compile, source};
use crate::common::{Ran, Workdir};
use crate::rig::Simulated::Cuda;
use crate::rig::{SHIM, joined, python, runtime};

/// `ours(address)`, and `find(name, version)` through the hook of `cuGetProcAddress`.
const LOOK_UPS: &str = "
def ours(address):
    info = (ctypes.c_char_p * 4)()
    ctypes.CDLL(None).dladdr(ctypes.cast(address, c_void_p), info)
    return b'faultsweep_shim' in info[0]
def find(name, version, through=LIBRARY.cuGetProcAddress_v2):
    out = c_void_p()
    assert invoke(through, name.encode(), byref(out), version, 0, 0) == 0
    return out.value and ctypes.CFUNCTYPE(c_int)(out.value)
";

#[test]
fn a_look_up_that_was_itself_looked_up_hands_out_hooks() {
    let script = "
use(0)
for through in (LIBRARY.cuGetProcAddress, find('cuGetProcAddress', 11030), find('cuGetProcAddress', 12000)):
    print(invoke(find('cuMemAlloc', 12000, through), byref(c_uint64()), 8))";
    Cuda.prints(
        "--fault cudaMalloc=cudaErrorMemoryAllocation",
        &format!("{LOOK_UPS}{script}"),
        "2 | 2 | 2",
    );
}

#[test]
fn only_whole_known_names_are_hooked() {
    let script = "
print(ours(find('cuInit', 12000)), ours(LIBRARY.cuInit))
print(ours(find('cuGetExportTable', 12000)), ours(LIBRARY.cuGetExportTable), ours(LIBRARY.cuMemAddressFree))
print(find('cuMemAlloc', 2000), find('cuMemAllo', 12000), hasattr(LIBRARY, 'cuMemAlloc'), hasattr(LIBRARY, 'cuGraphCreate'))";
    Cuda.prints(
        "",
        &format!("{LOOK_UPS}{script}"),
        "True True | False False False | None None False False",
    );
}

#[test]
fn outside_a_run_the_shim_only_forwards() {
    let script = format!("{LOOK_UPS}print(ours(find('cuInit', 12000)), ours(LIBRARY.cuInit))");
    let workdir = Cuda
        .workdir()
        .env("LD_PRELOAD", SHIM)
        .env("FAULTSWEEP_RULES", "cuInit=unavailable");
    let ran = Ran::of(
        workdir
            .command(python())
            .arg(source("cuda/calls.py"))
            .args(["cuda", &script]),
    );
    assert_eq!(joined(&ran.exits(0)), "False False");

    let program = compile("cuda/program.c", "program", &[&Cuda.library()]);
    let ran = Ran::of(
        workdir
            .command(program)
            .arg(source("cuda/kernels.ptx"))
            .arg("sound"),
    );
    assert_eq!(joined(&ran.exits(0)), "2 4 6 8");
}

#[test]
fn each_copy_of_the_driver_keeps_its_own_functions() {
    let script = format!(
        "
        import shutil
        other = ctypes.CDLL(shutil.copy('{}', './libcuda.so'))
        use(0)
        print(other.cuCtxSynchronize(), call('sync'), other.cuCtxSynchronize())
        ",
        Cuda.library()
    );
    Cuda.prints(
        "--fault cuCtxSynchronize=device_lost,nth=3",
        &script,
        "3 0 700",
    );
}

#[test]
fn a_plug_in_is_hooked_unless_it_binds_deeply() {
    let plug_in = compile(
        "preload/plug_in.c",
        "plug_in.so",
        &["-shared", "-fPIC", &Cuda.library()],
    );
    for (mode, status) in [
        ("RTLD_LOCAL", "100"),
        ("RTLD_GLOBAL", "100"),
        ("RTLD_DEEPBIND", "0"),
    ] {
        let script = format!("import os; print(ctypes.CDLL('{plug_in}', os.{mode}).start())");
        Cuda.prints("--fault cuInit=unavailable", &script, status);
    }
}

/// The runtime refuses a simulated driver soon after `cuInit`, so only that can be tried here.
#[test]
fn a_fault_in_cu_init_reaches_a_program_through_nvidias_runtime() {
    for major in [12, 13] {
        let folder = runtime(major).join("lib").display().to_string();
        let (shared, archive) = (
            format!("{folder}/libcudart.so.{major}"),
            format!("{folder}/libcudart_static.a"),
        );
        for flags in [
            [&shared, &format!("-Wl,-rpath,{folder}")],
            [&archive, &"-lstdc++".to_owned()],
        ] {
            let program = compile("cuda/runtime.c", "runtime", &flags.map(String::as_str));
            let start = |workdir: &Workdir, options: &str| {
                let kernels = source("cuda/kernels.ptx");
                workdir
                    .sh(&format!(
                        "faultsweep run {options} -- '{program}' '{}' start",
                        kernels.display()
                    ))
                    .exits(0)
            };
            let (workdir, clean) = (Cuda.workdir(), start(&Cuda.workdir(), "").stdout);
            for (fault, error) in [
                ("unavailable", "cudaErrorNoDevice"),
                ("out_of_memory", "cudaErrorMemoryAllocation"),
                (
                    "cudaErrorSystemDriverMismatch",
                    "cudaErrorSystemDriverMismatch",
                ),
            ] {
                assert!(!clean.contains(error), "{clean}");
                assert_eq!(
                    joined(&start(&workdir, &format!("--fault cuInit={fault}"))),
                    format!("cudaGetDeviceCount(&count): {error} | cudaGetLastError(): {error}"),
                    "{flags:?}"
                );
            }
        }
    }
}
