//! The simulated drivers, and scripts that run on them.

#![allow(dead_code, reason = "the shim's benchmark uses only a part")]

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::common::fixtures::{compile, python_with, source};
use crate::common::{FAULTSWEEP, Ran, Workdir};

pub const SHIM: &str = concat!(env!("OUT_DIR"), "/libfaultsweep_shim.so");
/// The folder in which the stand-in device was built.
pub const STAND_IN: &str = env!("FAULTSWEEP_SIMULATE_BUILT");

/// The words in braces in a test's options, with CUDA's function and HIP's.
const FUNCTIONS: [(&str, [&str; 2]); 7] = [
    ("{alloc}", ["cudaMalloc", "hipMalloc"]),
    ("{launch}", ["cuLaunchKernel", "hipModuleLaunchKernel"]),
    ("{sync}", ["cudaDeviceSynchronize", "hipDeviceSynchronize"]),
    ("{download}", ["cuMemcpyDtoH", "hipMemcpyDtoH"]),
    ("{copy}", ["cudaMemcpy", "hipMemcpy"]),
    ("{api}", ["cuda", "hip"]),
    ("{}", ["cu", "hip"]),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Simulated {
    Cuda,
    Hip,
}

impl Simulated {
    pub const BOTH: [Self; 2] = [Self::Cuda, Self::Hip];

    /// The driver's path.
    pub fn library(self) -> String {
        let (file, name, exports) = [
            ("cuda/driver.c", "libcuda.so.1", "cuda/driver.map"),
            ("hip/driver.c", "libamdhip64.so", "cuda/hidden.map"),
        ][self as usize];
        // The cache knows only of a fixture's own folder.
        let mut shared = DefaultHasher::new();
        include_str!("../fixtures/cuda/simulator.h").hash(&mut shared);
        include_str!("../fixtures/cuda/cards.h").hash(&mut shared);
        let archive = std::fs::metadata(format!("{STAND_IN}/simulate.a")).unwrap();
        archive.modified().unwrap().hash(&mut shared);
        let shared = format!("-DSHARED_{}", shared.finish());
        // The HIP runtime calls its own exports through the loader, as the real one does.
        let binding = ["-Bsymbolic,", ""][self as usize];
        let exports = source(exports).display().to_string();
        let link = format!("-Wl,{binding}-soname,{name},--version-script={exports}");
        let stand_in = format!("@{STAND_IN}/link-flags");
        let flags = ["-O2", "-shared", "-fPIC", &link, &shared, &stand_in];
        compile(file, name, &flags)
    }

    /// A working directory in which this is the driver.
    pub fn workdir(self) -> Workdir {
        let library = self.library();
        Workdir::new()
            .env("LD_LIBRARY_PATH", Path::new(&library).parent().unwrap())
            .env("CUDA_VISIBLE_DEVICES", "0,1")
            .env("HIP_VISIBLE_DEVICES", "0,1")
    }

    /// `faultsweep ARGUMENTS -- SCRIPT`, with the helpers of `calls.py`.
    pub fn at(self, workdir: &Workdir, arguments: &str, script: &str) -> Ran {
        let named =
            |text: String, (word, names): &(_, [_; 2])| text.replace(word, names[self as usize]);
        let arguments = FUNCTIONS.iter().fold(arguments.to_owned(), named);
        let mut command = workdir.command(FAULTSWEEP);
        command
            .args(arguments.split_whitespace())
            .arg("--")
            .arg(python());
        command.arg("-S").arg(source("cuda/calls.py"));
        Ran::of(
            command
                .arg(["cuda", "hip"][self as usize])
                .arg(unindent(script)),
        )
    }

    /// Asserts what `script` prints under `faultsweep run OPTIONS`, with lines joined by ` | `.
    #[track_caller]
    pub fn prints(self, options: &str, script: &str, expected: &str) -> Ran {
        let ran = self
            .at(&self.workdir(), &format!("run {options}"), script)
            .exits(0);
        assert_eq!(joined(&ran), expected, "{self:?}, {options}{ran}");
        ran
    }
}

/// [`Simulated::prints`], in both APIs and on device 0.
#[track_caller]
pub fn both_print(options: &str, script: &str, expected: &str) {
    for api in Simulated::BOTH {
        api.prints(options, &format!("use(0)\n{}", unindent(script)), expected);
    }
}

pub fn joined(ran: &Ran) -> String {
    ran.stdout.lines().collect::<Vec<_>>().join(" | ")
}

fn unindent(script: &str) -> String {
    let lines = || script.lines().filter(|line| !line.trim().is_empty());
    let indent = lines()
        .map(|line| line.len() - line.trim_start().len())
        .min();
    lines()
        .map(|line| format!("{}\n", &line[indent.unwrap()..]))
        .collect()
}

/// The interpreter itself, without any wrapper that picks its version.
pub fn python() -> &'static str {
    static PYTHON: OnceLock<String> = OnceLock::new();
    PYTHON.get_or_init(|| {
        let ran =
            Ran::of(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]));
        ran.exits(0).stdout.trim().to_owned()
    })
}

/// A Python environment with NVIDIA's own packages.
pub fn nvidia() -> PathBuf {
    let packages = [
        "cuda-bindings==13.5.1",
        "nvidia-cuda-runtime==13.5.76",
        "nvidia-cuda-runtime-cu12==12.9.79",
    ];
    python_with("nvidia", &packages)
}

/// The folder in which a Python environment has its packages.
pub fn site_packages(environment: &Path) -> PathBuf {
    let mut versions = std::fs::read_dir(environment.join("lib")).unwrap();
    versions
        .next()
        .unwrap()
        .unwrap()
        .path()
        .join("site-packages")
}

/// The folder with `include` and `lib` of NVIDIA's runtime 12 or 13.
pub fn runtime(major: u32) -> PathBuf {
    let folder = if major == 12 { "cuda_runtime" } else { "cu13" };
    site_packages(&nvidia()).join("nvidia").join(folder)
}
