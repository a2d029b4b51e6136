//! Messages of each kind, and how evidence is weighed.

use faultsweep_classifier::{Class, Level, classify, scan_text};

#[track_caller]
fn all_are(class: Class, texts: &[&str]) {
    let found = texts.iter().map(|text| (text, scan_text(text)));
    let wrong: Vec<_> = found.filter(|(_, found)| found.class() != class).collect();
    assert!(wrong.is_empty(), "not {class}: {wrong:#?}");
}

#[test]
fn out_of_memory() {
    all_are(
        Class::OutOfMemory,
        &[
            "llama_model_load: error loading model: unable to allocate CPU buffer",
            "output_reserve: failed to allocate output buffer of size 0.01 MiB",
            "failed to initialize the context: failed to reserve initial output buffer",
            "failed to initialize the context: failed to allocate buffer for kv cache",
            "0.00.021.337 E graph_reserve: failed to allocate compute buffers",
            "Error: DriverError(CUDA_ERROR_OUT_OF_MEMORY, \"out of memory\")",
            "RuntimeError: <CUresult.CUDA_ERROR_OUT_OF_MEMORY: 2>",
            "torch.OutOfMemoryError: tried 2 GiB. If that recurs, try setting a smaller batch.",
            "RuntimeError: there is not enough GPU video memory available",
            "ValueError: 9 GiB of cache is larger than the available KV cache memory",
            "[metal::malloc] 40 GB is greater than the maximum allowed buffer size",
            "level=INFO msg=\"load failed\" error=\"cudaMalloc failed: out of memory\"",
            "level=INFO msg=\"pod ended\"\nReason: OOMKilled",
            "W arena.cc:7] ran out of memory\nTraceback (most recent call last):",
            "CUSPARSE_STATUS_ALLOC_FAILED",
            "op 3: OUT_OF_RESOURCES",
            "RESOURCE_EXHAUSTED: no room for the result",
            "Traceback (most recent call last):\nMemoryError",
            "can’t allocate memory",
            "worker failed: OOM",
        ],
    );
}

#[test]
fn device_lost() {
    all_are(
        Class::DeviceLost,
        &[
            "HIP error: an illegal memory access was encountered",
            "warning: the device was lost, retrying",
            "Device was lost. This can happen due to insufficient memory.",
            "kernel: amdgpu 0000:03:00.0: ring gfx_0.0.0 timeout",
            "kernel: NVRM: Xid (PCI:0000:01:00): 31",
            "kIOAccelCommandBufferCallbackErrorHang",
            "NVML_ERROR_GPU_IS_LOST",
            "CUDA error: misaligned address\nthrowing an instance of 'std::invalid_argument'",
        ],
    );
}

#[test]
fn unavailable() {
    all_are(
        Class::Unavailable,
        &[
            "RuntimeError: No HIP GPUs are available",
            "hip: no ROCm-capable device is detected",
            "ValueError: this package was not compiled with CUDA support",
            "OSError: libnccl.so.2: cannot open shared object file",
            "Could not locate cudart64_12.dll",
            "panicked at src/gpu.rs:4:9:\nFailed to find a usable adapter",
            "level=INFO msg=\"no compatible GPUs were discovered\"\n\n",
            "driver.c:9: UNAVAILABLE; the runtime is absent",
        ],
    );
}

#[test]
fn unsupported() {
    all_are(
        Class::Unsupported,
        &[
            "RuntimeError: \"gelu\" not implemented for 'Half'",
            "NotImplementedError: set a variable to use the CPU as a fallback",
            "ValueError: this backend does not support int4",
            "fp64 is not supported here. Use fp32 instead",
            "error loading model: unknown model architecture: 'zebra'",
            "Error: no metal implementation for top-k",
            "node 4: UNSUPPORTED_NODE",
            "rocblas_status_not_implemented",
        ],
    );
}

