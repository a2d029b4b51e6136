//! Walks the stack several times as fast as the system's unwinder, by remembering how to leave each
//! return address. It knows the rules that compilers emit for x86-64, and leaves the rest to that unwinder.

use std::ffi::c_void;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use addr2line::gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameOffset, NativeEndian, Register, RegisterRule,
    UnwindContext, UnwindContextStorage, UnwindSection, UnwindTableRow, X86_64,
};

use crate::site::mix;
use crate::{LiveFrame, modules};

const WORD: usize = size_of::<usize>();

/// Each entry is the upper half of its key's hash, above a packed [`UnwindStep`]. Zero is no entry.
static STEPS: [AtomicU64; 1 << 14] = [const { AtomicU64::new(0) }; _];

/// How to get from a frame to its caller's. Distances are in words.
#[derive(Clone, Copy)]
struct UnwindStep {
    /// Whether the caller's stack pointer is found from the frame pointer, and not from the stack pointer.
    uses_frame_pointer: bool,
    /// How far above that register it is. Zero in the outermost frame.
    distance: u32,
    /// How far below it the caller's frame pointer is saved. Zero if the register still has it.
    saved_frame_pointer: u8,
}

impl UnwindStep {
    const FARTHEST: u32 = (1 << 23) - 1;

    fn pack(self) -> u32 {
        self.distance << 9
            | u32::from(self.uses_frame_pointer) << 8
            | u32::from(self.saved_frame_pointer)
    }

    fn unpack(bits: u32) -> Self {
        Self {
            uses_frame_pointer: bits >> 8 & 1 != 0,
            distance: bits >> 9,
            saved_frame_pointer: bits as u8,
        }
    }

    /// The step out of the frame that is at `instruction`, if it is of a usual kind.
    fn at(instruction: usize) -> Option<Self> {
        // Another library can later be loaded at the same address, so the key also has this one's layout.
        let hash = mix(instruction as u64 ^ mix(modules::layout_at(instruction)?)) | 1 << 63;
        let entry = &STEPS[hash as usize % STEPS.len()];
        let known = entry.load(Relaxed);
        if known >> 32 == hash >> 32 {
            return Some(Self::unpack(known as u32));
        }
        let step = Self::read(instruction)?;
        entry.store(hash >> 32 << 32 | u64::from(step.pack()), Relaxed);
        Some(step)
    }

    /// Reads the step from the module's unwind table.
    #[cold]
    #[inline(never)]
    fn read(instruction: usize) -> Option<Self> {
        struct InlineUnwindStorage;
        impl UnwindContextStorage<usize> for InlineUnwindStorage {
            type Rules = [(Register, RegisterRule<usize>); 12];
            type Stack = [UnwindTableRow<usize, Self>; 3];
        }
        let (table, offset) = table_at(instruction)?;
        let (bases, table) = (
            BaseAddresses::default().set_eh_frame(table.as_ptr() as u64),
            EhFrame::new(table, NativeEndian),
        );
        let entry = table
            .fde_from_offset(&bases, EhFrameOffset(offset), EhFrame::cie_from_offset)
            .ok()?;
        let mut context = UnwindContext::<usize, InlineUnwindStorage>::new_in();
        let row = entry
            .unwind_info_for_address(&table, &bases, &mut context, instruction as u64)
            .ok()?;
        let &CfaRule::RegisterAndOffset {
            register: base @ (X86_64::RSP | X86_64::RBP),
            offset,
        } = row.cfa()
        else {
            return None;
        };
        let words = |bytes: i64| {
            u32::try_from(bytes / WORD as i64)
                .ok()
                .filter(|&words| bytes % WORD as i64 == 0 && (1..=Self::FARTHEST).contains(&words))
        };
        Some(Self {
            uses_frame_pointer: base == X86_64::RBP,
            distance: match row.register(X86_64::RA)? {
                RegisterRule::Offset(-8) if !entry.is_signal_trampoline() => words(offset)?,
                RegisterRule::Undefined => 0,
                _ => return None,
            },
            saved_frame_pointer: match row.register(X86_64::RBP) {
                None | Some(RegisterRule::SameValue) => 0,
                Some(RegisterRule::Offset(offset)) => words(-offset)?.try_into().ok()?,
                _ => return None,
            },
        })
    }
}

