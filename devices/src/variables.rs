//! The environment variables that hide devices, or change what a driver takes them for.

use crate::api::Api;
use crate::text::one_line;

/// Each variable, and what it does to the list.
const OVERRIDES: [(&str, &str); 6] = [
    ("CUDA_VISIBLE_DEVICES", "CUDA and HIP may hide devices"),
    ("HIP_VISIBLE_DEVICES", "HIP may hide devices"),
    ("ROCR_VISIBLE_DEVICES", "HIP may hide devices"),
    (
        "GGML_VK_VISIBLE_DEVICES",
        "ggml may not use every Vulkan device that is listed",
    ),
    ("GPU_DEVICE_ORDINAL", "ROCm may hide devices"),
    (
        "HSA_OVERRIDE_GFX_VERSION",
        "ROCm may take a device for another model",
    ),
];

fn read(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

/// An empty value counts too: it hides every device from CUDA and from ggml.
pub(crate) fn warnings() -> Vec<String> {
    let warn = |(name, effect): &(&str, &str)| {
        Some(format!(
            "{name} is set to \"{}\", so {effect}",
            one_line(&read(name)?)
        ))
    };
    OVERRIDES.iter().filter_map(warn).collect()
}

/// The list by which this API's library has already filtered and ordered its devices.
pub(crate) fn filter(api: Api) -> Option<String> {
    let names: &[&str] = match api {
        Api::Cuda => &["CUDA_VISIBLE_DEVICES"],
        Api::Hip => &["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"],
        // ggml reads its variable itself, and the loader never does.
        Api::Vulkan => &[],
    };
    names
        .iter()
        .filter_map(|name| read(name))
        .find(|list| !list.is_empty())
}
