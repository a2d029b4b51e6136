//! Sees which files under the working folder a run leaves changed.
//!
//! This only raises suspicion. Whether a change matters is shown by a run with no fault.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ffi::OsStr;
use std::fs;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::model::hash_of;

/// The folders nearest to the working folder are watched, up to this many.
const MOST_FOLDERS: usize = 256;
/// A larger file is taken to have changed whenever it is written.
const LARGEST_COMPARED: u64 = 1 << 20;

/// What happened to one file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FileChange {
    /// Relative to the working folder.
    pub path: PathBuf,
    /// `created`, `removed`, `emptied` or `changed`.
    pub what: &'static str,
}

#[derive(Clone, PartialEq)]
enum Contents {
    Absent,
    Empty,
    Hashed(String),
    Unknown,
}

fn contents_of(path: &Path) -> Contents {
    match path.symlink_metadata() {
        Err(_) => Contents::Absent,
        Ok(about) if !about.is_file() || about.len() == 0 => Contents::Empty,
        Ok(about) if about.len() > LARGEST_COMPARED => Contents::Unknown,
        Ok(_) => hash_of(path).map_or(Contents::Unknown, Contents::Hashed),
    }
}

/// Without inotify, or for a closure, it sees nothing.
#[derive(Default)]
pub(crate) struct FileWatch {
    events: Option<OwnedFd>,
    folders: HashMap<i32, PathBuf>,
    /// The files that runs have touched, as the last of them left each.
    known: HashMap<PathBuf, Contents>,
}

impl FileWatch {
    /// Watches the working folder, apart from faultsweep's own output folders.
    pub fn new() -> Self {
        let mut watch = Self {
            events: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok(),
            ..Self::default()
        };
        watch.add_tree(".".into());
        watch
    }

    fn add_tree(&mut self, top: PathBuf) {
        let wanted =
            WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::CLOSE_WRITE;
        let mut queue = VecDeque::from([top]);
        while let Some((folder, events)) = queue.pop_front().zip(self.events.as_ref())
            && self.folders.len() < MOST_FOLDERS
        {
            if folder.ends_with(".git")
                || (folder != Path::new(".") && folder.join(".faultsweep").exists())
            {
                continue;
            }
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            queue.extend(
                entries
                    .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                    .map(|entry| entry.path()),
            );
            if let Ok(id) = inotify::add_watch(events, &folder, wanted) {
                self.folders.insert(id, folder);
            }
        }
    }

    /// The files that differ from how they were at the last call.
    pub fn changes(&mut self) -> BTreeSet<FileChange> {
        let Some(events) = &self.events else {
            return BTreeSet::new();
        };
        let (mut touched, mut buffer) = (BTreeSet::new(), [MaybeUninit::uninit(); 16 << 10]);
        let mut reader = inotify::Reader::new(events, &mut buffer);
        while let Ok(event) = reader.next() {
            if let Some((folder, name)) = self.folders.get(&event.wd()).zip(event.file_name()) {
                let path = folder.join(OsStr::from_bytes(name.to_bytes()));
                let is_new = event.events().contains(ReadFlags::CREATE);
                self.known.entry(path.clone()).or_insert(if is_new {
                    Contents::Absent
                } else {
                    Contents::Unknown
                });
                touched.insert(path);
            }
        }
        let mut changes = BTreeSet::new();
        for path in touched {
            let after = contents_of(&path);
            let before = match after {
                // Runs that make temporary files under ever new names must not fill the map.
                Contents::Absent => self.known.remove(&path),
                _ => self.known.insert(path.clone(), after.clone()),
            };
            let what = match (before.unwrap_or(Contents::Unknown), after) {
                (before, after) if before == after && after != Contents::Unknown => continue,
                (_, Contents::Absent) => "removed",
                (Contents::Absent, _) => "created",
                (_, Contents::Empty) => "emptied",
                _ => "changed",
            };
            if what == "created" && path.is_dir() {
                self.add_tree(path.clone());
            }
            changes.insert(FileChange {
                path: path.strip_prefix(".").unwrap_or(&path).to_owned(),
                what,
            });
        }
        changes
    }
}
