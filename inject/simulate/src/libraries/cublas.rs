//! cuBLAS and cuBLASLt.

use std::ffi::CStr;

use super::Objects;
use crate::abi::{Handle, Out, Text, functions};
use crate::errors::{self, Code, OUT_OF_MEMORY, Result, status};
use crate::notes;
use crate::runtime::{allocate, giving_back, hooked, launch_nothing, on_device};

const NOT_INITIALIZED: Code = 1;
const ALLOC_FAILED: Code = 3;
const INVALID_VALUE: Code = 7;
const EXECUTION_FAILED: Code = 13;
const NOT_SUPPORTED: Code = 15;

const VERSION: usize = 13_04_00;
/// A handle has a workspace on the device, for a program that gives it none.
const WORKSPACE_BYTES: usize = 4 << 20;

#[derive(Default)]
struct Library {
    workspace: usize,
    stream: Handle,
    math_mode: i32,
    pointer_mode: i32,
}

static HANDLES: Objects<Library> = Objects::new(NOT_INITIALIZED);
/// Those of cuBLASLt. What they describe is never computed, so it is not kept.
static DESCRIPTORS: Objects<()> = Objects::new(INVALID_VALUE);

fn create(out: &Out<Handle>) -> Result {
    out.required().or(Err(INVALID_VALUE))?;
    on_device(|| Ok(())).or(Err(NOT_INITIALIZED))?;
    let mut workspace = 0;
    allocate(Out::to(&mut workspace), WORKSPACE_BYTES).map_err(|code| {
        if code == OUT_OF_MEMORY {
            ALLOC_FAILED
        } else {
            NOT_INITIALIZED
        }
    })?;
    HANDLES.create(
        out,
        Library {
            workspace,
            ..Library::default()
        },
    )
}

fn compute(stream: Handle) -> Result {
    launch_nothing(stream).or(Err(EXECUTION_FAILED))
}

fn answer<T>(out: &Out<T>, value: T) -> Result {
    out.set(value).or(Err(INVALID_VALUE))
}

/// A status's name and its message.
fn describe(status: i32) -> [&'static CStr; 2] {
    match status {
        0 => [c"CUBLAS_STATUS_SUCCESS", c"success"],
        NOT_INITIALIZED => [
            c"CUBLAS_STATUS_NOT_INITIALIZED",
            c"the library was not initialized",
        ],
        ALLOC_FAILED => [
            c"CUBLAS_STATUS_ALLOC_FAILED",
            c"the resource allocation failed",
        ],
        INVALID_VALUE => [
            c"CUBLAS_STATUS_INVALID_VALUE",
            c"an unsupported value or parameter was passed to the function",
        ],
        EXECUTION_FAILED => [
            c"CUBLAS_STATUS_EXECUTION_FAILED",
            c"the function failed to launch on the GPU",
        ],
        NOT_SUPPORTED => [
            c"CUBLAS_STATUS_NOT_SUPPORTED",
            c"the requested functionality is not supported",
        ],
        _ => [c"<unknown>"; 2],
    }
}

