//! What the kernel tells of running processes.

use std::fs;
use std::path::{Path, PathBuf};

/// A file of `/proc` as text. Names in it can be any bytes.
pub fn read(path: impl AsRef<Path>) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
}

/// The entries of `folder` that are numbers.
pub fn ids_in(folder: &str) -> Vec<u32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

/// The first word after `name:` in the text of a `status` file.
pub fn field<'a>(status: &'a str, name: &str) -> Option<&'a str> {
    let value = |line: &'a str| {
        line.strip_prefix(name)?
            .strip_prefix(':')?
            .split_whitespace()
            .next()
    };
    status.lines().find_map(value)
}

/// Whether the process is there, if only as a zombie.
pub fn exists(pid: u32) -> bool {
    Path::new(&format!("/proc/{pid}")).exists()
}

/// The program that a process runs.
pub fn program_of(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

/// The descendants of `ancestor`, each after its parent.
pub fn descendants(ancestor: u32) -> Vec<u32> {
    let parent_of = |pid| {
        // The line is `PID (NAME) STATE PARENT …`, and a name can hold anything.
        let stat = read(format!("/proc/{pid}/stat"))?;
        Some((
            pid,
            stat.rsplit(')')
                .next()?
                .split_whitespace()
                .nth(1)?
                .parse::<u32>()
                .ok()?,
        ))
    };
    let parents: Vec<_> = ids_in("/proc").into_iter().filter_map(parent_of).collect();
    let (mut family, mut searched) = (vec![ancestor], 0);
    while let Some(&next) = family.get(searched) {
        family.extend(
            parents
                .iter()
                .filter(|(_, parent)| *parent == next)
                .map(|(pid, _)| *pid),
        );
        searched += 1;
    }
    family.split_off(1)
}

/// The bytes of anonymous memory that a process uses, and those that it has reserved.
pub fn memory_of(pid: u32) -> Option<[u64; 2]> {
    let status = read(format!("/proc/{pid}/status"))?;
    let bytes = |name| Some(field(&status, name)?.parse::<u64>().ok()? << 10);
    Some([
        bytes("RssAnon")? + bytes("VmSwap").unwrap_or(0),
        bytes("VmData")?,
    ])
}

/// Whether the text of a `status` file shows a handler for `signal`.
pub fn handles(status: &str, signal: i32) -> bool {
    let caught = field(status, "SigCgt").and_then(|mask| u64::from_str_radix(mask, 16).ok());
    caught.is_some_and(|mask| mask >> (signal - 1) & 1 != 0)
}

/// Whether a process handles the signal that asks for a stack, which would otherwise end it.
pub fn answers_stack_requests(pid: u32) -> bool {
    read(format!("/proc/{pid}/status")).is_some_and(|status| handles(&status, libc::SIGSYS))
}
