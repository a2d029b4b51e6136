//! Runs the shim's own Python code. Each function here needs the interpreter's lock.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use faultsweep_interpose::loaded;

use crate::interpose::as_function;

/// A `PyObject *`.
pub(super) type Object = *mut c_void;

/// The function of CPython's C API with this name.
///
/// # Safety
///
/// `F` must be its type.
pub(super) unsafe fn api<F: Copy>(name: &CStr) -> F {
    let address = loaded::global(name).or_else(|| loaded::anywhere(name));
    // SAFETY: as the caller promises.
    unsafe { as_function(address.unwrap_or_else(|| panic!("this Python has no {name:?}"))) }
}

/// A reference that we own, or null after an error.
pub(super) struct OwnedObject(pub Object);

impl OwnedObject {
    pub unsafe fn bytes(bytes: &[u8]) -> Self {
        type New = unsafe extern "C" fn(*const u8, usize) -> Object;
        // SAFETY: the length is that of `bytes`, which are copied.
        Self(unsafe { api::<New>(c"PyBytes_FromStringAndSize")(bytes.as_ptr(), bytes.len()) })
    }
}

impl Drop for OwnedObject {
    fn drop(&mut self) {
        // SAFETY: it takes a reference or null, and one was made only under the interpreter's lock.
        unsafe { api::<unsafe extern "C" fn(Object)>(c"Py_DecRef")(self.0) };
    }
}

/// The contents of `object`, if it is a `bytes`. Any pending error is cleared.
pub(super) unsafe fn contents(object: Object) -> Option<Vec<u8>> {
    type Read = unsafe extern "C" fn(Object, *mut *const u8, *mut usize) -> c_int;
    let (mut start, mut length) = (null(), 0);
    // SAFETY: a success gives the object's own memory, which is copied at once.
    unsafe {
        let is_bytes = !object.is_null()
            && api::<Read>(c"PyBytes_AsStringAndSize")(object, &raw mut start, &raw mut length)
                == 0;
        api::<unsafe extern "C" fn()>(c"PyErr_Clear")();
        is_bytes.then(|| std::slice::from_raw_parts(start, length).to_vec())
    }
}

/// A file of Python, which is run at its first use and is in no list of modules.
pub(super) struct Script {
    source: &'static str,
    globals: AtomicPtr<c_void>,
}

impl Script {
    /// `source` must end in a zero byte.
    pub const fn new(source: &'static str) -> Self {
        Self {
            source,
            globals: AtomicPtr::new(null_mut()),
        }
    }

    /// Forgets what it made in an interpreter that has ended.
    pub fn reset(&self) {
        self.globals.store(null_mut(), Relaxed);
    }

    unsafe fn globals(&self) -> Object {
        const FILE_INPUT: c_int = 257;
        type Compile =
            unsafe extern "C" fn(*const u8, *const c_char, c_int, *const c_void, c_int) -> Object;
        type Evaluate = unsafe extern "C" fn(Object, Object, Object) -> Object;
        type SetItem = unsafe extern "C" fn(Object, *const c_char, Object) -> c_int;
        type Get = unsafe extern "C" fn() -> Object;
        // SAFETY: those are the functions' types, the texts are C strings, and no object that is passed is null.
        unsafe {
            if self.globals.load(Relaxed).is_null() {
                let code = OwnedObject(api::<Compile>(c"Py_CompileStringExFlags")(
                    self.source.as_ptr(),
                    c"<faultsweep>".as_ptr(),
                    FILE_INPUT,
                    null(),
                    0,
                ));
                let globals = api::<Get>(c"PyDict_New")();
                if !code.0.is_null() && !globals.is_null() {
                    api::<SetItem>(c"PyDict_SetItemString")(
                        globals,
                        c"__builtins__".as_ptr(),
                        api::<Get>(c"PyEval_GetBuiltins")(),
                    );
                    let result = OwnedObject(api::<Evaluate>(c"PyEval_EvalCode")(
                        code.0, globals, globals,
                    ));
                    self.globals.store(
                        if result.0.is_null() {
                            null_mut()
                        } else {
                            globals
                        },
                        Relaxed,
                    );
                }
            }
        }
        self.globals.load(Relaxed)
    }

    /// Calls its `function` with `argument`, or with none if that is null. Gives the `bytes` that it
    /// returns, or `None` if it returns anything else or raises. No host fault reaches it.
    pub unsafe fn call(&self, function: &CStr, argument: Object) -> Option<Vec<u8>> {
        let _inside = crate::host::HookGuard::enter();
        // SAFETY: the caller's promise is the same.
        unsafe { self.call_as_program(function, argument) }
    }

    /// The same, for a function that runs the program's code. Its host requests count as usual.
    pub unsafe fn call_as_program(&self, function: &CStr, argument: Object) -> Option<Vec<u8>> {
        type GetItem = unsafe extern "C" fn(Object, *const c_char) -> Object;
        type Call = unsafe extern "C" fn(Object, ...) -> Object;
        // SAFETY: those are the functions' types, and a null ends the arguments.
        unsafe {
            let mut result = OwnedObject(null_mut());
            let globals = self.globals();
            if !globals.is_null() {
                let function = api::<GetItem>(c"PyDict_GetItemString")(globals, function.as_ptr());
                result.0 = api::<Call>(c"PyObject_CallFunctionObjArgs")(
                    function,
                    argument,
                    null::<c_void>(),
                );
            }
            contents(result.0)
        }
    }
}
