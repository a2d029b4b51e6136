//! Kinds of wording that no single phrase covers: grammar, figures and neighbouring lines.

use faultsweep_classifier::Class::{self, *};
use faultsweep_classifier::{classify, scan_text};

#[track_caller]
fn check(cases: &[(Class, &str)]) {
    let wrong: Vec<_> = cases
        .iter()
        .map(|&(class, text)| (text, class, scan_text(text).class()))
        .filter(|(_, class, found)| class != found)
        .collect();
    assert!(wrong.is_empty(), "(text, wanted, found): {wrong:#?}");
}

#[test]
fn a_number_after_a_call_needs_no_english() {
    check(&[
        (OutOfMemory, "cuMemAlloc -> 2"),
        (OutOfMemory, "hipMalloc(&weights, size) = 2"),
        (OutOfMemory, "vkAllocateMemory ha fallado con -2"),
        (OutOfMemory, "vkAllocateMemory 失敗 -1"),
        (OutOfMemory, "llama_decode() = -2"),
        (OutOfMemory, "CUDA error in upload: 2"),
        (DeviceLost, "vkWaitForFences => -4"),
        (DeviceLost, "submit: VkResult=4294967292"),
        (InvalidArgument, "OpenCL kernel launch error -54"),
        (None, "cudaMalloc: 2"),
        (None, "vkCreateBuffer for task = -1"),
        (Failed, "the clFinish test exited with code -6\nerror"),
    ]);
}

#[test]
fn a_system_code_is_known_by_its_source_or_shape() {
    check(&[
        (OutOfMemory, "i915 0000:00:02.0: bind gave error -12"),
        (OutOfMemory, "amdgpu: The CS has been rejected (-12)"),
        (OutOfMemory, "map weights: error 1455"),
        (OutOfMemory, "commit of the heap failed with errno=1455"),
        (OutOfMemory, "read failed with errno=1450"),
        (Unavailable, "the runner left with 3221225781"),
        (InvalidArgument, "Exception(4) tid(1f0) 80070057"),
        (OutOfMemory, "descriptor sets -> -1000069000"),
        (None, "offset -1000000123"),
        (Failed, "parser: error -12"),
        (None, "arena size: 3221225472"),
    ]);
}

#[test]
fn a_code_may_lack_its_prefix() {
    check(&[
        (OutOfMemory, "blur: MEM_OBJECT_ALLOCATION_FAILURE"),
        (Unavailable, "probe: PLATFORM_NOT_FOUND_KHR"),
    ]);
}

#[test]
fn figures_alone_can_show_a_shortage() {
    check(&[
        (OutOfMemory, "error: 3.5 GiB required, 900 MiB free"),
        (OutOfMemory, "Need: 2.5GB, have: 0.5GB"),
        (Failed, "error: 900 MiB required, 3.5 GiB free"),
        (Failed, "error: 9 GB required, 2 GB free on the disk"),
        (Failed, "refused: needs 9 MiB, 2 MiB left"),
        (None, "needs 9 GiB, 2 GiB free\nloaded 7 layers"),
    ]);
}

#[test]
fn a_fallback_in_the_next_line_takes_back_a_lone_failure() {
    const RECOVERED: &str = "tile 4: out of memory\nretrying with half the tile\n";
    check(&[
        (None, RECOVERED),
        (OutOfMemory, &format!("{RECOVERED}a\nb\nc\nd\njob failed")),
        (OutOfMemory, &format!("step failed\n{RECOVERED}")),
        (OutOfMemory, &format!("error: {RECOVERED}")),
        (OutOfMemory, "out of memory\nidle\nretrying the download"),
        (OutOfMemory, "POOL_EXHAUSTED\nretrying"),
        (DeviceLost, "the device was lost\nretrying"),
    ]);
    assert_eq!(classify(RECOVERED).class(), OutOfMemory);
}

#[test]
fn only_a_way_out_that_was_taken_is_a_fallback() {
    check(&[
        (None, "the weights do not fit in VRAM, offloading 9 layers"),
        (None, "WARN ErrorOutOfPoolMemory. Growing the pool"),
        (OutOfMemory, "WARN ErrorOutOfPoolMemory. Shutting down"),
        (None, "fp8 is not supported, converted to fp16"),
        (None, "out of memory on the GPU; the CPU path is used"),
        (OutOfMemory, "out of memory. Reducing the batch fixes this"),
        (OutOfMemory, "out of memory. Using less context may help"),
        (OutOfMemory, "out of memory; continuing would hang"),
        (OutOfMemory, "the fallback to RAM failed: out of memory"),
        (OutOfMemory, "failed to allocate 1 GiB, running node 3"),
        (OutOfMemory, "debug kernels: out of memory"),
    ]);
}

#[test]
fn a_stop_bears_out_a_vague_message() {
    check(&[
        (Unsupported, "the card does not support int8\nexiting"),
        (Unsupported, "job stopped: int8 is not supported\nbye"),
        (None, "int8 is not supported\nexiting the probe\nready"),
        (Unsupported, "bf16 is not supported\nhint: pass --half"),
        (None, "server stopped"),
    ]);
}

