//! The HIP runtime's functions. The rows that end in `:DtoH` are as in CUDA's table.

use faultsweep_classifier::Class;

use super::cuda::{COPY, QUEUED, QUEUED_RESULT, RESULT, WAIT, row};
use super::{Function, Native};

const VALUE: &Native = &Native::new("hipErrorInvalidValue", 1, Class::InvalidArgument);
const MEMORY: &Native =
    &Native::new("hipErrorOutOfMemory", 2, Class::OutOfMemory).alias(&["hipErrorMemoryAllocation"]);
const NO_DEVICE: &Native = &Native::new("hipErrorNoDevice", 100, Class::Unavailable);
const NO_BINARY: &Native = &Native::new("hipErrorNoBinaryForGpu", 209, Class::Unsupported);
const ADDRESS: &Native = &Native::new("hipErrorIllegalAddress", 700, Class::DeviceLost);
const RESOURCES: &Native =
    &Native::new("hipErrorLaunchOutOfResources", 701, Class::InvalidArgument);
const KERNEL: &Native = &Native::new("hipErrorLaunchFailure", 719, Class::DeviceLost);
const UNSUPPORTED: &Native = &Native::new("hipErrorNotSupported", 801, Class::Unsupported);

const START: &[&Native] = &[NO_DEVICE];
const CREATE: &[&Native] = &[MEMORY];
const OPTIONAL: &[&Native] = &[MEMORY, UNSUPPORTED];
const LOAD: &[&Native] = &[MEMORY, NO_BINARY];
const LOSS: &[&Native] = &[ADDRESS, KERNEL];
const LAUNCH: &[&Native] = &[ADDRESS, KERNEL, MEMORY, RESOURCES, VALUE];

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    row(&["hipInit"], START),
    row(&["hipGetDeviceCount"], START),
    row(&["hipSetDevice"], START),

    row(&["hipMalloc"], CREATE),
    row(&["hipExtMallocWithFlags"], CREATE),
    row(&["hipMallocPitch"], CREATE),
    row(&["hipMemAllocPitch"], CREATE),
    row(&["hipMalloc3D"], CREATE),
    row(&["hipMallocManaged"], OPTIONAL),
    row(&["hipMallocAsync"], OPTIONAL),
    row(&["hipMallocFromPoolAsync"], OPTIONAL),
    row(&["hipMemPoolCreate"], OPTIONAL),
    row(&["hipHostMalloc"], CREATE),
    row(&["hipHostAlloc"], CREATE),
    row(&["hipMallocHost", "hipMemAllocHost"], CREATE),
    row(&["hipHostRegister"], CREATE),
    row(&["hipMallocArray"], CREATE),
    row(&["hipMemAddressReserve"], OPTIONAL),
    row(&["hipMemCreate"], OPTIONAL),
    row(&["hipMemMap"], OPTIONAL),
    // When the device fails this one, the library reports an invalid value, whatever the cause.
    row(&["hipMemSetAccess"], &[VALUE, UNSUPPORTED]),

    row(&["hipMemcpy"], LOSS).able(COPY),
    row(&["hipMemcpy:DtoH", "hipMemcpy"], LOSS).able(RESULT),
    row(&["hipMemcpyWithStream"], LOSS).able(COPY),
    row(&["hipMemcpyWithStream:DtoH", "hipMemcpyWithStream"], LOSS).able(RESULT),
    row(&["hipMemcpyHtoD"], LOSS).able(COPY),
    row(&["hipMemcpyDtoH"], LOSS).able(RESULT),
    row(&["hipMemcpyDtoD"], LOSS).able(QUEUED),
    row(&["hipMemcpy2D"], LOSS).able(COPY),
    row(&["hipMemcpy2D:DtoH", "hipMemcpy2D"], LOSS).able(RESULT),
    row(&["hipMemcpy3D"], LOSS).able(COPY),
    row(&["hipMemcpy3D:DtoH", "hipMemcpy3D"], LOSS).able(RESULT),
    row(&["hipMemcpyPeer"], LOSS).able(QUEUED),
    row(&["hipMemcpyToSymbol"], LOSS).able(COPY),
    row(&["hipMemcpyFromSymbol"], LOSS).able(COPY),
    row(&["hipMemcpyFromSymbol:DtoH", "hipMemcpyFromSymbol"], LOSS).able(RESULT),
    row(&["hipMemcpyAsync"], LOSS).able(QUEUED),
    row(&["hipMemcpyAsync:DtoH", "hipMemcpyAsync"], LOSS).able(QUEUED_RESULT),
    row(&["hipMemcpyHtoDAsync"], LOSS).able(QUEUED),
    row(&["hipMemcpyDtoHAsync"], LOSS).able(QUEUED_RESULT),
    row(&["hipMemcpyDtoDAsync"], LOSS).able(QUEUED),
    row(&["hipMemcpy2DAsync"], LOSS).able(QUEUED),
    row(&["hipMemcpy2DAsync:DtoH", "hipMemcpy2DAsync"], LOSS).able(QUEUED_RESULT),
    row(&["hipMemcpy3DAsync"], LOSS).able(QUEUED),
    row(&["hipMemcpy3DAsync:DtoH", "hipMemcpy3DAsync"], LOSS).able(QUEUED_RESULT),
    row(&["hipMemcpyPeerAsync"], LOSS).able(QUEUED),
    row(&["hipMemcpyToSymbolAsync"], LOSS).able(QUEUED),
    row(&["hipMemcpyFromSymbolAsync"], LOSS).able(QUEUED),
    row(&["hipMemcpyFromSymbolAsync:DtoH", "hipMemcpyFromSymbolAsync"], LOSS).able(QUEUED_RESULT),
    row(&["hipMemcpyBatchAsync"], LOSS).able(QUEUED),
    row(&["hipMemcpyBatchAsync:DtoH", "hipMemcpyBatchAsync"], LOSS).able(QUEUED_RESULT),

    row(&["hipMemcpyHtoA"], LOSS).able(COPY),
    row(&["hipMemcpyAtoH"], LOSS).able(RESULT),
    row(&["hipMemcpyToArray"], LOSS).able(COPY),
    row(&["hipMemcpyFromArray"], LOSS).able(COPY),
    row(&["hipMemcpyFromArray:DtoH", "hipMemcpyFromArray"], LOSS).able(RESULT),
    row(&["hipMemcpy2DToArray"], LOSS).able(COPY),
    row(&["hipMemcpy2DFromArray"], LOSS).able(COPY),
    row(&["hipMemcpy2DFromArray:DtoH", "hipMemcpy2DFromArray"], LOSS).able(RESULT),
    row(&["hipMemcpy2DToArrayAsync"], LOSS).able(QUEUED),
    row(&["hipMemcpy2DFromArrayAsync"], LOSS).able(QUEUED),
    row(&["hipMemcpy2DFromArrayAsync:DtoH", "hipMemcpy2DFromArrayAsync"], LOSS).able(QUEUED_RESULT),

    row(&["hipMemcpyParam2D"], LOSS).able(COPY),
    row(&["hipDrvMemcpy2DUnaligned"], LOSS).able(COPY),
    row(&["hipDrvMemcpy3D"], LOSS).able(COPY),
    row(&["hipMemcpyParam2DAsync"], LOSS).able(QUEUED),
    row(&["hipDrvMemcpy3DAsync"], LOSS).able(QUEUED),

    row(&["hipMemset"], LOSS).able(QUEUED),
    row(&["hipMemsetD8"], LOSS).able(QUEUED),
    row(&["hipMemsetD16"], LOSS).able(QUEUED),
    row(&["hipMemsetD32"], LOSS).able(QUEUED),
    row(&["hipMemset2D"], LOSS).able(QUEUED),
    row(&["hipMemset3D"], LOSS).able(QUEUED),
    row(&["hipMemsetAsync"], LOSS).able(QUEUED),
    row(&["hipMemsetD8Async"], LOSS).able(QUEUED),
    row(&["hipMemsetD16Async"], LOSS).able(QUEUED),
    row(&["hipMemsetD32Async"], LOSS).able(QUEUED),
    row(&["hipMemset2DAsync"], LOSS).able(QUEUED),
    row(&["hipMemset3DAsync"], LOSS).able(QUEUED),

    row(&["hipModuleLoad"], LOAD),
    row(&["hipModuleLoadData"], LOAD),
    row(&["hipModuleLoadDataEx"], LOAD),

    row(&["hipLaunchKernel"], LAUNCH).able(QUEUED),
    row(&["hipLaunchCooperativeKernel"], LAUNCH).able(QUEUED),
    row(&["hipExtLaunchKernel"], LAUNCH).able(QUEUED),
    row(&["hipModuleLaunchKernel"], LAUNCH).able(QUEUED),
    row(&["hipExtModuleLaunchKernel"], LAUNCH).able(QUEUED),
    row(&["hipModuleLaunchCooperativeKernel"], LAUNCH).able(QUEUED),
    row(&["hipLaunchKernelExC"], LAUNCH).able(QUEUED),
    row(&["hipDrvLaunchKernelEx"], LAUNCH).able(QUEUED),

    row(&["hipGraphCreate"], CREATE),
    row(&["hipGraphInstantiate"], CREATE),
    row(&["hipGraphInstantiateWithFlags"], CREATE),
    row(&["hipGraphLaunch"], &[ADDRESS, KERNEL, MEMORY]).able(QUEUED),

    row(&["hipStreamCreate"], CREATE),
    row(&["hipStreamCreateWithFlags"], CREATE),
    row(&["hipStreamCreateWithPriority"], CREATE),
    row(&["hipEventCreate"], CREATE),
    row(&["hipEventCreateWithFlags"], CREATE),
    row(&["hipEventRecord"], LOSS),
    row(&["hipEventRecordWithFlags"], LOSS),
    row(&["hipStreamWaitEvent"], LOSS),

    row(&["hipDeviceSynchronize"], LOSS).able(WAIT),
    row(&["hipStreamSynchronize"], LOSS).able(WAIT),
    row(&["hipEventSynchronize"], LOSS).able(WAIT),
    row(&["hipStreamQuery"], LOSS).able(WAIT),
    row(&["hipEventQuery"], LOSS).able(WAIT),
];