#[test]
fn invalid_argument() {
    all_are(
        Class::InvalidArgument,
        &[
            "CUDA error: too many resources requested for launch",
            "OutOfResources: out of resource: shared memory, Required: 9, Hardware limit: 8",
            "RuntimeError: expected 3 channels, but got 4",
            "RuntimeError: the rank must be 2",
            "called `Result::unwrap()` on an `Err` value: TileCountTooLarge",
            "ValueError: temperature is -1",
            "failed to allocate the buffer: invalid argument",
            "the request exceeds the available context size",
            "wgpu error: Validation Error\n\nCaused by:\n  binding 3 is absent",
        ],
    );
}

#[test]
fn failures_without_a_cause() {
    all_are(
        Class::Failed,
        &[
            "Segmentation fault",
            "free(): invalid pointer",
            "KeyError: 'rope'",
            "device 0 failed",
            "The worker died. Possible causes: (1) It was ended by the OOM killer. (2) A signal.",
            "GEMM launch failed: a.shape=(4, 5)",
            "worker was sent SIGKILL! Perhaps out of memory?",
            "CUDA error: unknown error\nBuild again to enable device-side assertions.",
            "failed to allocate port 8080",
            "OSError: [Errno 28] No space left on device",
            "decode: failed to find a memory slot for batch of size 512",
            "429 RESOURCE_EXHAUSTED",
            "{\n \"message\": \"over the quota\",\n \"status\": \"RESOURCE_EXHAUSTED\"\n}",
            "rpc error: UNAVAILABLE: failed to connect",
            "warning: BF16 is not supported\nSegmentation fault",
            "warning: out of memory, falling back to the CPU\nerror: the prompt file is empty",
            "INFO the runner exited with code 1",
        ],
    );
}

#[test]
fn no_failure() {
    all_are(
        Class::None,
        &[
            "",
            "vkQueueSubmit: VK_SUCCESS\ncudaGetLastError: cudaSuccess",
            "registered handle_out_of_memory, onDeviceLost and GetDeviceRemovedReason",
            "java -XX:+HeapDumpOnOutOfMemoryError --fail-fast /srv/errors/log.txt",
            "test result: ok. 12 passed; 0 failed",
            "{\"error\": null, \"OOMKilled\": false}",
            "finished with no errors; max error 0.002",
            "the process exited with code 0",
            "ggml_vulkan: Failed to allocate pinned memory (ErrorOutOfDeviceMemory)",
            "warning: VK_ERROR_OUT_OF_DEVICE_MEMORY, retrying with host memory",
            "flash attention is unavailable, using the plain kernel",
            "A long context may cause out of memory errors.",
            "hint: CUDA_ERROR_OUT_OF_MEMORY means that the batch is too large",
            "ADD(f16): not supported\n1/1 tests passed",
            "WARN could not read the cache",
            "sched_alloc_splits: failed to allocate graph, reserving (ids_changed = 1)",
            "level=INFO msg=\"no compatible GPUs were discovered\"\nlistening",
            "input shape [1, 3], timeout 5 s",
        ],
    );
}

#[test]
fn the_strongest_evidence_wins_and_then_the_first() {
    for (text, class, level, line) in [
        (
            "out of memory\nVK_ERROR_DEVICE_LOST\nPOOL_SEALED",
            Class::InvalidArgument,
            Level::Token,
            3,
        ),
        (
            "out of memory\nVK_ERROR_DEVICE_LOST\nhipErrorNoDevice",
            Class::DeviceLost,
            Level::Code,
            2,
        ),
        (
            "the device was lost\nout of memory",
            Class::DeviceLost,
            Level::Message,
            1,
        ),
        (
            "failed to allocate a buffer\nthe device was lost",
            Class::OutOfMemory,
            Level::Message,
            1,
        ),
        (
            "VK_ERROR_UNKNOWN\nout of memory",
            Class::OutOfMemory,
            Level::Message,
            2,
        ),
        (
            "error: invalid state\nout of memory",
            Class::OutOfMemory,
            Level::Message,
            2,
        ),
        (
            "a\nllama_decode: failed to decode, ret = -3",
            Class::Failed,
            Level::Code,
            2,
        ),
    ] {
        let found = scan_text(text);
        let evidence = found.evidence().unwrap();
        assert_eq!(
            (found.class(), evidence.level, evidence.line),
            (class, level, line),
            "{text}"
        );
        assert_eq!(classify(text), found);
    }
}
