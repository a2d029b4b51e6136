//! Classes and statuses, from a failure's text or code.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use faultsweep_classifier::{Api, Class, classify_bytes, classify_code};

use crate::argument::{c_str, choice, output, utf8};
use crate::error::{Result, attempt, faultsweep_error, guard};
use crate::status::faultsweep_status;

/// The cause of a failure: a `FAULTSWEEP_CLASS_*`. Only `FAULTSWEEP_CLASS_NONE` is 0.
pub type faultsweep_class = i32;

/// No failure.
pub const FAULTSWEEP_CLASS_NONE: faultsweep_class = 0;
/// Device or host memory, or a pool, is exhausted.
pub const FAULTSWEEP_CLASS_OUT_OF_MEMORY: faultsweep_class = 1;
/// A reset, a hang, or an error that kills the context.
pub const FAULTSWEEP_CLASS_DEVICE_LOST: faultsweep_class = 2;
/// No device, driver or library.
pub const FAULTSWEEP_CLASS_UNAVAILABLE: faultsweep_class = 3;
/// An operation, type or architecture that the back end lacks.
pub const FAULTSWEEP_CLASS_UNSUPPORTED: faultsweep_class = 4;
/// A bad value, shape or configuration.
pub const FAULTSWEEP_CLASS_INVALID_ARGUMENT: faultsweep_class = 5;
/// A failure that shows no cause.
pub const FAULTSWEEP_CLASS_FAILED: faultsweep_class = 6;

const CLASSES: &[(faultsweep_class, Class)] = &[
    (FAULTSWEEP_CLASS_NONE, Class::None),
    (FAULTSWEEP_CLASS_OUT_OF_MEMORY, Class::OutOfMemory),
    (FAULTSWEEP_CLASS_DEVICE_LOST, Class::DeviceLost),
    (FAULTSWEEP_CLASS_UNAVAILABLE, Class::Unavailable),
    (FAULTSWEEP_CLASS_UNSUPPORTED, Class::Unsupported),
    (FAULTSWEEP_CLASS_INVALID_ARGUMENT, Class::InvalidArgument),
    (FAULTSWEEP_CLASS_FAILED, Class::Failed),
];

/// Whose numbers a code is in: a `FAULTSWEEP_API_*`.
pub type faultsweep_api = i32;

/// `VkResult`.
pub const FAULTSWEEP_API_VULKAN: faultsweep_api = 1;
/// `enum ggml_status`.
pub const FAULTSWEEP_API_GGML: faultsweep_api = 2;
/// The result of `llama_decode`.
pub const FAULTSWEEP_API_LLAMA_DECODE: faultsweep_api = 3;
/// `cudaError_t`.
pub const FAULTSWEEP_API_CUDA_RUNTIME: faultsweep_api = 4;
/// `CUresult`.
pub const FAULTSWEEP_API_CUDA_DRIVER: faultsweep_api = 5;
/// `cublasStatus_t`.
pub const FAULTSWEEP_API_CUBLAS: faultsweep_api = 6;
/// `cudnnStatus_t`.
pub const FAULTSWEEP_API_CUDNN: faultsweep_api = 7;
/// `hipError_t`.
pub const FAULTSWEEP_API_HIP: faultsweep_api = 8;
/// `hsa_status_t`.
pub const FAULTSWEEP_API_HSA: faultsweep_api = 9;
/// `MTLCommandBufferError`.
pub const FAULTSWEEP_API_METAL: faultsweep_api = 10;
/// `ur_result_t`.
pub const FAULTSWEEP_API_SYCL: faultsweep_api = 11;
/// `ze_result_t`.
pub const FAULTSWEEP_API_LEVEL_ZERO: faultsweep_api = 12;
/// OpenCL's `cl_int` results.
pub const FAULTSWEEP_API_OPENCL: faultsweep_api = 13;
/// An `HRESULT`.
pub const FAULTSWEEP_API_DIRECTX: faultsweep_api = 14;
/// `iree_status_code_t`.
pub const FAULTSWEEP_API_IREE: faultsweep_api = 15;
/// `errno`, with Linux's numbers.
pub const FAULTSWEEP_API_ERRNO: faultsweep_api = 16;
/// A Win32 error or an `NTSTATUS`.
pub const FAULTSWEEP_API_WINDOWS: faultsweep_api = 17;
/// `aclError`, of Huawei's Ascend.
pub const FAULTSWEEP_API_ASCEND: faultsweep_api = 18;
/// The results of Rockchip's RKNN runtime.
pub const FAULTSWEEP_API_RKNN: faultsweep_api = 19;

