//! Shared memory as a lock-free map from keys to counters.
//!
//! Any process can die between any two instructions, so nothing here takes a lock, and a record
//! is complete before it is linked. The program under test can also scribble on the memory, so no
//! offset is trusted. Nothing that writes allocates, so a signal handler can use it.

use std::fs::File;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use memmap2::{MmapOptions, MmapRaw};
use rustix::mm::{MapFlags, ProtFlags};

use crate::site::mix;

/// Only the pages in use take memory.
pub(super) const BYTES: usize = 256 << 20;
/// The words at the start that belong to the caller.
pub(super) const HEADER: usize = 512;
/// The most records of one kind.
pub const MAX_RECORDS: u64 = 20_000;

const TOP: usize = HEADER;
const FULL: usize = TOP + 1;
const COUNTS: usize = FULL + 1;
const BUCKETS: usize = COUNTS + 30;
const BUCKET_COUNT: usize = 2048;
const ARENA: usize = BUCKETS + BUCKET_COUNT;

const NEXT: usize = 0;
const KIND: usize = 1;
const KEY: usize = 2;
const LENGTH: usize = 3;
const COUNTERS: usize = 4;
const DATA: usize = COUNTERS + 4;

/// What a record is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u64)]
pub(super) enum Kind {
    Text = 1,
    Site,
    Process,
    Holding,
    Refusal,
    Boundary,
    Sample,
    Stack,
    Name,
    Fault,
    Kill,
    Image,
    /// The key is a holding. Each counter is a number of blocks, indexed by `Reach`.
    Blocks,
    /// The key is a site, with a rule's index above it. The counter is its calls before that fired.
    Earlier,
    /// The key is a layer, with a status trail's number above it. The counter is what it returned.
    Return,
    /// Something that the hooks cannot see, in words. The key is their hash.
    Unseen,
    /// The key is a site and a glob. The data says whether the glob matches a name on that stack.
    Within,
    /// A Python exception that nothing caught. The key is its hash, and the counter its process.
    Exception,
    /// An allocator that does not go through the host hooks, in words. The key is their hash.
    Allocator,
    /// A function for which the stand-in CUDA device has no body. The key is its name's hash.
    Unsupported,
    /// A file that has NVIDIA's own runtime in it. The key is its path's hash.
    StaticRuntime,
}

/// Gives its argument the same bytes each time, in pieces.
pub(super) type ByteChunks<'a> = &'a dyn Fn(&mut dyn FnMut(&[u8]));

pub(super) struct Region(MmapRaw);

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub at: usize,
    words: &'a [AtomicU64],
}

