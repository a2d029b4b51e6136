//! Holds every hook to the vendor's headers.
//!
//! A library is made from the declarations. Each of its functions notes that it was reached, and
//! whether its arguments are the ones that were sent through the hook.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::process::Command;

use faultsweep_inject::Api;

use crate::common::fixtures::source;
use crate::common::{FAULTSWEEP, Ran, Workdir};
use crate::rig::{SHIM, python, runtime};

/// Parameter lists, by name.
type Declarations = BTreeMap<String, String>;

/// What `header` declares between `before` and its parameters, with these options.
fn declared(header: &str, flags: &[&str], before: &str) -> Declarations {
    let mut cc = Command::new("cc");
    let text = Ran::of(
        cc.args(["-E", "-P", "-xc", "-include", header, "/dev/null"])
            .args(flags),
    )
    .exits(0)
    .stdout;
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let declaration = |rest: &str| {
        let (name, rest) = rest.split_once('(')?;
        Some((
            name.trim_end_matches([')', ' ']).to_owned(),
            rest.split_once(')')?.0.to_owned(),
        ))
    };
    text.split(before).skip(1).filter_map(declaration).collect()
}

fn exports(prefix: &str) -> BTreeSet<String> {
    let symbols = Ran::of(Command::new("nm").args(["-D", "--defined-only", "-j", SHIM]))
        .exits(0)
        .stdout;
    symbols
        .lines()
        .filter(|name| name.starts_with(prefix))
        .map(str::to_owned)
        .collect()
}

/// Calls each function through the shim. Gives those that were hooked, and those that were not.
fn echo(header: &str, flags: &[&str], functions: &Declarations) -> [BTreeSet<String>; 2] {
    let (mut code, mut rows) = (String::new(), String::new());
    for (number, (name, list)) in functions.iter().enumerate() {
        let parameters: Vec<_> = list
            .split(',')
            .map(str::trim)
            .filter(|&own| !["void", ""].contains(&own))
            .collect();
        let names: Vec<_> = parameters
            .iter()
            .map(|own| own.rsplit([' ', '*']).next().unwrap())
            .collect();
        let each = |form: &dyn Fn(usize) -> String| (0..names.len()).map(form).collect::<String>();
        let (check, send) = (
            each(&|at| format!("CHECK({}, {at}) ", names[at])),
            each(&|at| format!("{}; SEND({}, {at}) ", parameters[at], names[at])),
        );
        writeln!(code, "int f{number}({list}) __asm__(\"{name}\");").unwrap();
        writeln!(
            code,
            "int f{number}({list}) {{ echo_reached = {number}; {check} return 0; }}"
        )
        .unwrap();
        let call = format!("((__typeof__(&f{number}))echo_hook)({})", names.join(", "));
        writeln!(
            code,
            "static int c{number}(void *echo_hook) {{ {send} return {call}; }}"
        )
        .unwrap();
        writeln!(rows, "{{\"{name}\", (void *)f{number}, c{number}}},").unwrap();
    }
    let workdir = Workdir::new();
    workdir.write(
        "functions.h",
        format!("{code}static const struct row echo_rows[] = {{{rows}}};"),
    );
    let mut cc = workdir.command("cc");
    cc.args([
        "-shared",
        "-fPIC",
        "-Wl,-Bsymbolic",
        "-I.",
        "-o",
        "echo.so",
        "-D_GNU_SOURCE",
        "-include",
        header,
    ]);
    Ran::of(cc.args(flags).arg(source("cuda/echo.c"))).exits(0);
    let script = "import ctypes; library = ctypes.CDLL('./echo.so'); library.echo(ctypes.c_void_p(library._handle))";
    let ran = Ran::of(
        workdir
            .command(FAULTSWEEP)
            .args(["run", "--", python(), "-c", script]),
    )
    .exits(0);
    assert!(!ran.stdout.contains("wrong"), "{ran}");
    assert_eq!(ran.stdout.lines().count(), functions.len(), "{ran}");
    ["hooked ", "passed "].map(|mark| {
        ran.stdout
            .lines()
            .filter_map(|line| line.strip_prefix(mark))
            .map(str::to_owned)
            .collect()
    })
}

fn base(name: &str) -> &str {
    name.split(['_', ':']).next().unwrap()
}

/// The option that finds CUDA's headers, and the one that brings out every old version.
fn cuda_flags() -> [String; 2] {
    [
        format!("-I{}", runtime(13).join("include").display()),
        "-D__CUDA_API_VERSION_INTERNAL".to_owned(),
    ]
}

