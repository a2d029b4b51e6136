//! A call on its way to the real function, and the two ways in which one reaches us.

use std::ffi::{CStr, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{LazyLock, OnceLock};

use super::{Handle, Library};
use crate::{as_function, loaded};

/// Stands for every function of ggml that is hooked.
///
/// Each takes at most eight integers or pointers, and returns one or nothing. The calling conventions
/// of x86-64 and AArch64 let a caller pass more than its callee reads. So all eight are passed on,
/// and a fork's extra argument, such as Ollama's batch size, arrives too.
type Function =
    unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize, usize, usize) -> usize;

/// What runs in place of a function. It returns that function's result, if there is one.
pub type Handler = fn(&Intercepted) -> usize;

/// A call that has been caught.
pub struct Intercepted {
    /// The copy of ggml that it is for.
    pub library: &'static Library,
    real: usize,
    arguments: [usize; 8],
}

impl Intercepted {
    /// A call of the function at `real`, if that is not zero, on one handle.
    ///
    /// # Safety
    ///
    /// The function must be one of this library's tables' that takes the handle alone, or with null.
    pub unsafe fn new(library: &'static Library, real: usize, handle: Handle) -> Self {
        let mut arguments = [0; 8];
        arguments[0] = handle as usize;
        Self {
            library,
            real,
            arguments,
        }
    }

    /// Makes the real call. Of a result that is narrower than a pointer, only the low bits count.
    #[inline]
    pub fn forward(&self) -> usize {
        let [a, b, c, d, e, f, g, h] = self.arguments;
        if self.real == 0 {
            return 0;
        }
        // SAFETY: these are the arguments that were meant for this function. See `Function`.
        unsafe { as_function::<Function>(self.real as *mut c_void)(a, b, c, d, e, f, g, h) }
    }

    /// An argument that is a size. Of an `int`, only the low bits count.
    #[inline]
    pub fn size(&self, index: usize) -> usize {
        self.arguments[index]
    }

    /// An argument that is a pointer.
    #[inline]
    pub fn handle(&self, index: usize) -> Handle {
        self.arguments[index] as Handle
    }
}

/// What is known of the real function behind an export.
#[derive(Clone, Copy)]
struct Definition {
    /// `None` if several libraries have one, so that the caller decides.
    sole: Option<(usize, &'static Library)>,
    /// The count of loaded modules at which that held. In the global scope, it always holds.
    loads: Option<u64>,
}

/// A function that we export under the name of another library's.
pub struct Export {
    name: &'static CStr,
    known: AtomicPtr<Definition>,
}

impl Export {
    /// `name` must end in a NUL.
    pub const fn new(name: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else {
            panic!("the name must end in a NUL");
        };
        let known = AtomicPtr::new(std::ptr::null_mut());
        Self { name, known }
    }

    /// The real function's address, and its copy of ggml.
    #[inline(always)]
    pub fn real(&self) -> (usize, &'static Library) {
        // SAFETY: the pointer is null, or came from `Box::leak`.
        let known = unsafe { self.known.load(Acquire).as_ref() };
        let holds = |known: &&Definition| known.loads.is_none_or(|then| then == loaded::loads());
        let known = known
            .filter(holds)
            .copied()
            .unwrap_or_else(|| self.search());
        known.sole.unwrap_or_else(|| self.of_the_caller())
    }

    /// A call of the real function.
    ///
    /// # Safety
    ///
    /// The arguments must be valid for it.
    #[inline(always)]
    pub unsafe fn intercept(&self, arguments: [usize; 8]) -> Intercepted {
        let (real, library) = self.real();
        Intercepted {
            library,
            real,
            arguments,
        }
    }