impl Region {
    pub fn map(file: &File) -> io::Result<Self> {
        if file.metadata()?.len() < (ARENA * size_of::<u64>()) as u64 {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "the file is too short to be a trial state",
            ));
        }
        MmapOptions::new().map_raw(file).map(Self)
    }

    /// Puts the memory of `file` in the place of this region's.
    pub fn replace_with(&self, file: &File) -> io::Result<()> {
        let (access, kind) = (
            ProtFlags::READ | ProtFlags::WRITE,
            MapFlags::SHARED | MapFlags::FIXED,
        );
        if file.metadata()?.len() != self.0.len() as u64 {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "the new trial state differs in size from the one that it replaces",
            ));
        }
        // SAFETY: the range stays mapped and writable, and to its readers this is as if another
        // process had changed every word.
        unsafe {
            rustix::mm::mmap(
                self.0.as_mut_ptr().cast(),
                self.0.len(),
                access,
                kind,
                file,
                0,
            )
        }?;
        Ok(())
    }

    fn words(&self) -> &[AtomicU64] {
        // SAFETY: the map is page-aligned, writable and lives as long as `self`. Every access,
        // in every process, is atomic, and any bits are a valid `u64`.
        unsafe {
            std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / size_of::<u64>())
        }
    }

    pub fn header(&self, index: usize) -> &AtomicU64 {
        &self.words()[..HEADER][index]
    }

    /// Whether a record of this kind found no room.
    pub fn overflowed(&self, kind: Kind) -> bool {
        self.words()[FULL].load(Relaxed) & (1 << kind as u64) != 0
    }

    pub fn record(&self, at: usize) -> Option<Record<'_>> {
        let words = self
            .words()
            .get(at..)
            .filter(|words| at >= ARENA && words.len() >= DATA)?;
        Some(Record { at, words })
    }

    fn bucket(&self, kind: Kind, key: u64) -> &AtomicU64 {
        &self.words()[BUCKETS + (mix(key ^ kind as u64) % BUCKET_COUNT as u64) as usize]
    }

    fn chain(&self, head: u64) -> impl Iterator<Item = Record<'_>> {
        let next = |record: &Record| self.record(record.words[NEXT].load(Relaxed) as usize);
        // No honest chain is this long, and a scribbled one may be a loop.
        std::iter::successors(self.record(head as usize), next).take(1024)
    }

    fn search(&self, head: u64, kind: Kind, key: u64) -> Option<Record<'_>> {
        self.chain(head)
            .find(|record| record.key() == key && record.kind() == Some(kind))
    }

    pub fn find(&self, kind: Kind, key: u64) -> Option<Record<'_>> {
        self.search(self.bucket(kind, key).load(Acquire), kind, key)
    }

    /// The record for `key`, made with `data` if it is new. `None` when there is no room.
    pub fn entry<D: AsRef<[u8]>>(
        &self,
        kind: Kind,
        key: u64,
        data: impl FnOnce() -> D,
    ) -> Option<Record<'_>> {
        self.find(kind, key).or_else(|| {
            let data = data();
            self.entry_in_pieces(kind, key, &|write| write(data.as_ref()))
        })
    }

    /// The same, for data that is not in one piece of memory.
    pub fn entry_in_pieces(&self, kind: Kind, key: u64, data: ByteChunks) -> Option<Record<'_>> {
        let bucket = self.bucket(kind, key);
        let mut head = bucket.load(Acquire);
        if let Some(found) = self.search(head, kind, key) {
            return Some(found);
        }
        let Some(record) = self.allocate(kind, key, data) else {
            self.words()[FULL].fetch_or(1 << kind as u64, Relaxed);
            return None;
        };
        loop {
            record.words[NEXT].store(head, Relaxed);
            match bucket.compare_exchange(head, record.at as u64, AcqRel, Acquire) {
                Ok(_) => return Some(record),
                Err(newer) => head = newer,
            }
            if let Some(rival) = self.search(head, kind, key) {
                return Some(rival);
            }
        }
    }

    fn allocate(&self, kind: Kind, key: u64, data: ByteChunks) -> Option<Record<'_>> {
        if self.words()[COUNTS + kind as usize].fetch_add(1, Relaxed) >= MAX_RECORDS {
            return None;
        }
        let mut length = 0;
        data(&mut |piece| length += piece.len());
        let size = DATA + length.div_ceil(size_of::<u64>());
        let at = ARENA.checked_add(self.words()[TOP].fetch_add(size as u64, Relaxed) as usize)?;
        let record = self.record(at)?;
        let (words, mut bytes, mut written) = (record.words.get(DATA..size)?, [0; 8], 0);
        data(&mut |piece| {
            for &byte in piece.iter().take(length - written) {
                bytes[written % 8] = byte;
                words[written / 8].store(u64::from_ne_bytes(bytes), Relaxed);
                written += 1;
            }
        });
        record.words[KIND].store(kind as u64, Relaxed);
        record.words[KEY].store(key, Relaxed);
        record.words[LENGTH].store(written as u64, Relaxed);
        Some(record)
    }

    /// Every record, oldest first.
    pub fn records(&self) -> Vec<Record<'_>> {
        let heads = self.words()[BUCKETS..ARENA]
            .iter()
            .map(|head| head.load(Acquire));
        let mut records: Vec<_> = heads.flat_map(|head| self.chain(head)).collect();
        records.sort_by_key(|record| record.at);
        records.dedup_by_key(|record| record.at);
        records
    }
}

impl<'a> Record<'a> {
    pub fn kind(self) -> Option<Kind> {
        Kind::from_repr(self.words[KIND].load(Relaxed))
    }

    pub fn key(self) -> u64 {
        self.words[KEY].load(Relaxed)
    }

    pub fn counter(self, index: usize) -> &'a AtomicU64 {
        &self.words[COUNTERS..DATA][index]
    }

    pub fn get(self, index: usize) -> u64 {
        self.counter(index).load(Relaxed)
    }

    /// One word of the data, for records whose data changes.
    pub fn word(self, index: usize) -> Option<&'a AtomicU64> {
        self.words.get(DATA + index)
    }

    pub fn data(self) -> Vec<u8> {
        const LONGEST: u64 = 1 << 20;
        let length = self.words[LENGTH].load(Relaxed).min(LONGEST) as usize;
        let bytes = self.words[DATA..]
            .iter()
            .flat_map(|word| word.load(Relaxed).to_ne_bytes());
        bytes.take(length).collect()
    }
}
