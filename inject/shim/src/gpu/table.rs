//! Makes typed hooks from a driver's table.

/// Makes a driver's [`Trampoline`](crate::interpose::Trampoline)s, and exports a hook under each name.
///
/// A row reads `KIND NAME SINCE [EXPORT...] (PARAMETERS) => METHOD(ARGUMENTS);`. The method is one
/// of [`Gpu`](super::Gpu)'s. It takes the real call last, and first what the kind says:
///
/// - `site`: the function's row in the catalogue;
/// - `copy`: that row, and the one for its calls that copy to the host;
/// - `follow`: nothing, as no rule can name the function;
/// - `manage`: the [`Library`](super::Library) of the real function, which no rule can name either.
///
/// `API` and `DRIVER` must be in scope. Each row's parameters must be those of the real function.
macro_rules! trampolines {
    ($($kind:ident $name:ident $since:literal [$($export:ident)+] $parameters:tt
        => $method:ident $arguments:tt;)*) => {
        &[$({
            static REALS: [std::sync::atomic::AtomicPtr<std::ffi::c_void>; $crate::interpose::SLOTS] =
                [const { std::sync::atomic::AtomicPtr::new(std::ptr::null_mut()) }; _];
            trampolines!(@hook $kind $name $parameters $method $arguments);
            $(trampolines!(@export $kind $export $parameters);)+
            $crate::interpose::Trampoline {
                name: stringify!($name),
                since: $since,
                exports: &[$(stringify!($export)),+],
                reals: &REALS,
                hooks: [
                    slot::<0> as _, slot::<1> as _, slot::<2> as _,
                    slot::<3> as _, slot::<4> as _, slot::<5> as _,
                ],
                report_problem: $crate::gpu::report_problem,
            }
        }),*]
    };

    (@hook $kind:ident $name:ident ($($parameter:ident: $type:ty),*) $method:ident ($($argument:expr),*)) => {
        type Function = unsafe extern "C-unwind" fn($($type),*) -> $crate::gpu::Status;

        #[inline(never)]
        #[allow(clippy::too_many_arguments, reason = "the signature is the driver's")]
        unsafe fn hook($($parameter: $type,)* real: Function) -> $crate::gpu::Status {
            // SAFETY: the arguments are the caller's, so they are what the real function needs.
            unsafe {
                let _library = $crate::gpu::Library(real as *const std::ffi::c_void);
                let real = || real($($parameter),*);
                let Some(gpu) = DRIVER.enter() else {
                    return real();
                };
                let status = trampolines!(@call $kind $name _library gpu.$method($($argument,)* real));
                gpu.leave(status)
            }
        }

        unsafe extern "C-unwind" fn slot<const SLOT: usize>($($parameter: $type),*) -> $crate::gpu::Status {
            let real = REALS[SLOT].load(std::sync::atomic::Ordering::Acquire);
            // SAFETY: a slot's hook is handed out only once the slot holds a function of this type.
            unsafe { hook($($parameter,)* $crate::interpose::as_function(real)) }
        }
    };

    (@export $kind:ident $export:ident ($($parameter:ident: $type:ty),*)) => {
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $export($($parameter: $type),*) -> $crate::gpu::Status {
            static REAL: $crate::interpose::DriverFunction<Function> = $crate::interpose::DriverFunction::new(
                match std::ffi::CStr::from_bytes_with_nul(concat!(stringify!($export), "\0").as_bytes()) {
                    Ok(name) => name,
                    Err(_) => unreachable!(),
                },
            );
            match trampolines!(@find $kind REAL) {
                // SAFETY: the arguments are the caller's.
                Some(real) => unsafe { hook($($parameter,)* real) },
                // A weak reference binds to this export even where there is no driver.
                None => $crate::gpu::NO_DEVICE,
            }
        }
    };

    (@call site $name:ident $library:ident $gpu:ident.$method:ident($($rest:tt)*)) => {
        $gpu.$method(trampolines!(@row stringify!($name)), $($rest)*)
    };
    (@call copy $name:ident $library:ident $gpu:ident.$method:ident($($rest:tt)*)) => {
        $gpu.$method(
            [trampolines!(@row stringify!($name)), trampolines!(@row concat!(stringify!($name), ":DtoH"))],
            $($rest)*
        )
    };
    (@call follow $name:ident $library:ident $gpu:ident.$method:ident($($rest:tt)*)) => {
        $gpu.$method($($rest)*)
    };
    (@call manage $name:ident $library:ident $gpu:ident.$method:ident($($rest:tt)*)) => {
        $gpu.$method($library, $($rest)*)
    };
    (@find manage $real:ident) => {
        $real.for_caller()
    };
    (@find $kind:ident $real:ident) => {
        $real.get()
    };
    (@row $name:expr) => {
        const { faultsweep_inject::FunctionId::of(API, $name) }
    };
}

pub(crate) use trampolines;

/// Tells the runner of a problem with the hooks.
pub(crate) fn report_problem(problem: &str) {
    crate::run::state().inspect(|state| state.note_problem(problem));
}
