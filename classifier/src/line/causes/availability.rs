//! There is no device, driver or library.

pub(super) const EXACT: &[&str] = &[
    // No device.
    "no ~ gpu|gpus|device|devices|adapter|adapters|accelerator|accelerators|platform|platforms|driver|drivers|icd|icds|backend|backends is|are|was|were? found|detected|available|discovered|present|installed|visible|loaded",
    "no compatible|suitable|usable|supported|available|visible|valid|capable|cuda|hip|rocm|vulkan|opencl|metal|sycl|nvidia|amd|xpu|webgpu ~ gpu|gpus|device|devices|adapter|adapters|accelerator|platform|platforms|driver|drivers",
    "no cuda|hip|rocm|vulkan|opencl ~ available|installed|found|detected",
    "no such device",
    "no device of requested type",
    "found no ~ driver|drivers|gpu|gpus|device|devices|adapter|adapters",
    "failed|unable|cannot|not|t to? find|found|detect|locate|infer|select ~ gpu|gpus|device|devices|adapter|adapters|driver|drivers|platform|platforms|icd",
    "failed|unable|cannot|not|t to? get|request|open|acquire|obtain a|an|the|any? suitable? gpu|npu|device|gpudevice|gpuadapter|adapter|adapters !info|name|memory|properties|count|limits|features",
    "gpu|gpus|device|devices|adapter|driver|cuda|vulkan|opencl|metal|rocm|hip|webgpu|mps|xpu loader|runtime|icd|ids? is|are|was? not available|found|detected|installed|loaded|present",
    "gpu|gpus|device|devices|adapter|driver|cuda|vulkan|opencl|metal|rocm|hip|webgpu|busy is|are|or? unavailable",
    "invalid device ordinal",
    "invalid gpu device",
    "device already in use",
    "cuda is_available is false",
    "not able to use gpu|cuda",
    "webgpu|vulkan|opencl is? not supported|enabled",
    "mtlcreatesystemdefaultdevice|request_adapter|requestadapter returned nil|none|null",
    "dev kfd|nvidia0|nvidiactl|nvidia|dxg ~ no such",
    "unable|failed|cannot to? open dev kfd|nvidia0|nvidiactl|dxg",
    "unknown backend|platform gpu|cuda|rocm|tpu",
    "not in available provider names",
    "when none is available",
    // No driver, or the wrong one.
    "driver version is insufficient",
    "insufficient|incompatible vulkan|cuda|nvidia|gpu? driver",
    "driver .. too old",
    "driver|nvrm library? version|api mismatch",
    "unsupported display driver",
    "forward compatibility was attempted",
    "not supported in the installed cuda driver",
    "driver is a stub library",
    "system not yet initialized",
    "valid grid license",
    "integrity checks failed",
    "startup failure in cuda runtime",
    "cuda unknown error .. incorrectly set up",
    "cuda|hip error initialization error",
    "initialization of an object has failed",
    "communicate with the nvidia driver",
    "failed|unable|cannot|not|t to? initialize|create a|the? nvml|cuda|vulkan|opencl|rocm|hip|cudaexecutionprovider|tensorrtexecutionprovider|rocmexecutionprovider !stream|event|graph|buffer|kernel|pipeline|program|shader|image|descriptor|command",
    "nvml|cuda|vulkan|opencl|rocm|hip|driver|gpu init|detection|initialize|initialization|initialisation failed|failure",
    "backend|cuda|vulkan|opencl|rocm|hip|nvml|driver ~ failed to initialize",
    "module nvidia|amdgpu not found",
    "rock module is not loaded",
    "mps client failed to connect",
    "mps server is not ready",
    "unsatisfied condition cuda",
    "loaded runtime cudnn library .. but source was compiled",
];

/// No library, or a build without the back end. Programs look for many that they can do without, so a
/// warning in these words counts for nothing.
pub(super) const BROAD: &[&str] = &[
    "cannot open shared object",
    "error while loading shared libraries",
    "failed|unable|cannot|not|t to? dynamically? load|open|find|locate|dlopen ~ library|libraries|driver|libdevice|libcu*|libnv*|libvulkan*|libamdhip*|libopencl*",
    "failed|unable|cannot|not|t to? find|load|locate .. dll|dylib",
    "cannot|not|t find cuda|rocm|vulkan|opencl !kernel|kernels|function|op|implementation|shader|memory|graph",
    "library|driver|dll|dylib|so|cuda|rocm|vulkan|opencl|tensorrt|cudnn ~ not|cannot be? found|loaded|opened",
    "cuda|rocm|tensorrt|cudnn ~ able to be loaded",
    "library|dll|dylib|so ~ is missing",
    "loadlibrary|dlopen|dll load? failed",
    "not found required by",
    "undefined symbol",
    "error at driver init",
    "specified module could not be found",
    "or one of its dependencies",
    "layer specified does not exist",
    "not been? compiled|built|linked with ~ cuda|gpu|rocm|hip|vulkan|metal|mps|xpu|opencl",
    "compiled|built|cannot ~ without cuda|gpu|rocm|vulkan|metal",
];

pub(super) const TOPIC: &[&str] = &[
    "install|enable|update|upgrade|reinstall|compile|build .. driver|drivers|library|libraries|toolkit|cuda|rocm|vulkan|use_cuda",
];

pub(super) const VAGUE: &[&str] = &[
    "no module named torch*|tensorflow*|jax*|onnxruntime*|tensorrt*|triton|cupy|cuda|pycuda|flash_attn*|xformers|bitsandbytes|vllm|mlx|openvino",
    "no gpu|gpus|adapter|adapters|device|devices|driver|platform|platforms !specified|side|memory|implementation|kernel|or|layers|offload|selected|id|ids",
    "backend|provider|runtime|support ~ not available",
    "missing ~ driver|library|libraries|dll",
    "is not installed",
    "cannot use the? gpu|gpus",
    "found 0 cuda|rocm|vulkan|sycl|opencl? gpu|gpus|devices|adapters|platforms",
];
