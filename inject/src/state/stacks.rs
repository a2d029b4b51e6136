//! The stacks of signals, exceptions and hangs. Nothing that writes one allocates.

use std::ffi::{OsString, c_int};
use std::hash::Hasher;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::State;
use super::layout::stack;
use super::region::{Kind, Record};
use crate::site::FrameRef;
use crate::stack::{MAX_FRAMES, each_caller};
use crate::{RawFrame, python};

/// Why a stack was taken. A thread keeps its latest of each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u64)]
pub enum StackKind {
    /// It got a signal that ends a process by default, such as SIGSEGV.
    Signal,
    /// It threw a C++ exception or began a Rust panic, after a fault.
    Throw,
    /// It was asked where it is, since its run does not end.
    Hang,
    /// It got another such signal, while a handler of the first had not returned.
    LaterSignal,
    /// It ended the process after it had thrown, perhaps from a handler for uncaught exceptions.
    Exit,
}

/// What became of a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u64)]
pub enum Handling {
    /// The program's handler returned, so the program went on.
    Returned,
    /// The program's handler never returned, and may have jumped back into the program.
    Entered,
    /// The process ended, with no handler or inside one.
    Ended,
}

/// One thread's stack at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ThreadStack {
    /// Why it was taken.
    pub kind: StackKind,
    /// The thread's process.
    pub pid: u32,
    /// The thread.
    pub thread: u32,
    /// For a signal, its number.
    pub signal: i32,
    /// For a signal, what became of it.
    pub handling: Handling,
    /// For a C++ exception, its type.
    pub thrown: Option<String>,
    /// Innermost first.
    pub frames: Vec<RawFrame>,
}

/// The calling thread's place for one kind of stack.
#[derive(Clone, Copy)]
pub(crate) struct StackRecord<'a> {
    state: &'a State,
    record: Record<'a>,
}

fn key(thread: u32, kind: StackKind) -> u64 {
    u64::from(thread) << 3 | kind as u64
}

impl State {
    /// The key under which `text` is kept, which is never zero.
    pub(super) fn intern(&self, text: &[u8]) -> u64 {
        let mut hasher = fnv::FnvHasher::default();
        hasher.write(text);
        let key = hasher.finish() | 1;
        self.region.entry(Kind::Name, key, || text);
        key
    }

    pub(super) fn interned_path(&self, key: u64) -> Option<PathBuf> {
        let record = self.region.find(Kind::Name, key)?;
        Some(OsString::from_vec(record.data()).into())
    }

    /// Makes room for a stack of `thread`, which must be the calling one.
    pub(crate) fn stack_record(&self, thread: u32, kind: StackKind) -> Option<StackRecord<'_>> {
        static EMPTY: [u8; 8 * (stack::FRAMES + stack::FRAME_WORDS * MAX_FRAMES)] = [0; _];
        let record = self
            .region
            .entry(Kind::Stack, key(thread, kind), || &EMPTY)?;
        record
            .counter(stack::PID)
            .store(std::process::id().into(), Relaxed);
        Some(StackRecord {
            state: self,
            record,
        })
    }

    /// The stack that `thread` has, if it has one of this kind.
    pub(crate) fn find_stack(&self, thread: u32, kind: StackKind) -> Option<StackRecord<'_>> {
        let record = self.region.find(Kind::Stack, key(thread, kind))?;
        Some(StackRecord {
            state: self,
            record,
        })
    }

    pub(super) fn read_stack(&self, record: Record) -> Option<ThreadStack> {
        let word = |index| Some(record.word(index)?.load(Relaxed));
        let depth = (record.get(stack::DEPTH) as usize).min(MAX_FRAMES);
        let frame = |at: usize| {
            let field = |index| word(stack::FRAMES + stack::FRAME_WORDS * at + index);
            let name = |index| Some(self.region.find(Kind::Name, field(index)?)?.data());
            let (path, number) = (name(0)?, field(1)?);
            let mut frame = RawFrame::of(match &name(2) {
                Some(function) => FrameRef::Python {
                    file: &path,
                    function,
                    line: number as u32,
                },
                None => FrameRef::Native {
                    path: &path,
                    offset: number,
                },
            });
            frame.module = std::path::absolute(&frame.module).unwrap_or_default();
            Some(frame)
        };
        let thrown = self.region.find(Kind::Name, word(stack::THROWN)?);
        Some(ThreadStack {
            kind: StackKind::from_repr(record.key() % 8)?,
            pid: record.get(stack::PID) as u32,
            thread: (record.key() >> 3) as u32,
            signal: record.get(stack::SIGNAL) as i32,
            handling: Handling::from_repr(record.get(stack::HANDLING))?,
            thrown: thrown.map(|name| crate::symbols::demangle_type(&name.data())),
            frames: (0..depth).map_while(frame).collect(),
        })
    }
}

impl StackRecord<'_> {
    fn set(self, index: usize, value: u64) {
        self.record
            .word(index)
            .inspect(|word| word.store(value, Release));
    }

    /// How often a stack has been taken here.
    pub fn times(self) -> u64 {
        self.record
            .word(stack::TIMES)
            .map_or(0, |times| times.load(Acquire))
    }

    pub fn handling(self) -> Option<Handling> {
        Handling::from_repr(self.record.get(stack::HANDLING))
    }

    pub fn set_handling(self, handling: Handling) {
        self.record
            .counter(stack::HANDLING)
            .store(handling as u64, Relaxed);
    }

    /// Notes a new signal, whose stack is not known yet.
    pub fn set_signal(self, signal: c_int) {
        self.record
            .counter(stack::SIGNAL)
            .store(signal as u64, Relaxed);
        self.record.counter(stack::DEPTH).store(0, Relaxed);
    }

    pub fn set_thrown(self, mangled_type: Option<&[u8]>) {
        self.set(
            stack::THROWN,
            mangled_type.map_or(0, |name| self.state.intern(name)),
        );
    }

    /// Records the calling thread's stack: in a signal handler, from the frame that was interrupted.
    ///
    /// Each frame is stored as it is found, since a damaged stack can end the process part way.
    pub fn capture(self, in_handler: bool) {
        let (state, mut depth) = (self.state, 0);
        each_caller(
            |frame| frame.interrupted || !in_handler,
            usize::MAX,
            python::frames(),
            &mut |caller| {
                let words = caller.with(|frame| match frame {
                    FrameRef::Native { path, offset } => [state.intern(path), offset, 0],
                    FrameRef::Python {
                        file,
                        function,
                        line,
                    } => [state.intern(file), line.into(), state.intern(function)],
                });
                for (index, word) in words.into_iter().enumerate() {
                    self.set(stack::FRAMES + stack::FRAME_WORDS * depth + index, word);
                }
                depth += 1;
                self.record
                    .counter(stack::DEPTH)
                    .store(depth as u64, Relaxed);
            },
        );
        self.set(stack::TIMES, self.times().saturating_add(1));
    }
}
