//! Builds the stand-in's shared libraries, and tells the `faultsweep` crate where they are.
//!
//! `libcuda.so.1` holds all the code. Each other library only has a real one's name and symbol
//! version, and depends on `libcuda.so.1`, where the loader then finds its functions.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const DRIVER: &str = "libcuda.so.1";

/// Each other library, and the C code that is its own.
const OTHERS: [(&str, &str); 8] = [
    ("libcudart.so.12", "RUNTIME_VERSION(12090)"),
    ("libcudart.so.13", "RUNTIME_VERSION(13050)"),
    ("libcublas.so.12", ""),
    ("libcublas.so.13", ""),
    ("libcublasLt.so.12", ""),
    ("libcublasLt.so.13", ""),
    ("libcudnn.so.9", ""),
    ("libnvidia-ml.so.1", ""),
];
const RUNTIME_VERSION: &str = "#define RUNTIME_VERSION(version) \
    int cudaRuntimeGetVersion(int *out) { return out ? (*out = version, 0) : 1; }";

/// Each list in `names`, and the C function that makes its library's answer for "not supported".
const LISTS: [(&str, &str); 6] = [
    ("cuda", "driver"),
    ("cudart", "runtime"),
    ("cublas", "cublas"),
    ("cublasLt", "cublas"),
    ("cudnn", "cudnn"),
    ("nvml", "nvml"),
];

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("{name}: {error}"))
}

fn run(command: &mut Command) {
    let status = command.status();
    assert!(
        status.as_ref().is_ok_and(|status| status.success()),
        "{} failed: {status:?}",
        command.get_program().display()
    );
}

/// C code that gives each listed function a weak definition, which fails as unsupported. The linker
/// prefers the one in `src`, where there is one. The second text is a linker script, which makes
/// each function for a thread's own default stream the same as the plain one.
fn fallbacks(source: &Path) -> std::io::Result<(String, String)> {
    let [mut code, mut aliases, mut look_ups] = [const { String::new() }; 3];
    for (list, library) in LISTS {
        let _ = writeln!(code, "int simulate_unsupported_{library}(const char *);");
        let names = fs::read_to_string(source.join(format!("names/{list}.txt")))?;
        for entry in names.split_whitespace() {
            let (name, since) = entry.split_once('@').unwrap_or((entry, ""));
            if let Some(plain) = name.strip_suffix("_ptsz").or(name.strip_suffix("_ptds")) {
                let _ = writeln!(aliases, "{name} = {plain};");
            } else if name != "cudaRuntimeGetVersion" {
                let _ = writeln!(
                    code,
                    "__attribute__((weak)) int {name}(void) {{ return simulate_unsupported_{library}(\"{name}\"); }}"
                );
            }
            if !since.is_empty() {
                let base = name.split('_').next().unwrap_or(name);
                let _ = writeln!(look_ups, "{{\"{base}\", {since}, {name}}},");
            }
        }
    }
    let _ = writeln!(
        code,
        "static const struct {{ const char *name; int since; int (*function)(void); }} entries[] = {{\n{look_ups}}};
        const void *simulate_driver_entries(unsigned long *count) {{
            return *count = sizeof entries / sizeof *entries, entries;
        }}"
    );
    Ok((code, aliases))
}

fn compile_rust(source: &Path, archive: &Path) {
    run(Command::new(variable("RUSTC"))
        .args([
            "--edition=2024",
            "--crate-type=staticlib",
            "--cap-lints=allow",
        ])
        .args(["--crate-name=faultsweep_simulate", "--target"])
        .arg(variable("TARGET"))
        // A higher level merges functions with the same code, and a site would get the wrong name.
        .args([
            "-Copt-level=1",
            "-Cpanic=abort",
            "-Cforce-unwind-tables=yes",
        ])
        .arg(source.join("src/lib.rs"))
        .arg("-o")
        .arg(archive));
}

fn main() -> std::io::Result<()> {
    let source = PathBuf::from(variable("CARGO_MANIFEST_DIR"));
    for part in ["build.rs", "src", "names"] {
        println!("cargo::rerun-if-changed={}", source.join(part).display());
    }
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return Ok(());
    }
    let out = PathBuf::from(variable("OUT_DIR"));
    let compiler = cc::Build::new()
        .opt_level(0)
        .debug(false)
        .warnings(false)
        .get_compiler();
    let cc = || {
        let mut command = compiler.to_command();
        command.current_dir(&out);
        command
    };

    let (code, aliases) = fallbacks(&source)?;
    fs::write(out.join("fallbacks.c"), code)?;
    fs::write(out.join("aliases.ld"), aliases)?;
    run(cc().args(["-c", "fallbacks.c"]));
    compile_rust(&source, &out.join("simulate.a"));
    // The tests link these three into drivers of their own, with these flags.
    let parts = ["fallbacks.o", "simulate.a", "aliases.ld"].map(|part| out.join(part));
    let [fallbacks, archive, aliases] = parts.each_ref().map(|part| part.display().to_string());
    let link = [
        &fallbacks,
        "-Wl,--whole-archive",
        &archive,
        "-Wl,--no-whole-archive",
        &aliases,
        "-Wl,--gc-sections,-z,nodelete,--strip-debug",
        // Preloading the system's libgcc_s would displace a newer one that the program brings.
        "-static-libgcc",
        "-pthread",
        "-ldl",
    ];
    let quoted = link.map(|flag| format!("{flag:?}\n"));
    fs::write(out.join("link-flags"), quoted.concat())?;

    let shared = |name: &str, exports: String| -> std::io::Result<Command> {
        fs::write(out.join("exports.map"), exports)?;
        let mut command = cc();
        command.args(["-shared", "-Wl,--version-script=exports.map", "-o", name]);
        command.arg(format!("-Wl,-soname,{name}"));
        Ok(command)
    };
    let exports = "{ global: cu*; __cuda*; nvml*; local: *; };".to_owned();
    // A function that is handed out must be ours, though the shim exports the same name.
    run(shared(DRIVER, exports)?
        .args(link)
        .arg("-Wl,-Bsymbolic,--strip-all"));
    let mut files = format!("(\"{DRIVER}\", include_bytes!({:?})),\n", out.join(DRIVER));
    for (name, code) in OTHERS {
        fs::write(out.join("own.c"), format!("{RUNTIME_VERSION}\n{code}\n"))?;
        let exports = format!("{} {{ global: *; }};", name.replace('-', "_"));
        run(shared(name, exports)?.args(["-nostdlib", "own.c", "-Wl,--no-as-needed", DRIVER]));
        let _ = writeln!(files, "({name:?}, include_bytes!({:?})),", out.join(name));
    }
    fs::write(out.join("libraries.rs"), format!("&[{files}]"))?;
    println!("cargo::metadata=built={}", out.display());
    Ok(())
}
