//! Codes by number and by name, and the statuses.

use faultsweep_classifier::Class::{self, *};
use faultsweep_classifier::{Api, Code, Level, Status, classify_code, scan_text, stated_status};
use strum::IntoEnumIterator;

#[test]
fn a_number_has_the_meaning_of_its_api() {
    for (api, value, class) in [
        (Api::Vulkan, -4, DeviceLost),
        (Api::OpenCl, -4, OutOfMemory),
        (Api::Vulkan, -3, Unavailable),
        (Api::Vulkan, -9, Unavailable),
        (Api::Vulkan, 5, None),
        (Api::Vulkan, -77, Failed),
        (Api::CudaDriver, 100, Unavailable),
        (Api::CudaRuntime, 701, InvalidArgument),
        (Api::Cublas, 3, OutOfMemory),
        (Api::Cudnn, 2, OutOfMemory),
        (Api::Cudnn, 4004, OutOfMemory),
        (Api::Hip, 100, Unavailable),
        (Api::Hsa, 0x1008, OutOfMemory),
        (Api::Metal, 8, OutOfMemory),
        (Api::Metal, 5, Failed),
        (Api::Sycl, 20, DeviceLost),
        (Api::LevelZero, 0x7000_0003, OutOfMemory),
        (Api::DirectX, 0x887a_0005, DeviceLost),
        (Api::DirectX, -2_005_270_523, DeviceLost),
        (Api::DirectX, 0x8007_05af, OutOfMemory),
        (Api::Iree, 8, OutOfMemory),
        (Api::Ggml, -2, OutOfMemory),
        (Api::LlamaDecode, -3, Failed),
        (Api::Errno, 12, OutOfMemory),
        (Api::Errno, 0, None),
        (Api::Windows, 1455, OutOfMemory),
    ] {
        assert_eq!(classify_code(api, value), class, "{api} {value}");
    }
}

#[test]
fn cuda_errors_that_outlast_the_call_lose_the_device() {
    for value in [226, 700, 702, 710, 721, 810, 911]
        .into_iter()
        .chain(714..=719)
    {
        assert_eq!(classify_code(Api::CudaDriver, value), DeviceLost, "{value}");
        assert_eq!(
            classify_code(Api::CudaRuntime, value),
            DeviceLost,
            "{value}"
        );
    }
}

