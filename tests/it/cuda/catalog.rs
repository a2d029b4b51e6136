//! Holds the errors that are injected to the vendors' headers and libraries, and to the classifier.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use faultsweep_classifier::{Class, scan_text};
use faultsweep_inject::{Api, Native};

use crate::common::Ran;
use crate::rig::{python, runtime};

fn natives(api: Api) -> impl Iterator<Item = &'static Native> {
    let all = api.functions().iter().flat_map(|function| function.errors);
    all.map(|&native| (native.code, native))
        .collect::<BTreeMap<_, _>>()
        .into_values()
}

/// The text that `function` of `library` gives for each of `api`'s errors.
fn texts(api: Api, library: &str, function: &str) -> Vec<(&'static Native, String)> {
    let script = "import ctypes, sys
function = getattr(ctypes.CDLL(sys.argv[1]), sys.argv[2])
function.restype = ctypes.c_char_p
for code in sys.argv[3:]: print(function(int(code)).decode())";
    let mut command = Command::new(python());
    command
        .args(["-c", script, library, function])
        .args(natives(api).map(|native| native.code.to_string()));
    let texts = Ran::of(&mut command).exits(0).stdout;
    assert_eq!(texts.lines().count(), natives(api).count());
    natives(api).zip(texts.lines().map(str::to_owned)).collect()
}

fn cudart() -> String {
    runtime(13)
        .join("lib/libcudart.so.13")
        .display()
        .to_string()
}

#[test]
fn each_name_is_the_vendors_for_that_code() {
    let header = std::fs::read_to_string(runtime(13).join("include/cuda.h")).unwrap();
    let header = header.split_whitespace().collect::<Vec<_>>().join(" ");
    for (native, name) in texts(Api::Cuda, &cudart(), "cudaGetErrorName") {
        assert_eq!(native.aliases, [name]);
        let definition = format!(" {} = {}", native.name, native.code);
        assert!(
            [",", " "]
                .iter()
                .any(|end| header.contains(&format!("{definition}{end}"))),
            "{definition}"
        );
    }
    for (native, name) in texts(Api::Hip, "libamdhip64.so", "hipGetErrorName") {
        assert_eq!(native.name, name);
    }
}

/// Else a program that prints what its driver says would be judged `misreported`.
#[test]
fn each_name_and_message_reads_as_the_injected_class() {
    let cuda = texts(Api::Cuda, &cudart(), "cudaGetErrorString");
    let hip = texts(Api::Hip, "libamdhip64.so", "hipGetErrorString");
    let mut misread = Vec::new();
    for (prefix, messages) in [("CUDA error", cuda), ("ROCm error", hip)] {
        for (native, message) in &messages {
            for text in [native.name, message].iter().chain(native.aliases) {
                let line = format!("{prefix}: {text}");
                let class = scan_text(&line).class();
                if class != native.class {
                    misread.push(format!("`{line}` is {class}, not {}", native.class));
                }
            }
        }
    }
    assert!(misread.is_empty(), "{}", misread.join("\n"));
}

/// Its result type is a closed enum, so any other code would be undefined behaviour there.
#[test]
fn cudarc_knows_each_code() {
    use cudarc::driver::sys::CUresult::*;
    let known = [
        CUDA_ERROR_INVALID_VALUE,
        CUDA_ERROR_OUT_OF_MEMORY,
        CUDA_ERROR_STUB_LIBRARY,
        CUDA_ERROR_DEVICE_UNAVAILABLE,
        CUDA_ERROR_NO_DEVICE,
        CUDA_ERROR_NO_BINARY_FOR_GPU,
        CUDA_ERROR_INVALID_PTX,
        CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
        CUDA_ERROR_CONTAINED,
        CUDA_ERROR_ILLEGAL_ADDRESS,
        CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
        CUDA_ERROR_LAUNCH_TIMEOUT,
        CUDA_ERROR_ASSERT,
        CUDA_ERROR_HARDWARE_STACK_ERROR,
        CUDA_ERROR_ILLEGAL_INSTRUCTION,
        CUDA_ERROR_MISALIGNED_ADDRESS,
        CUDA_ERROR_INVALID_ADDRESS_SPACE,
        CUDA_ERROR_INVALID_PC,
        CUDA_ERROR_LAUNCH_FAILED,
        CUDA_ERROR_TENSOR_MEMORY_LEAK,
        CUDA_ERROR_NOT_SUPPORTED,
        CUDA_ERROR_SYSTEM_NOT_READY,
        CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
        CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE,
        CUDA_ERROR_MPS_CLIENT_TERMINATED,
        CUDA_ERROR_EXTERNAL_DEVICE,
        CUDA_ERROR_UNKNOWN,
    ];
    let injected: Vec<_> = natives(Api::Cuda).map(|native| native.code).collect();
    assert_eq!(injected, known.map(|code| code as i32));
}

#[test]
fn each_error_is_one_that_cuda_h_gives_the_function() {
    // The header's lists are not complete. These are the errors that we inject beyond them.
    let beyond = [
        "cuCtxCreate DEVICE_UNAVAILABLE",
        "cuDevicePrimaryCtxRetain DEVICE_UNAVAILABLE",
        "cuGraphInstantiate OUT_OF_MEMORY",
        "cuGraphInstantiateWithFlags OUT_OF_MEMORY",
        "cuGraphInstantiateWithParams OUT_OF_MEMORY",
        "cuGraphLaunch OUT_OF_MEMORY",
        "cuInit NO_DEVICE",
        "cuInit OUT_OF_MEMORY",
        "cuInit STUB_LIBRARY",
        "cuInit SYSTEM_NOT_READY",
        "cuInit UNKNOWN",
        "cuLaunchCooperativeKernel OUT_OF_MEMORY",
        "cuLaunchKernel OUT_OF_MEMORY",
        "cuLaunchKernelEx OUT_OF_MEMORY",
        "cuMemSetAccess OUT_OF_MEMORY",
    ];
    let header = std::fs::read_to_string(runtime(13).join("include/cuda.h")).unwrap();
    let mut unlisted = BTreeSet::new();
    for function in Api::Cuda.functions() {
        let name = function.name.trim_end_matches(":DtoH");
        let declared = name.replace("InstantiateWithFlags", "Instantiate");
        let (before, _) = header
            .split_once(&format!("CUDAAPI {declared}("))
            .expect(name);
        let (_, returns) = before.rsplit_once("\\return").unwrap();
        // This mark stands for "may also return errors from previous launches".
        let earlier_work = returns.contains("\\notefnerr");
        for error in function.errors {
            if !(returns.contains(error.name) || (earlier_work && error.class == Class::DeviceLost))
            {
                unlisted.insert(format!(
                    "{name} {}",
                    error.name.trim_start_matches("CUDA_ERROR_")
                ));
            }
        }
    }
    assert_eq!(Vec::from_iter(unlisted), beyond);
}

#[test]
fn each_alias_from_the_runtime_exists_there() {
    let header = |name| std::fs::read_to_string(runtime(13).join("include").join(name)).unwrap();
    let declared = header("cuda_runtime_api.h") + &header("cuda_runtime.h");
    let aliases = Api::Cuda
        .functions()
        .iter()
        .flat_map(|function| function.aliases);
    let aliases: Vec<_> = aliases.filter(|alias| alias.starts_with("cuda")).collect();
    assert!(aliases.contains(&&"cudaMalloc"));
    for alias in aliases {
        assert!(declared.contains(&format!(" {alias}(")), "{alias}");
    }
}