#[test]
fn a_failed_allocation_yields_to_its_reason() {
    check(&[
        (Failed, "failed to allocate the ring: Permission denied"),
        (Failed, "hipMalloc failed: unknown error"),
        (Failed, "could not allocate a new port"),
        (Failed, "malloc(): invalid next size"),
        (Failed, "malloc: *** error for object 0x10"),
        (InvalidArgument, "allocation failed: invalid alignment"),
        (Unsupported, "cannot allocate: this heap is not supported"),
        (OutOfMemory, "failed to allocate thread stack"),
        (OutOfMemory, "unknown error: failed to allocate 1 GiB"),
    ]);
}

#[test]
fn talk_of_a_cause_is_no_cause() {
    check(&[
        (Failed, "the worker crashed (likely out of memory)"),
        (Failed, "the worker crashed. Out of memory?"),
        (Failed, "crashed: either out of memory or a bug"),
        (Failed, "crashed, but not due to out of memory"),
        (Failed, "error: this is not an out of memory case"),
        (Failed, "error: no attribute 'OutOfMemoryError'"),
        (Failed, "error: insufficient rights to lock memory"),
        (None, "a long prompt can easily cause out of memory"),
        (None, "the job never ran out of memory"),
        (None, "oom_kill 0\nFailed requests: 0"),
        (None, "GPU hang detection is on"),
    ]);
}

#[test]
fn a_quota_is_told_from_a_size() {
    check(&[
        (Failed, "HTTP 429\nRESOURCE_EXHAUSTED"),
        (Failed, "error 429: Resource exhausted"),
        (Failed, "RESOURCE_EXHAUSTED: 60 requests per minute"),
        (OutOfMemory, "RESOURCE_EXHAUSTED: 4294967296 bytes"),
        (OutOfMemory, "heap.c:429: RESOURCE_EXHAUSTED"),
    ]);
}

#[test]
fn plain_words_for_each_cause() {
    check(&[
        (OutOfMemory, "upload: the device memory is full"),
        (OutOfMemory, "the cache could not be made: too little VRAM"),
        (OutOfMemory, "a buffer of 2 GiB could not be allocated"),
        (OutOfMemory, "can't reserve 512 MiB"),
        (OutOfMemory, "newBufferWithLength returned nil"),
        (OutOfMemory, "oomd: Killed app due to memory pressure"),
        (DeviceLost, "poll: the GPU stopped responding"),
        (DeviceLost, "amdgpu 0000:05:00.0: MODE1 reset"),
        (DeviceLost, "xe 0000:03:00.0: Timedout job: seqno=9"),
        (Unavailable, "could not find module 'C:\\a\\gpu.dll'"),
        (Unavailable, "error: libhipblas.so.2 is missing"),
        (Unavailable, "the rocm backend failed to initialize"),
        (Unsupported, "[Sort] has no GPU implementation"),
        (Unsupported, "Roll not supported yet!\n  # axis=2"),
        (Unsupported, "node 3: UNSUPPORTED_NODE: false"),
        (Unsupported, "error: complex FFT NYI"),
        (Unsupported, "Could not find any implementation for conv_3"),
        (InvalidArgument, "error: 6 is not a multiple of 4"),
        (Failed, "the upload did not complete"),
        (None, "E dnn.cc:1] Unable to register cuDNN factory"),
    ]);
}

#[test]
fn a_code_of_any_library_may_be_in_shorthand() {
    check(&[
        (OutOfMemory, "pad: XY_ERR_NO_MEM"),
        (OutOfMemory, "open gave NV_ERR_NO_MEMORY"),
        (OutOfMemory, "XY_STATUS_NOMEM"),
        (OutOfMemory, "CUDA_ERROR_MEMORY_ALLOCATION"),
        (Unsupported, "gemm: HIPSOLVER_STATUS_ARCH_MISMATCH"),
        (InvalidArgument, "pool2d: miopenStatusBadParm"),
        (OutOfMemory, "caught St9bad_alloc"),
        (Unavailable, "start gave NoSuitableAdapterFound"),
        (Failed, "error: no memory barrier was recorded"),
    ]);
}

#[test]
fn a_level_or_a_negation_reaches_only_as_far_as_it_should() {
    check(&[
        (
            OutOfMemory,
            "the sort did not run (CUB_STATUS_ALLOC_FAILED)",
        ),
        (None, "the job did not run out of memory"),
        (
            OutOfMemory,
            "h:1:2 [0] a.cc:3 NCCL WARN Cuda failure 'out of memory'",
        ),
        (
            OutOfMemory,
            "h:1:2 [0] a.cc:3 NCCL WARN Failed to CUDA calloc 6291456 bytes",
        ),
        (Failed, "h:1:2 [0] a.cc:3 NCCL WARN Call to connect failed"),
        (
            OutOfMemory,
            "task 3 was killed by the out-of-memory handler",
        ),
        (None, "installed the out-of-memory handler"),
        (
            None,
            "alloc_graph: cannot reallocate multi buffer graph automatically",
        ),
        (
            None,
            "[W] STATESkipping tactic 9 due to insufficient memory",
        ),
        (Unavailable, "start failed: no ROCm or CUDA found"),
        (OutOfMemory, "conv: memory not available to allocate 9 MiB"),
        (OutOfMemory, "queue: OpenCL errorcode: -6"),
        (OutOfMemory, "clCreateImage errcode_ret = -4"),
        (OutOfMemory, "ring setup: failed to HIP calloc 64 bytes"),
        (None, "events: low 0, oom_kill 0, high 3"),
        (Failed, "the peer aborts"),
        (
            InvalidArgument,
            "clEnqueueNDRangeKernel(k) came back with -54",
        ),
    ]);
}