#[test]
fn every_code_has_one_class_by_number_by_name_and_in_a_log() {
    let mut wrong = Vec::new();
    for code in Api::iter().flat_map(Api::codes) {
        assert_eq!(
            classify_code(code.api, code.value),
            code.class,
            "{}",
            code.name
        );
        assert_eq!(
            Code::by_name(code.name).unwrap().class,
            code.class,
            "{}",
            code.name
        );
        let found = scan_text(&format!("step 7: {}", code.name));
        let level = found.evidence().map(|evidence| evidence.level);
        if (found.class(), level) != (code.class, (code.class != None).then_some(Level::Code)) {
            wrong.push((code.name, found));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_eq!(Code::by_name("VK_ERROR_NO_SUCH_THING"), Option::None);
}

#[test]
fn every_vulkan_error_is_known_in_each_spelling() {
    for code in Api::Vulkan.codes().filter(|code| code.value < 0) {
        let stem = code.name.strip_prefix("VK_ERROR_").unwrap();
        let camel: String = stem
            .split('_')
            .map(|part| part[..1].to_owned() + &part[1..].to_lowercase())
            .collect();
        for text in [
            format!("Error: ERROR_{stem}"),
            format!("vk::Queue::submit: Error{camel}"),
            format!("got vk::Result::eError{camel}"),
            format!("throwing an instance of 'vk::{camel}Error'"),
            format!("vulkan._vulkan.VkError{camel}"),
            format!("vkQueueSubmit failed: {}", code.value),
        ] {
            let found = scan_text(&text);
            let level = found.evidence().map(|evidence| evidence.level);
            assert_eq!(
                (found.class(), level),
                (code.class, Some(Level::Code)),
                "{text}"
            );
        }
    }
}

#[test]
fn a_number_counts_only_beside_its_api() {
    let cases: &[(&str, Class)] = &[
        ("vkAllocateMemory: -2", OutOfMemory),
        (
            "vkQueueSubmit(queue, 1, &info, fence) failed with -4",
            DeviceLost,
        ),
        ("error -4 in clEnqueueReadBuffer", OutOfMemory),
        ("VkResult -4", DeviceLost),
        ("cuMemAlloc_v2 failed: 2", OutOfMemory),
        ("cuCtxSynchronize() returned 700", DeviceLost),
        ("cudaMalloc(&p, 16) failed with error code 2", OutOfMemory),
        ("hipInit: error 100", Unavailable),
        ("zeCommandQueueSynchronize returned 0x70000001", DeviceLost),
        (
            "Error Domain=MTLCommandBufferErrorDomain Code=8",
            OutOfMemory,
        ),
        ("Present gave 887A0006", DeviceLost),
        ("hr = -2147024882", OutOfMemory),
        ("HRESULT=0xffffffff887a0005", DeviceLost),
        ("exit code 3221225781", Unavailable),
        ("[Errno 12] Nicht genügend Hauptspeicher", OutOfMemory),
        ("[WinError 1455] Le fichier est insuffisant", OutOfMemory),
        ("graph_compute_async failed with error -2", OutOfMemory),
        ("upload failed: -4", Failed),
        ("cudaMemcpy failed 2 times", Failed),
        ("cudaMemcpy failed, exit status 2", Failed),
        ("CUDA error at kernel.cu:700", Failed),
        ("command buffer 2 failed with status 5", Failed),
        ("cuMemAlloc returned 0", None),
        ("buffer of 2147942414 bytes returned", None),
    ];
    for &(text, class) in cases {
        assert_eq!(scan_text(text).class(), class, "{text}");
    }
}

#[test]
fn statuses_convert_both_ways() {
    for (status, ggml, llama) in [
        (Status::Success, 0, 0),
        (Status::AllocFailed, -2, -2),
        (Status::Failed, -1, -3),
        (Status::Aborted, 1, 2),
    ] {
        assert_eq!((status.to_ggml(), status.to_llama_decode()), (ggml, llama));
        assert_eq!(Status::from_ggml(ggml), Some(status));
        assert_eq!(Status::from_llama_decode(llama), Some(status));
    }
    assert_eq!(Status::from_ggml(-3), Option::None);
    assert_eq!(Status::from_llama_decode(-1), Option::None);
}

#[test]
fn a_line_states_a_status_whatever_its_cause() {
    let (alloc, failed, aborted) = (
        Some(Status::AllocFailed),
        Some(Status::Failed),
        Some(Status::Aborted),
    );
    for (line, status) in [
        ("llama_decode: failed to decode, ret = -2", alloc),
        (
            "\x1b[31mllama_encode: failed to encode, ret = -3\x1b[0m",
            failed,
        ),
        (
            "srv update_slots: Compute error. i = 0, n_batch = 512, ret = -2",
            failed,
        ),
        ("srv update_slots: i = 0, n_batch = 512, ret = -2", alloc),
        ("llama_decode() failed: -3", failed),
        ("out of memory, so GGML_STATUS_FAILED", failed),
        ("got GGML_STATUS_ALLOC_FAILED", alloc),
        ("got GGML_STATUS_ABORTED", aborted),
        ("GGML status: error (failed to allocate memory)", alloc),
        ("GGML status: error (operation failed)", failed),
        (
            "graph_compute: ggml_backend_sched_graph_compute_async failed with error -1",
            failed,
        ),
        (
            "graph_compute: ggml_backend_sched_graph_compute_async failed with error -2",
            alloc,
        ),
        (
            "process_ubatch: failed to compute graph, compute status: -2",
            alloc,
        ),
        (
            r#"{"error":{"code":500,"message":"Compute error."}}"#,
            failed,
        ),
        (r#"{"error":{"code":500,"message":"Out of memory"}}"#, alloc),
        ("Error: AllocFailed", alloc),
        (r#"{"status":"alloc_failed"}"#, alloc),
        ("Out of memory (status: failed)", failed),
        ("status=Failed", failed),
        ("failed to load the model", Option::None),
        ("status: failed to open the file", Option::None),
        ("CUDA error: out of memory", Option::None),
        ("Out of memory: Killed process 7", Option::None),
        ("vkAllocateMemory failed, ret = -2", Option::None),
        ("llama_decode: failed to decode, ret = 1", Option::None),
        ("llama_decode: failed to decode, ret = -20", Option::None),
        ("CUBLAS_STATUS_ALLOC_FAILED", Option::None),
        ("GGML_STATUS_SUCCESS", Option::None),
        ("alloc_failed=0", Option::None),
    ] {
        assert_eq!(stated_status(line), status, "{line}");
    }
}