const APIS: &[(faultsweep_api, Api)] = &[
    (FAULTSWEEP_API_VULKAN, Api::Vulkan),
    (FAULTSWEEP_API_GGML, Api::Ggml),
    (FAULTSWEEP_API_LLAMA_DECODE, Api::LlamaDecode),
    (FAULTSWEEP_API_CUDA_RUNTIME, Api::CudaRuntime),
    (FAULTSWEEP_API_CUDA_DRIVER, Api::CudaDriver),
    (FAULTSWEEP_API_CUBLAS, Api::Cublas),
    (FAULTSWEEP_API_CUDNN, Api::Cudnn),
    (FAULTSWEEP_API_HIP, Api::Hip),
    (FAULTSWEEP_API_HSA, Api::Hsa),
    (FAULTSWEEP_API_METAL, Api::Metal),
    (FAULTSWEEP_API_SYCL, Api::Sycl),
    (FAULTSWEEP_API_LEVEL_ZERO, Api::LevelZero),
    (FAULTSWEEP_API_OPENCL, Api::OpenCl),
    (FAULTSWEEP_API_DIRECTX, Api::DirectX),
    (FAULTSWEEP_API_IREE, Api::Iree),
    (FAULTSWEEP_API_ERRNO, Api::Errno),
    (FAULTSWEEP_API_WINDOWS, Api::Windows),
    (FAULTSWEEP_API_ASCEND, Api::Ascend),
    (FAULTSWEEP_API_RKNN, Api::Rknn),
];

/// The class that a `FAULTSWEEP_CLASS_*` stands for.
pub fn class_from_c(cause: faultsweep_class) -> Result<Class> {
    choice(CLASSES, cause, "FAULTSWEEP_CLASS")
}

pub(crate) fn class_to_c(class: Class) -> faultsweep_class {
    let row = CLASSES.iter().find(|(_, known)| *known == class);
    row.map_or(FAULTSWEEP_CLASS_FAILED, |&(number, _)| number)
}

/// Classifies the text of a known failure, so `*cause` is never `FAULTSWEEP_CLASS_NONE`.
///
/// `lacks_token` may be null. It is set if the text speaks of memory but has no token, code or
/// known message, as a refusal in prose does. Text that is not UTF-8 gives
/// `FAULTSWEEP_ERROR_UTF8`, and is classified all the same.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn faultsweep_classify(
    text: *const c_char,
    cause: Option<&mut MaybeUninit<faultsweep_class>>,
    lacks_token: Option<&mut MaybeUninit<bool>>,
) -> faultsweep_error {
    guard(|| {
        let lacks_token = lacks_token.map(|out| out.write(false));
        let cause = output(cause, "cause", FAULTSWEEP_CLASS_FAILED)?;
        // SAFETY: the crate's contract.
        let text = unsafe { c_str(text, "text") }?;
        let found = classify_bytes(text.to_bytes());
        *cause = class_to_c(found.class());
        if let Some(out) = lacks_token {
            *out = found.hint().is_some();
        }
        utf8(text, "text").map(drop)
    })
}

/// Classifies a code of `api`. Success is `FAULTSWEEP_CLASS_NONE`, and an unknown number is
/// `FAULTSWEEP_CLASS_FAILED`.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_classify_code(
    api: faultsweep_api,
    code: i64,
    cause: Option<&mut MaybeUninit<faultsweep_class>>,
) -> faultsweep_error {
    guard(|| {
        let cause = output(cause, "cause", FAULTSWEEP_CLASS_FAILED)?;
        *cause = class_to_c(classify_code(choice(APIS, api, "FAULTSWEEP_API")?, code));
        Ok(())
    })
}

/// A status has no room for an error code, so a bad argument gives `FAULTSWEEP_STATUS_FAILED`.
fn status_of(class: impl FnOnce() -> Result<Class>) -> faultsweep_status {
    attempt(class).unwrap_or(Class::Failed).status().to_ggml()
}

/// The status of a class. A number that is no class gives `FAULTSWEEP_STATUS_FAILED`.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_class_status(cause: faultsweep_class) -> faultsweep_status {
    status_of(|| class_from_c(cause))
}

/// The status of a known failure's text, in any encoding. It is never
/// `FAULTSWEEP_STATUS_SUCCESS`, even for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn faultsweep_text_status(text: *const c_char) -> faultsweep_status {
    // SAFETY: the crate's contract.
    status_of(|| Ok(classify_bytes(unsafe { c_str(text, "text") }?.to_bytes()).class()))
}

/// The status of a code of `api`. A number that is no API gives `FAULTSWEEP_STATUS_FAILED`.
#[unsafe(no_mangle)]
pub extern "C" fn faultsweep_code_status(api: faultsweep_api, code: i64) -> faultsweep_status {
    status_of(|| Ok(classify_code(choice(APIS, api, "FAULTSWEEP_API")?, code)))
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn every_class_and_api_has_one_number() {
        for class in Class::iter() {
            assert_eq!(class_from_c(class_to_c(class)).ok(), Some(class));
        }
        let apis = (1..).map_while(|number| choice(APIS, number, "").ok());
        assert!(apis.eq(Api::iter()));
    }
}
