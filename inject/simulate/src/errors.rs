//! Error codes, with the names and messages that programs print and match.

use std::ffi::CStr;

/// A status other than success. The driver and the runtime agree on the numbers.
pub type Code = i32;
pub type Result<T = ()> = std::result::Result<T, Code>;

/// The status that a C caller gets.
pub fn status(result: Result) -> i32 {
    result.err().unwrap_or(0)
}

/// The result that a C function's status stands for.
pub fn check(status: i32) -> Result {
    if status == 0 { Ok(()) } else { Err(status) }
}

pub const INVALID_VALUE: Code = 1;
pub const OUT_OF_MEMORY: Code = 2;
pub const NOT_INITIALIZED: Code = 3;
pub const INVALID_CONFIGURATION: Code = 9;
pub const INVALID_SYMBOL: Code = 13;
pub const INVALID_DIRECTION: Code = 21;
pub const MISSING_CONFIGURATION: Code = 52;
pub const INVALID_FUNCTION: Code = 98;
pub const NO_DEVICE: Code = 100;
pub const INVALID_DEVICE: Code = 101;
pub const INVALID_CONTEXT: Code = 201;
pub const INVALID_HANDLE: Code = 400;
pub const ILLEGAL_STATE: Code = 401;
pub const NOT_FOUND: Code = 500;
pub const NOT_READY: Code = 600;
pub const ILLEGAL_ADDRESS: Code = 700;
pub const ALREADY_REGISTERED: Code = 712;
pub const NOT_REGISTERED: Code = 713;
pub const NOT_SUPPORTED: Code = 801;
pub const CAPTURE_UNSUPPORTED: Code = 900;
pub const CAPTURE_INVALIDATED: Code = 901;

/// Whether `code` is a kernel's fault, which stays until the process ends.
pub fn is_sticky(code: Code) -> bool {
    matches!(code, 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911)
}

/// How one code is described.
pub struct Description {
    /// `None` for a code that only the runtime has.
    pub driver_name: Option<&'static CStr>,
    pub runtime_name: &'static CStr,
    pub message: &'static CStr,
}

pub fn describe(code: Code) -> Option<Description> {
    let &(_, driver_name, runtime_name, message) = CODES.iter().find(|row| row.0 == code)?;
    Some(Description {
        driver_name: Some(driver_name).filter(|name| !name.is_empty()),
        runtime_name,
        message,
    })
}

