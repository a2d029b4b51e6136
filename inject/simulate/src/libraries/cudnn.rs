//! cuDNN 9. Every operation has one engine, which needs no workspace.

use super::Objects;
use crate::abi::{Handle, Out, Text, functions};
use crate::device::DRIVER_VERSION;
use crate::errors::{Code, Result, status};
use crate::notes;
use crate::runtime::{launch_nothing, on_device};

const NOT_INITIALIZED: Code = 1001;
const BAD_PARAMETER: Code = 2000;
const NOT_SUPPORTED: Code = 3000;
const EXECUTION_FAILED: Code = 5000;

/// Major, minor and patch. A framework refuses a release older than it was built with, so the
/// minor number is as high as the encoding allows.
const VERSION: [i32; 3] = [9, 99, 0];

/// Each has its stream.
static HANDLES: Objects<Handle> = Objects::new(BAD_PARAMETER);
/// What they describe is never computed, so it is not kept.
static DESCRIPTORS: Objects<()> = Objects::new(BAD_PARAMETER);

fn answer<T>(out: &Out<T>, value: T) -> Result {
    out.set(value).or(Err(BAD_PARAMETER))
}

/// Answers what a framework asks as it picks an engine.
fn backend_attribute(attribute: i32, room: i64, count: &Out<i64>, values: &Out<i64>) -> Result {
    let (elements, number) = match attribute {
        // The heuristics' results, a configuration's engine, and a plan's configuration. The caller
        // has made the descriptors that they are written to.
        202 | 300 | 401 => (1, None),
        // Workspace and shared memory, and the engine's index.
        303 | 402 | 1301 => (1, Some(0)),
        // The number of engines.
        802 => (1, Some(1)),
        // Knobs, and notes on an engine's numerics and behaviour.
        302 | 1302 | 1303 | 1305 => (0, None),
        _ => {
            notes::unsupported(&format!("cudnnBackendGetAttribute (attribute {attribute})"));
            return Err(NOT_SUPPORTED);
        }
    };
    count.set_optional(elements);
    number
        .filter(|_| room > 0)
        .map_or(Ok(()), |number| answer(values, number))
}

