//! Rust's errors, with their sources.

use std::error::Error;
use std::fmt::Write;
use std::io;

use crate::scan::FailureText;
use crate::{Api, Class, Classification, Code};

/// A chain longer than this is taken to be a loop.
const LONGEST_CHAIN: usize = 256;

/// Classifies an error and its `source()` chain, as [`classify`](crate::classify) does their messages.
///
/// The codes in an [`io::Error`] count, and with the features `ash` and `cudarc` so do those in
/// the errors of these crates. The evidence's line counts the messages from the outermost.
///
/// ```
/// use std::io;
/// use faultsweep_classifier::{Class, classify_error};
///
/// let error = io::Error::new(io::ErrorKind::OutOfMemory, "no room for the weights");
/// assert_eq!(classify_error(&error).class(), Class::OutOfMemory);
/// ```
pub fn classify_error(error: &(dyn Error + 'static)) -> Classification {
    let mut text = FailureText::default();
    for error in std::iter::successors(Some(error), |&error| inner(error)).take(LONGEST_CHAIN) {
        // A `Display` that fails leaves what it wrote, which is all there is to go on.
        let _ = match driver_code(error) {
            // The crates' own `Display` may load the driver, and panic where there is none.
            Some((api, value)) => write!(text, "{}", name(api, value)),
            None => match error.downcast_ref().and_then(io_code) {
                // The bare CR parts the code from the message's tone, on the same line.
                Some(code) => write!(text, "{code}\r{error}"),
                None => write!(text, "{error}"),
            },
        };
        // The words part one error from the next, so that a source's cause beats that of its wrapper.
        text.push(b"\nCaused by:\r");
    }
    text.classify()
}

/// `io::Error::source` skips the error that it wraps.
fn inner<'e>(error: &'e (dyn Error + 'static)) -> Option<&'e (dyn Error + 'static)> {
    match error
        .downcast_ref::<io::Error>()
        .and_then(io::Error::get_ref)
    {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}

fn name(api: Api, value: i64) -> &'static str {
    let code = Code::by_value(api, value).filter(|code| code.class != Class::None);
    code.map_or(Class::Failed.code_name(), |code| code.name)
}

fn io_code(error: &io::Error) -> Option<&'static str> {
    let api = if cfg!(windows) {
        Api::Windows
    } else {
        Api::Errno
    };
    // Unix systems agree only on the low numbers.
    let shared = |&number: &i32| {
        cfg!(any(windows, target_os = "linux", target_os = "android")) || number < 35
    };
    let code = error
        .raw_os_error()
        .filter(shared)
        .and_then(|number| Code::by_value(api, number.into()));
    let class = match error.kind() {
        io::ErrorKind::OutOfMemory => Some(Class::OutOfMemory),
        io::ErrorKind::Unsupported => Some(Class::Unsupported),
        io::ErrorKind::InvalidInput => Some(Class::InvalidArgument),
        _ => None,
    };
    code.map(|code| code.name).or(class.map(Class::code_name))
}

#[cfg_attr(
    not(any(feature = "ash", feature = "cudarc")),
    expect(unused_variables)
)]
fn driver_code(error: &(dyn Error + 'static)) -> Option<(Api, i64)> {
    #[cfg(feature = "ash")]
    if let Some(result) = error.downcast_ref::<ash::vk::Result>() {
        return Some((Api::Vulkan, result.as_raw().into()));
    }
    #[cfg(feature = "cudarc")]
    if let Some(error) = error.downcast_ref::<cudarc::driver::DriverError>() {
        return Some((Api::CudaDriver, error.0 as i64));
    }
    #[cfg(feature = "cudarc")]
    if let Some(error) = error.downcast_ref::<cudarc::runtime::result::RuntimeError>() {
        return Some((Api::CudaRuntime, error.0 as i64));
    }
    None
}

/// Classifies a driver's error as [`classify_error`] does, so never as [`Class::None`].
#[cfg(any(feature = "ash", feature = "cudarc"))]
macro_rules! classify_from {
    ($error:ty) => {
        impl From<$error> for Class {
            fn from(error: $error) -> Self {
                classify_error(&error).class()
            }
        }

        impl From<$error> for crate::Status {
            fn from(error: $error) -> Self {
                classify_error(&error).status()
            }
        }
    };
}

#[cfg(feature = "ash")]
classify_from!(ash::vk::Result);
#[cfg(feature = "cudarc")]
classify_from!(cudarc::driver::DriverError);
#[cfg(feature = "cudarc")]
classify_from!(cudarc::runtime::result::RuntimeError);
