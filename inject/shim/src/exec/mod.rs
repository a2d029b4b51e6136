//! Follows a program into those that it starts, even if it clears their environment.

mod environment;

use std::ffi::{CStr, c_char, c_int, c_void};

use environment::{Strings, with_hooks};
use libc::pid_t;

use crate::interpose::NextFunction;
use crate::run::state;

type Exec = unsafe extern "C" fn(*const c_char, Strings, Strings) -> c_int;
type Spawn = unsafe extern "C" fn(
    *mut pid_t,
    *const c_char,
    *const c_void,
    *const c_void,
    Strings,
    Strings,
) -> c_int;

static EXECVE: NextFunction<Exec> = NextFunction::new(c"execve");
static EXECVPE: NextFunction<Exec> = NextFunction::new(c"execvpe");
static FEXECVE: NextFunction<unsafe extern "C" fn(c_int, Strings, Strings) -> c_int> =
    NextFunction::new(c"fexecve");
static SPAWN: NextFunction<Spawn> = NextFunction::new(c"posix_spawn");
static SPAWNP: NextFunction<Spawn> = NextFunction::new(c"posix_spawnp");
static SYSTEM: NextFunction<unsafe extern "C-unwind" fn(*const c_char) -> c_int> =
    NextFunction::new(c"system");
static POPEN: NextFunction<
    unsafe extern "C-unwind" fn(*const c_char, *const c_char) -> *mut c_void,
> = NextFunction::new(c"popen");

unsafe extern "C" {
    static mut environ: Strings;
}

/// Does now what would not be safe between `vfork` and `exec`.
pub(crate) fn start() {
    let _ = (EXECVE.get(), EXECVPE.get(), FEXECVE.get());
    environment::start();
}

/// Runs `real`, which replaces this process with `program` and returns only if it cannot.
unsafe fn replace_process(
    program: *const c_char,
    variables: Strings,
    real: impl FnOnce(Strings) -> c_int,
) -> c_int {
    let state = state().filter(|_| !program.is_null());
    // SAFETY: the caller of `exec` gives a C string and an environment.
    unsafe {
        state.inspect(|state| state.note_exec(Some(CStr::from_ptr(program).to_bytes())));
        let result = with_hooks(variables, real);
        state.inspect(|state| state.note_exec(None));
        result
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execve(path: *const c_char, arguments: Strings, variables: Strings) -> c_int {
    // SAFETY: the arguments are the caller's.
    unsafe {
        replace_process(path, variables, |variables| {
            EXECVE.get()(path, arguments, variables)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvpe(file: *const c_char, arguments: Strings, variables: Strings) -> c_int {
    // SAFETY: the arguments are the caller's.
    unsafe {
        replace_process(file, variables, |variables| {
            EXECVPE.get()(file, arguments, variables)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fexecve(descriptor: c_int, arguments: Strings, variables: Strings) -> c_int {
    // SAFETY: the arguments are the caller's, and the first of `arguments` is a C string or null.
    unsafe {
        let program = arguments.as_ref().map_or(std::ptr::null(), |first| *first);
        replace_process(program, variables, |variables| {
            FEXECVE.get()(descriptor, arguments, variables)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execv(path: *const c_char, arguments: Strings) -> c_int {
    // SAFETY: this is how POSIX defines it.
    unsafe { execve(path, arguments, environ) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvp(file: *const c_char, arguments: Strings) -> c_int {
    // SAFETY: this is how POSIX defines it.
    unsafe { execvpe(file, arguments, environ) }
}

/// `execle`, whose environment follows the null that ends its arguments.
unsafe extern "C" fn exec_with_trailing_environment(
    path: *const c_char,
    arguments: Strings,
) -> c_int {
    // SAFETY: the caller of `execle` gives that null, and an environment after it.
    unsafe {
        let count = environment::each(arguments).count();
        execve(path, arguments, *arguments.add(count + 1).cast())
    }
}

/// Defines a variadic `exec`. It puts the arguments that came in registers below those that came on
/// the stack, so that all form one array, and calls `$with_array`.
macro_rules! variadic_exec {
    ($name:ident, $with_array:ident) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!(
                "pop r11", "push r9", "push r8", "push rcx", "push rdx", "push rsi", "mov rsi, rsp", "push r11",
                "call {}", "pop r11", "add rsp, 40", "push r11", "ret",
                sym $with_array,
            );
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!(
                "stp x6, x7, [sp, #-16]!", "stp x4, x5, [sp, #-16]!", "stp x2, x3, [sp, #-16]!",
                "stp x30, x1, [sp, #-16]!", "add x1, sp, #8",
                "bl {}", "ldr x30, [sp]", "add sp, sp, #64", "ret",
                sym $with_array,
            );
        }
    };
}

variadic_exec!(execl, execv);
variadic_exec!(execlp, execvp);
variadic_exec!(execle, exec_with_trailing_environment);

macro_rules! spawn {
    ($name:ident, $real:ident) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            out: *mut pid_t,
            program: *const c_char,
            actions: *const c_void,
            attributes: *const c_void,
            arguments: Strings,
            variables: Strings,
        ) -> c_int {
            let mut own = 0;
            let pid = if out.is_null() { &raw mut own } else { out };
            // SAFETY: the arguments are the caller's, and a success has written to `pid`.
            unsafe {
                let error = with_hooks(variables, |variables| {
                    $real.get()(pid, program, actions, attributes, arguments, variables)
                });
                if let Some(state) = state().filter(|_| error == 0) {
                    state.note_spawn(*pid as u32, CStr::from_ptr(program).to_bytes());
                }
                error
            }
        }
    };
}

spawn!(posix_spawn, SPAWN);
spawn!(posix_spawnp, SPAWNP);

/// Runs `real`, which starts a shell in this process's own environment.
unsafe fn with_own_environment_hooked<T>(real: impl FnOnce() -> T) -> T {
    // SAFETY: `environ` is changed only in a program that has taken our variables out of it, and is
    // put back before its replacement is freed.
    unsafe {
        let own = environ;
        with_hooks(own, |variables| {
            if variables == own {
                return real();
            }
            environ = variables;
            let result = real();
            environ = own;
            result
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn system(command: *const c_char) -> c_int {
    // SAFETY: the argument is the caller's.
    unsafe { with_own_environment_hooked(|| SYSTEM.get()(command)) }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn popen(command: *const c_char, mode: *const c_char) -> *mut c_void {
    // SAFETY: the arguments are the caller's.
    unsafe { with_own_environment_hooked(|| POPEN.get()(command, mode)) }
}