functions! { status;
    cudnnCreate(out: Out<Handle>) => on_device(|| Ok(())).or(Err(NOT_INITIALIZED)).and_then(|()| HANDLES.create(&out, 0));
    cudnnDestroy(handle: Handle) => HANDLES.destroy(handle).map(drop);
    cudnnSetStream(handle: Handle, stream: Handle) => HANDLES.with(handle, |own| *own = stream);
    cudnnGetStream(handle: Handle, out: Out<Handle>) => answer(&out, HANDLES.with(handle, |own| *own)?);
    cudnnGetProperty(part: u32, out: Out<i32>) => answer(&out, *VERSION.get(part as usize).ok_or(BAD_PARAMETER)?);

    cudnnBackendCreateDescriptor(_kind: i32, out: Out<Handle>) => DESCRIPTORS.create(&out, ());
    cudnnCreateTensorDescriptor | cudnnCreateFilterDescriptor | cudnnCreateConvolutionDescriptor | cudnnCreateActivationDescriptor
    | cudnnCreatePoolingDescriptor | cudnnCreateSpatialTransformerDescriptor
    (out: Out<Handle>) => DESCRIPTORS.create(&out, ());
    cudnnBackendDestroyDescriptor | cudnnDestroyTensorDescriptor | cudnnDestroyFilterDescriptor | cudnnDestroyConvolutionDescriptor
    | cudnnDestroyActivationDescriptor | cudnnDestroyPoolingDescriptor | cudnnDestroySpatialTransformerDescriptor
    (descriptor: Handle) => DESCRIPTORS.destroy(descriptor);
    cudnnBackendSetAttribute | cudnnBackendFinalize | cudnnSetTensor4dDescriptor | cudnnSetTensorNdDescriptor | cudnnSetFilter4dDescriptor
    | cudnnSetFilterNdDescriptor | cudnnSetConvolution2dDescriptor | cudnnSetConvolutionNdDescriptor | cudnnSetConvolutionGroupCount
    | cudnnSetConvolutionMathType | cudnnSetActivationDescriptor | cudnnSetPooling2dDescriptor | cudnnSetSpatialTransformerNdDescriptor
    (descriptor: Handle) => DESCRIPTORS.with(descriptor, |()| ());
    cudnnBackendGetAttribute(descriptor: Handle, attribute: i32, _kind: i32, room: i64, count: Out<i64>, values: Out<i64>) =>
        DESCRIPTORS.with(descriptor, |()| ()).and_then(|()| backend_attribute(attribute, room, &count, &values));

    cudnnGetConvolutionForwardWorkspaceSize | cudnnGetConvolutionBackwardDataWorkspaceSize | cudnnGetConvolutionBackwardFilterWorkspaceSize
    (_handle: Handle, _first: Handle, _second: Handle, _convolution: Handle, _third: Handle, _algorithm: i32, out: Out<usize>) => answer(&out, 0);
    cudnnGetBatchNormalizationTrainingExReserveSpaceSize(_handle: Handle, _mode: i32, _operations: i32, _activation: Handle, _x: Handle, out: Out<usize>) => answer(&out, 0);
    cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
        _handle: Handle, _mode: i32, _operations: i32, _x: Handle, _z: Handle, _y: Handle, _scale: Handle, _activation: Handle, out: Out<usize>
    ) => answer(&out, 0);
    cudnnGetBatchNormalizationBackwardExWorkspaceSize(
        _handle: Handle, _mode: i32, _operations: i32, _x: Handle, _y: Handle, _dy: Handle, _dz: Handle, _dx: Handle, _scale: Handle, _activation: Handle, out: Out<usize>
    ) => answer(&out, 0);

    cudnnBackendExecute | cudnnConvolutionForward | cudnnConvolutionBackwardData | cudnnConvolutionBackwardFilter
    | cudnnConvolutionBiasActivationForward | cudnnActivationForward | cudnnPoolingForward | cudnnSoftmaxForward | cudnnAddTensor
    | cudnnBatchNormalizationForwardInference | cudnnBatchNormalizationForwardTrainingEx | cudnnBatchNormalizationBackwardEx
    | cudnnSpatialTfGridGeneratorForward | cudnnSpatialTfGridGeneratorBackward | cudnnSpatialTfSamplerForward | cudnnSpatialTfSamplerBackward
    (handle: Handle) => launch_nothing(HANDLES.with(handle, |stream| *stream)?).or(Err(EXECUTION_FAILED));
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetVersion() -> usize {
    (VERSION[0] * 10_000 + VERSION[1] * 100 + VERSION[2]) as usize
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetCudartVersion() -> usize {
    DRIVER_VERSION as usize
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetErrorString(status: i32) -> Text {
    Text::of(match status {
        0 => c"CUDNN_STATUS_SUCCESS",
        NOT_INITIALIZED => c"CUDNN_STATUS_NOT_INITIALIZED",
        BAD_PARAMETER => c"CUDNN_STATUS_BAD_PARAM",
        NOT_SUPPORTED => c"CUDNN_STATUS_NOT_SUPPORTED",
        EXECUTION_FAILED => c"CUDNN_STATUS_EXECUTION_FAILED",
        _ => c"CUDNN_UNKNOWN_STATUS",
    })
}

/// There is never more to say than the status.
#[unsafe(no_mangle)]
extern "C" fn cudnnGetLastErrorString(out: Out<u8>, room: usize) {
    let _ = out.set_text("", room.min(1) as i32);
}

#[unsafe(no_mangle)]
extern "C" fn simulate_unsupported_cudnn(function: Text) -> i32 {
    notes::unsupported_export(function);
    NOT_SUPPORTED
}
