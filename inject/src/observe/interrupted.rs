//! Takes the stack of the code that a fatal signal has interrupted.

use libc::{siginfo_t, ucontext_t};

use crate::Module;
use crate::state::StackRecord;

/// Records that stack. Code in no module cannot be unwound, so there it starts from the caller: after a
/// call through a bad pointer, and in generated code if the signal `is_fatal`. The caller of generated
/// code has to be guessed, which is too risky for a program that may go on.
///
/// # Safety
///
/// `info` and `context` must be null, or what the kernel gave the handler.
pub(super) unsafe fn capture(
    record: StackRecord,
    info: *mut siginfo_t,
    context: *mut ucontext_t,
    is_fatal: bool,
) {
    // SAFETY: as the caller promises. The registers are put back before the program sees them.
    unsafe {
        let (Some(info), false) = (
            info.as_ref().filter(|info| info.si_code > 0),
            context.is_null(),
        ) else {
            return record.capture(true);
        };
        let registers = &raw mut (*context).uc_mcontext;
        #[cfg(target_arch = "x86_64")]
        let (counter, stack) = (
            (&raw mut (*registers).gregs[libc::REG_RIP as usize]).cast::<usize>(),
            (&raw mut (*registers).gregs[libc::REG_RSP as usize]).cast::<usize>(),
        );
        #[cfg(target_arch = "aarch64")]
        let (counter, stack) = (
            (&raw mut (*registers).pc).cast::<usize>(),
            (&raw mut (*registers).sp).cast::<usize>(),
        );
        let saved = (counter.read(), stack.read());
        let is_bad_call = info.si_signo == libc::SIGSEGV && saved.0 == info.si_addr().addr();
        if is_bad_call || (is_fatal && Module::at(saved.0).is_none()) {
            #[cfg(target_arch = "x86_64")]
            let caller = caller_on_stack(saved.1 as *const usize, is_bad_call);
            #[cfg(target_arch = "aarch64")]
            let caller = Some(((*registers).regs[30] as usize, saved.1));
            if let Some((return_address, callers_stack)) = caller {
                counter.write_volatile(return_address.wrapping_sub(1));
                stack.write_volatile(callers_stack);
            }
        }
        record.capture(true);
        counter.write_volatile(saved.0);
        stack.write_volatile(saved.1);
    }
}

/// The return address nearest to `top` that follows a call through a pointer, and the stack above it.
/// If a call `has_just_been_made`, that is the word at the top.
///
/// # Safety
///
/// The word at `top` must be readable. Unless a call has just been made, the process must be about to
/// die, since the search can run off the stack.
#[cfg(target_arch = "x86_64")]
unsafe fn caller_on_stack(top: *const usize, has_just_been_made: bool) -> Option<(usize, usize)> {
    const SEARCHED_WORDS: usize = 256;
    const LONGEST_CALL: usize = 7;
    let follows_call = |address: usize| {
        // The instruction is 0xFF, and then a byte whose middle field is 2.
        let is_call = |length: usize| {
            // SAFETY: both ends of these bytes are in a module's code.
            let [opcode, form] = unsafe { ((address - length) as *const [u8; 2]).read() };
            opcode == 0xFF && form >> 3 & 7 == 2
        };
        [address.wrapping_sub(LONGEST_CALL), address]
            .into_iter()
            .all(crate::modules::is_code)
            && [2, 3, 4, 6, LONGEST_CALL].into_iter().any(is_call)
    };
    // SAFETY: as the caller promises.
    let mut words =
        (0..SEARCHED_WORDS).map(|at| unsafe { (top.add(at).read(), top.add(at + 1).addr()) });
    words.find(|&(address, _)| has_just_been_made || follows_call(address))
}
