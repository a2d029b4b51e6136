//! The pointers that C callers pass, and the macro that exports a table of functions.

use std::ffi::{CStr, c_char};

use crate::errors::{INVALID_VALUE, Result};

/// A handle or an address. The model looks it up, and does not follow it.
pub type Handle = usize;

/// A parameter that is null, or points to room for the answer.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    /// For a call that we make. The result must be used up within the statement that makes it.
    pub fn to(place: &mut T) -> Self {
        Self(place)
    }

    /// Refuses a null pointer, before a call does anything that it would have to undo.
    pub fn required(&self) -> Result {
        if self.0.is_null() {
            Err(INVALID_VALUE)
        } else {
            Ok(())
        }
    }

    pub fn set(&self, value: T) -> Result {
        self.required()?;
        // SAFETY: the caller of the C function gave room for a `T`.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    /// For an answer that the caller may leave out.
    pub fn set_optional(&self, value: T) {
        let _ = self.set(value);
    }

    /// The same parameter, in a call whose other arguments say that it points to a `U`.
    pub fn cast<U>(&self) -> Out<U> {
        Out(self.0.cast())
    }

    /// Element `index`, in a call whose other arguments say that there are that many.
    pub fn at(&self, index: usize) -> Self {
        Self(if self.0.is_null() {
            self.0
        } else {
            self.0.wrapping_add(index)
        })
    }
}

impl<T: Copy> Out<T> {
    /// What a parameter that is also an input points to.
    pub fn get(&self) -> Result<T> {
        In(self.0).get()
    }
}

impl Out<u8> {
    /// Writes as much of `text` as fits in `room` bytes, with the zero that ends it.
    pub fn set_text(&self, text: &str, room: i32) -> Result {
        let room = usize::try_from(room)
            .ok()
            .and_then(|room| room.checked_sub(1));
        let bytes = text.bytes().take(room.ok_or(INVALID_VALUE)?).chain([0]);
        bytes
            .enumerate()
            .try_for_each(|(index, byte)| self.at(index).set(byte))
    }
}

/// A parameter that is null, or points to an input.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub const NULL: Self = Self(std::ptr::null());

    /// For a call that we make. The result must be used up within the statement that makes it.
    pub fn of(value: &T) -> Self {
        Self(value)
    }

    pub fn get(self) -> Result<T> {
        self.at(0)
    }

    /// Element `index`, in a call whose other arguments say that there are that many.
    pub fn at(self, index: usize) -> Result<T> {
        if self.0.is_null() {
            return Err(INVALID_VALUE);
        }
        // SAFETY: the caller of the C function gave that many.
        Ok(unsafe { self.0.add(index).read_unaligned() })
    }
}

/// A parameter that is null, or a C string.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text(*const c_char);

impl Text {
    pub const NULL: Self = Self(std::ptr::null());

    pub fn of(text: &'static CStr) -> Self {
        Self(text.as_ptr())
    }

    pub fn get(&self) -> Result<&CStr> {
        if self.0.is_null() {
            return Err(INVALID_VALUE);
        }
        // SAFETY: the caller of the C function gave a C string, which lasts for the call.
        Ok(unsafe { CStr::from_ptr(self.0) })
    }
}

/// Exports C functions. A row reads `NAME | OTHER_NAME (PARAMETERS) => RESULT;`.
///
/// `RESULT` is a [`Result`], and may use `?`. `$finish` makes the status that the caller gets from it.
/// Parameters at the end that a function does not use may be left out, as the caller cleans them up.
macro_rules! functions {
    ($finish:path; $($($name:ident)|+ ($($parameters:tt)*) => $result:expr;)*) => {
        $($crate::abi::functions!(@row $finish; $($name)+; ($($parameters)*); $result);)*
    };
    (@row $finish:path; $($name:ident)+; $parameters:tt; $result:expr) => {
        $(
            #[unsafe(no_mangle)]
            pub extern "C" fn $name $parameters -> i32 {
                #[allow(unused_mut, reason = "only some rows change what they capture")]
                let mut body = || -> $crate::errors::Result { $result };
                $finish(std::hint::black_box(body()))
            }
        )+
    };
}

pub(crate) use functions;