functions! { status;
    cublasCreate_v2(out: Out<Handle>) => create(&out);
    cublasDestroy_v2(handle: Handle) => {
        let workspace = HANDLES.destroy(handle)?.workspace;
        let _: errors::Result = giving_back(|| hooked!(memory::cuMemFree_v2(workspace)));
        Ok(())
    };
    cublasGetVersion_v2(_handle: Handle, out: Out<i32>) => answer(&out, VERSION as i32);
    cublasSetStream_v2(handle: Handle, stream: Handle) => HANDLES.with(handle, |own| own.stream = stream);
    cublasGetStream_v2(handle: Handle, out: Out<Handle>) => answer(&out, HANDLES.with(handle, |own| own.stream)?);
    cublasSetMathMode(handle: Handle, mode: i32) => HANDLES.with(handle, |own| own.math_mode = mode);
    cublasGetMathMode(handle: Handle, out: Out<i32>) => answer(&out, HANDLES.with(handle, |own| own.math_mode)?);
    cublasSetPointerMode_v2(handle: Handle, mode: i32) => HANDLES.with(handle, |own| own.pointer_mode = mode);
    cublasGetPointerMode_v2(handle: Handle, out: Out<i32>) => answer(&out, HANDLES.with(handle, |own| own.pointer_mode)?);
    // These tune how the work is done.
    cublasSetWorkspace_v2 | cublasSetSmCountTarget | cublasSetAtomicsMode(handle: Handle) => HANDLES.with(handle, |_| ());

    cublasSgemm_v2 | cublasDgemm_v2 | cublasCgemm_v2 | cublasZgemm_v2 | cublasHgemm | cublasSgemmEx | cublasGemmEx
    | cublasSgemmBatched | cublasDgemmBatched | cublasCgemmBatched | cublasZgemmBatched | cublasHgemmBatched | cublasGemmBatchedEx
    | cublasSgemmStridedBatched | cublasDgemmStridedBatched | cublasCgemmStridedBatched | cublasZgemmStridedBatched
    | cublasHgemmStridedBatched | cublasGemmStridedBatchedEx
    | cublasSgemv_v2 | cublasDgemv_v2 | cublasCgemv_v2 | cublasZgemv_v2
    | cublasStrsm_v2 | cublasDtrsm_v2 | cublasCtrsm_v2 | cublasZtrsm_v2
    | cublasStrsmBatched | cublasDtrsmBatched | cublasCtrsmBatched | cublasZtrsmBatched
    | cublasSdot_v2 | cublasDdot_v2 | cublasCdotc_v2 | cublasCdotu_v2 | cublasZdotc_v2 | cublasZdotu_v2 | cublasDotEx
    | cublasSaxpy_v2 | cublasDaxpy_v2 | cublasSscal_v2 | cublasDscal_v2 | cublasSgeam | cublasDgeam
    (handle: Handle) => compute(HANDLES.with(handle, |own| own.stream)?);

    cublasLtCreate | cublasLtMatmulDescCreate | cublasLtMatmulPreferenceCreate | cublasLtMatrixLayoutCreate(out: Out<Handle>) => DESCRIPTORS.create(&out, ());
    cublasLtDestroy | cublasLtMatmulDescDestroy | cublasLtMatmulPreferenceDestroy | cublasLtMatrixLayoutDestroy(descriptor: Handle) => DESCRIPTORS.destroy(descriptor);
    cublasLtMatmulDescSetAttribute | cublasLtMatmulPreferenceSetAttribute | cublasLtMatrixLayoutSetAttribute(descriptor: Handle) => DESCRIPTORS.with(descriptor, |()| ());
    // There is one algorithm, which needs no workspace.
    cublasLtMatmulAlgoGetHeuristic(_handle: Handle, _operation: Handle, _a: Handle, _b: Handle, _c: Handle, _d: Handle, _preference: Handle, room: i32, results: Out<[u64; 12]>, count: Out<i32>) =>
        if room > 0 { answer(&results, [0; 12]).and(answer(&count, 1)) } else { Err(INVALID_VALUE) };
    cublasLtMatmul(
        _handle: Handle, _operation: Handle, _alpha: Handle, _a: Handle, _a_layout: Handle, _b: Handle, _b_layout: Handle, _beta: Handle,
        _c: Handle, _c_layout: Handle, _d: Handle, _d_layout: Handle, _algorithm: Handle, _workspace: Handle, _bytes: usize, stream: Handle
    ) => compute(stream);
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtGetVersion() -> usize {
    VERSION
}

#[unsafe(no_mangle)]
extern "C" fn cublasGetStatusName(status: i32) -> Text {
    Text::of(describe(status)[0])
}

#[unsafe(no_mangle)]
extern "C" fn cublasGetStatusString(status: i32) -> Text {
    Text::of(describe(status)[1])
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtGetStatusName(status: i32) -> Text {
    cublasGetStatusName(status)
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtGetStatusString(status: i32) -> Text {
    cublasGetStatusString(status)
}

#[unsafe(no_mangle)]
extern "C" fn simulate_unsupported_cublas(function: Text) -> i32 {
    notes::unsupported_export(function);
    NOT_SUPPORTED
}