/// The part of an unwind table that describes the function at `instruction`, and where that function's
/// own entry begins in it. The part begins with the entry that it shares with other functions.
fn table_at(instruction: usize) -> Option<(&'static [u8], usize)> {
    unsafe extern "C" {
        fn _Unwind_Find_FDE(instruction: usize, bases: *mut [*mut c_void; 3]) -> *const u32;
    }
    // SAFETY: an entry begins with its length, and then the distance back to the shared entry, which is
    // in the same table. The module is on the stack, and so stays loaded while the table is read.
    unsafe {
        let entry = _Unwind_Find_FDE(instruction, &mut [std::ptr::null_mut(); 3]);
        let [length, back] =
            (!entry.is_null()).then(|| entry.cast::<[u32; 2]>().read_unaligned())?;
        let offset = (back as usize)
            .checked_sub(4)
            .filter(|_| length != u32::MAX)?;
        let table = std::slice::from_raw_parts(
            entry.cast::<u8>().sub(offset),
            offset + 4 + length as usize,
        );
        Some((table, offset))
    }
}

/// Does what [`walk_stack`](crate::walk_stack) does, but gives no frame its `function`.
#[inline(never)]
pub(crate) fn walk_stack(visit: &mut dyn FnMut(LiveFrame) -> bool) {
    let (mut address, mut stack, mut frame_pointer): (usize, usize, usize);
    // SAFETY: this only reads registers. The outputs have registers of their own, so none is the frame pointer.
    unsafe {
        std::arch::asm!("lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp", out("rax") address, out("rcx") stack, out("rdx") frame_pointer, options(nomem, nostack));
    }
    while let Some(step) = UnwindStep::at(address - 1) {
        let base = if step.uses_frame_pointer {
            frame_pointer
        } else {
            stack
        };
        let callers_stack = base.wrapping_add(step.distance as usize * WORD);
        if step.distance == 0 {
            address = 0;
        } else if callers_stack > stack {
            // SAFETY: the unwind table says that these words are in the frame, which is live.
            let saved = |words: usize| unsafe { (callers_stack as *const usize).sub(words).read() };
            (address, stack) = (saved(1), callers_stack);
            if step.saved_frame_pointer != 0 {
                frame_pointer = saved(step.saved_frame_pointer.into());
            }
        } else {
            break;
        }
        if !visit(LiveFrame {
            address,
            stack,
            function: 0,
            interrupted: false,
        }) || address == 0
        {
            return;
        }
    }
    // The system's unwinder starts again, and takes over after the last frame that was given.
    let mut has_caught_up = false;
    crate::walk_stack(&mut |frame| {
        if has_caught_up {
            return visit(frame);
        }
        has_caught_up = frame.stack >= stack;
        true
    });
}

#[cfg(test)]
mod tests {
    use std::ffi::{c_int, c_void};

    /// The frames of this function's callers, as each way to walk finds them.
    #[inline(never)]
    fn both_walks() -> [Vec<(usize, usize)>; 2] {
        let here = 0_u8;
        let floor = std::ptr::from_ref(std::hint::black_box(&here)).addr();
        let walks: [crate::stack::Walk; 2] = [crate::walk_stack, super::walk_stack];
        let mut found = [Vec::new(), Vec::new()];
        for (walk, frames) in walks.into_iter().zip(&mut found) {
            walk(&mut |frame| {
                frames.extend((frame.stack > floor).then_some((
                    frame.address,
                    if frame.address == 0 { 0 } else { frame.stack },
                )));
                true
            });
        }
        found
    }

    fn assert_same_walks() {
        // The second time, each step is remembered.
        for _ in 0..2 {
            let [system, quick] = both_walks();
            assert!(
                system.len() > 3 && system.last() == Some(&(0, 0)),
                "{system:x?}"
            );
            assert_eq!(quick, system);
        }
    }

    #[test]
    fn it_finds_the_frames_that_the_systems_unwinder_does() {
        extern "C" fn compare(_: *const c_void, _: *const c_void) -> c_int {
            assert_same_walks();
            0
        }
        extern "C" fn on_signal(_: c_int) {
            assert_same_walks();
        }
        assert_same_walks();
        // SAFETY: the array has two items of one byte, and the handler runs within `raise`, on this thread.
        unsafe {
            libc::qsort([0_u8; 2].as_mut_ptr().cast(), 2, 1, Some(compare));
            // A signal's frame has a rule that only the system's unwinder knows.
            libc::signal(libc::SIGUSR1, on_signal as *const () as usize);
            libc::raise(libc::SIGUSR1);
        }
    }
}