    #[cold]
    fn search(&self) -> Definition {
        let loads = loaded::loads();
        let next = loaded::next(self.name).inspect(|&next| loaded::pin(next));
        let is_global = next.is_some_and(|next| !loaded::is_ours(next));
        let mut all = next.filter(|_| is_global).map_or_else(
            || Vec::from_iter(loaded::definitions(self.name)),
            |next| vec![next],
        );
        all.dedup();
        // The next function may be another of our libraries', which passes the call on to this one.
        let sole = match all[..] {
            [only] => Some((next.unwrap_or(only).addr(), Library::holding(only))),
            _ => None,
        };
        let loads = Some(loads).filter(|_| !is_global);
        let found = Definition { sole, loads };
        if loaded::may_keep() {
            self.known.store(Box::leak(Box::new(found)), Release);
        }
        found
    }

    #[cold]
    fn of_the_caller(&self) -> (usize, &'static Library) {
        let real = loaded::for_caller(self.name);
        let real = real.unwrap_or_else(|| {
            panic!(
                "the program called {:?}, which faultsweep hooks, but no loaded library defines it",
                self.name
            )
        });
        (real.addr(), Library::holding(real))
    }
}

/// What one of the [`THUNKS`] stands for.
struct Binding {
    real: usize,
    handler: Handler,
    library: &'static Library,
}

const ROW: usize = 16;

static BINDINGS: [OnceLock<Binding>; ROW * ROW] = [const { OnceLock::new() }; _];

/// A table holds a bare address, so each pair of a real function and a handler needs code of its own.
static THUNKS: [[Function; ROW]; ROW] = {
    unsafe extern "C-unwind" fn thunk<const HIGH: usize, const LOW: usize>(
        a: usize,
        b: usize,
        c: usize,
        d: usize,
        e: usize,
        f: usize,
        g: usize,
        h: usize,
    ) -> usize {
        dispatch(HIGH * ROW + LOW, [a, b, c, d, e, f, g, h])
    }
    macro_rules! table {
        ($($high:literal)*) => { [$(table!(@row $high: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)),*] };
        (@row $high:literal: $($low:literal)*) => { [$(thunk::<$high, $low>),*] };
    }
    table!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
};

#[inline(never)]
fn dispatch(index: usize, arguments: [usize; 8]) -> usize {
    let binding = BINDINGS[index]
        .get()
        .expect("only a bound thunk is given out");
    (binding.handler)(&Intercepted {
        library: binding.library,
        real: binding.real,
        arguments,
    })
}

/// Whether `function`, which is in a table, is one that [`bind`] gave.
#[inline]
pub(super) fn is_thunk(function: usize) -> bool {
    // No other code in this library is ever put into a table, so the span is enough.
    static SPAN: LazyLock<(usize, usize)> = LazyLock::new(|| {
        let addresses = THUNKS.as_flattened().iter().map(|&thunk| thunk as usize);
        addresses.fold((usize::MAX, 0), |(low, high), address| {
            (low.min(address), high.max(address))
        })
    });
    (SPAN.0..=SPAN.1).contains(&function)
}

/// The address of a function that has `handler` take the calls of `real`. `None` if none is left.
pub(super) fn bind(real: usize, handler: Handler, library: &'static Library) -> Option<usize> {
    let is_this_hook = |(thunk, binding): (&Function, &OnceLock<Binding>)| {
        *thunk as usize == real
            && binding
                .get()
                .is_some_and(|bound| std::ptr::fn_addr_eq(bound.handler, handler))
    };
    if is_thunk(real)
        && THUNKS
            .as_flattened()
            .iter()
            .zip(&BINDINGS)
            .any(is_this_hook)
    {
        return Some(real);
    }
    // Each new buffer comes here, so the search starts where the function's own address points.
    let start = (real ^ handler as usize) >> 4;
    let mut places = (0..BINDINGS.len()).map(|step| (start + step) % BINDINGS.len());
    let place = places.find(|&place| {
        let bound = BINDINGS[place].get_or_init(|| Binding {
            real,
            handler,
            library,
        });
        bound.real == real
            && std::ptr::fn_addr_eq(bound.handler, handler)
            && std::ptr::eq(bound.library, library)
    })?;
    Some(THUNKS.as_flattened()[place] as usize)
}