/// The codes that the stand-in returns, and those that can be injected. A test holds the texts to
/// NVIDIA's runtime.
#[rustfmt::skip]
const CODES: &[(Code, &CStr, &CStr, &CStr)] = &[
    (0, c"CUDA_SUCCESS", c"cudaSuccess", c"no error"),
    (1, c"CUDA_ERROR_INVALID_VALUE", c"cudaErrorInvalidValue", c"invalid argument"),
    (2, c"CUDA_ERROR_OUT_OF_MEMORY", c"cudaErrorMemoryAllocation", c"out of memory"),
    (3, c"CUDA_ERROR_NOT_INITIALIZED", c"cudaErrorInitializationError", c"initialization error"),
    (9, c"", c"cudaErrorInvalidConfiguration", c"invalid configuration argument"),
    (13, c"", c"cudaErrorInvalidSymbol", c"invalid device symbol"),
    (21, c"", c"cudaErrorInvalidMemcpyDirection", c"invalid copy direction for memcpy"),
    (34, c"CUDA_ERROR_STUB_LIBRARY", c"cudaErrorStubLibrary", c"CUDA driver is a stub library"),
    (46, c"CUDA_ERROR_DEVICE_UNAVAILABLE", c"cudaErrorDevicesUnavailable", c"CUDA-capable device(s) is/are busy or unavailable"),
    (52, c"", c"cudaErrorMissingConfiguration", c"__global__ function call is not configured"),
    (98, c"", c"cudaErrorInvalidDeviceFunction", c"invalid device function"),
    (100, c"CUDA_ERROR_NO_DEVICE", c"cudaErrorNoDevice", c"no CUDA-capable device is detected"),
    (101, c"CUDA_ERROR_INVALID_DEVICE", c"cudaErrorInvalidDevice", c"invalid device ordinal"),
    (201, c"CUDA_ERROR_INVALID_CONTEXT", c"cudaErrorDeviceUninitialized", c"invalid device context"),
    (209, c"CUDA_ERROR_NO_BINARY_FOR_GPU", c"cudaErrorNoKernelImageForDevice", c"no kernel image is available for execution on the device"),
    (218, c"CUDA_ERROR_INVALID_PTX", c"cudaErrorInvalidPtx", c"a PTX JIT compilation failed"),
    (222, c"CUDA_ERROR_UNSUPPORTED_PTX_VERSION", c"cudaErrorUnsupportedPtxVersion", c"the provided PTX was compiled with an unsupported toolchain."),
    (226, c"CUDA_ERROR_CONTAINED", c"cudaErrorContained", c"Invalid access of peer GPU memory over nvlink or a hardware error"),
    (400, c"CUDA_ERROR_INVALID_HANDLE", c"cudaErrorInvalidResourceHandle", c"invalid resource handle"),
    (401, c"CUDA_ERROR_ILLEGAL_STATE", c"cudaErrorIllegalState", c"the operation cannot be performed in the present state"),
    (500, c"CUDA_ERROR_NOT_FOUND", c"cudaErrorSymbolNotFound", c"named symbol not found"),
    (600, c"CUDA_ERROR_NOT_READY", c"cudaErrorNotReady", c"device not ready"),
    (700, c"CUDA_ERROR_ILLEGAL_ADDRESS", c"cudaErrorIllegalAddress", c"an illegal memory access was encountered"),
    (701, c"CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", c"cudaErrorLaunchOutOfResources", c"too many resources requested for launch"),
    (702, c"CUDA_ERROR_LAUNCH_TIMEOUT", c"cudaErrorLaunchTimeout", c"the launch timed out and was terminated"),
    (710, c"CUDA_ERROR_ASSERT", c"cudaErrorAssert", c"device-side assert triggered"),
    (712, c"CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", c"cudaErrorHostMemoryAlreadyRegistered", c"part or all of the requested memory range is already mapped"),
    (713, c"CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", c"cudaErrorHostMemoryNotRegistered", c"pointer does not correspond to a registered memory region"),
    (714, c"CUDA_ERROR_HARDWARE_STACK_ERROR", c"cudaErrorHardwareStackError", c"hardware stack error"),
    (715, c"CUDA_ERROR_ILLEGAL_INSTRUCTION", c"cudaErrorIllegalInstruction", c"an illegal instruction was encountered"),
    (716, c"CUDA_ERROR_MISALIGNED_ADDRESS", c"cudaErrorMisalignedAddress", c"misaligned address"),
    (717, c"CUDA_ERROR_INVALID_ADDRESS_SPACE", c"cudaErrorInvalidAddressSpace", c"operation not supported on global/shared address space"),
    (718, c"CUDA_ERROR_INVALID_PC", c"cudaErrorInvalidPc", c"invalid program counter"),
    (719, c"CUDA_ERROR_LAUNCH_FAILED", c"cudaErrorLaunchFailure", c"unspecified launch failure"),
    (721, c"CUDA_ERROR_TENSOR_MEMORY_LEAK", c"cudaErrorTensorMemoryLeak", c"tensor memory not completely freed"),
    (801, c"CUDA_ERROR_NOT_SUPPORTED", c"cudaErrorNotSupported", c"operation not supported"),
    (802, c"CUDA_ERROR_SYSTEM_NOT_READY", c"cudaErrorSystemNotReady", c"system not yet initialized"),
    (803, c"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", c"cudaErrorSystemDriverMismatch", c"system has unsupported display driver / cuda driver combination"),
    (804, c"CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE", c"cudaErrorCompatNotSupportedOnDevice", c"forward compatibility was attempted on non supported HW"),
    (810, c"CUDA_ERROR_MPS_CLIENT_TERMINATED", c"cudaErrorMpsClientTerminated", c"the MPS client has been terminated by the server"),
    (900, c"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", c"cudaErrorStreamCaptureUnsupported", c"operation not permitted when stream is capturing"),
    (901, c"CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", c"cudaErrorStreamCaptureInvalidated", c"operation failed due to a previous error during capture"),
    (911, c"CUDA_ERROR_EXTERNAL_DEVICE", c"cudaErrorExternalDevice", c"an async error has occured in external entity outside of CUDA"),
    (912, c"CUDA_ERROR_INVALID_CLUSTER_SIZE", c"cudaErrorInvalidClusterSize", c"a kernel launch error has occurred due to cluster misconfiguration"),
    (999, c"CUDA_ERROR_UNKNOWN", c"cudaErrorUnknown", c"unknown error"),
];