#[test]
fn each_cuda_export_passes_on_the_arguments_of_cuda_h() {
    let [include, internal] = &cuda_flags();
    let mut ours = exports("cu");
    ours.retain(|name| base(name) != "cuGetProcAddress");
    let mut functions = Declarations::new();
    for mode in [
        "-DCUDA_API_PER_THREAD_DEFAULT_STREAM",
        "-DDEFAULT",
        internal,
    ] {
        let mut found = declared("cuda.h", &[include, mode], "CUresult ");
        let missed = |name: &&String| {
            ours.iter().any(|own| base(own) == base(name)) && !ours.contains(*name)
        };
        assert!(
            mode == internal || !found.keys().any(|name| missed(&name)),
            "{:?}",
            found.keys().find(missed)
        );
        found.retain(|name, _| ours.contains(name));
        functions.extend(found);
    }
    // The header no longer has the first version's per-thread form, but the driver does.
    functions.insert(
        "cuStreamBeginCapture_ptsz".to_owned(),
        "CUstream stream".to_owned(),
    );
    assert_eq!(echo("cuda.h", &[include, internal], &functions)[0], ours);
}

#[test]
fn each_version_and_stream_that_is_looked_up_keeps_its_own_function() {
    let [include, internal] = &cuda_flags();
    let ours: BTreeSet<_> = exports("cu")
        .iter()
        .map(|name| base(name).to_owned())
        .collect();
    let mut functions = declared("cudaTypedefs.h", &[include, internal], "*PFN_");
    functions.retain(|name, _| ours.contains(base(name)) && base(name) != "cuGetProcAddress");
    // A later driver may give a function other parameters.
    functions.insert("cuInit_v99000".to_owned(), "float a, double b".to_owned());
    let [hooked, passed] = echo("cuda.h", &[include, internal, "-DVERSIONED"], &functions);

    // What is not hooked is from the future, or from before CUDA 4 and long replaced.
    for name in &passed {
        let version: u32 = name.split('_').nth(1).unwrap()[1..].parse().unwrap();
        assert!(version == 99_000 || version <= 3000, "{name} is not hooked");
    }
    assert!(passed.contains("cuInit_v99000") && passed.contains("cuMemAlloc_v2000"));
    for function in Api::Cuda.functions() {
        assert!(
            hooked.iter().any(|name| base(name) == base(function.name)),
            "{}",
            function.name
        );
    }
}

/// Functions that ROCm 5.2 lacks. Their parameters were read in the source of ROCm 7.
const HIP_SINCE_THE_HEADER: [(&str, &str); 5] = [
    (
        "hipEventRecordWithFlags",
        "void *event, void *stream, unsigned flags",
    ),
    (
        "hipLaunchKernelExC",
        "void *config, void *kernel, void *arguments",
    ),
    (
        "hipDrvLaunchKernelEx",
        "void *config, void *kernel, void *arguments, void *extra",
    ),
    (
        "hipModuleLaunchCooperativeKernel",
        "void *kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, \
         unsigned shared, void *stream, void *arguments",
    ),
    (
        "hipMemcpyBatchAsync",
        "void *to, void *from, void *sizes, size_t count, void *attributes, void *firsts, size_t kinds, \
         void *failed, void *stream",
    ),
];

#[test]
fn each_hip_export_passes_on_the_arguments_of_its_header() {
    let (header, flags) = ("hip/hip_runtime_api.h", ["-D__HIP_PLATFORM_AMD__", "-w"]);
    let ours = exports("hip");
    let mut functions = declared(header, &flags, "hipError_t ");
    functions.retain(|name, _| ours.contains(name) && name != "hipGetProcAddress");
    for (name, parameters) in HIP_SINCE_THE_HEADER {
        functions
            .entry(name.to_owned())
            .or_insert(parameters.to_owned());
    }
    let [hooked, passed] = echo(header, &flags, &functions);
    assert_eq!(passed, BTreeSet::new());
    for function in Api::Hip.functions() {
        // That one is declared only for C++.
        let name = base(function.name);
        assert!(
            hooked.contains(name) || (name == "hipExtModuleLaunchKernel" && ours.contains(name)),
            "{name}"
        );
    }
}

/// One with no hook would be no site, and would succeed on a lost device.
#[test]
fn every_copy_and_fill_of_the_headers_is_hooked() {
    let [include, _] = &cuda_flags();
    let cuda = declared("cuda.h", &[include], "CUresult ");
    let hip = declared(
        "hip/hip_runtime_api.h",
        &["-D__HIP_PLATFORM_AMD__", "-w"],
        "hipError_t ",
    );
    let starts = [
        "cuMemcpy",
        "cuMemset",
        "hipMemcpy",
        "hipMemset",
        "hipDrvMemcpy",
    ];
    let mut copies: Vec<_> = cuda.into_keys().chain(hip.into_keys()).collect();
    copies.retain(|name| starts.iter().any(|start| name.starts_with(start)));
    assert!(copies.len() > 80, "{copies:?}");
    let ours = exports("");
    copies.retain(|name| !ours.contains(name));
    assert_eq!(copies, [""; 0]);
}
