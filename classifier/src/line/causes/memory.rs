//! Memory ran out.
//!
//! No phrase here speaks of a pool's limit: a refusal is for its token to explain.

pub(super) const EXACT: &[&str] = &[
    // Any program. A driver's text may run into the next message, hence the stem.
    "out of device|host|gpu|cpu|cuda|system|video|pool|pinned|physical|virtual|heap|shared|free|available|unified|graphics|local|usable|workspace? memory|mem|vram|ram",
    "out of device|host|gpu ~ memory*|resources",
    "not|t|no have|has? enough* !permissions|privileges|data|arguments ~ memory|vram|ram|mem !bandwidth|slots",
    "insufficient !permission|permissions|privileges|rights|access|data|arguments|alignment|balance ~ memory|vram|ram !bandwidth",
    "memory|vram|ram|heap is|was|has? been? insufficient|exhausted|exhaustion|depleted",
    "memory|vram|ram is|was? not enough|sufficient",
    "memory|vram is? not available to allocate",
    "memory|vram|ram ran out",
    "memory|vram|ram is|was full",
    "exhausted all|the? available|gpu|device? memory|vram",
    "no|negligible more|free|available|device|gpu? memory|vram|ram is? available|left|for|remains|remaining",
    "no available|free|more|sufficient device|gpu? memory !slot|slots",
    "no|enough|of room|space ~ in|on ~ vram|memory|gpu|heap",
    "cannot|t|not allocate|enlarge memory",
    "requires|needs|require|need more ~ memory|vram|ram",
    "exceeds|exceed|exceeded|exceeding the|total? available|free|allowed|physical|gpu|device|system|host|resident ~ memory|vram|ram !bandwidth|clock",
    "exceeded its|the? memory|hbm|vmem|vram limit|capacity",
    "memory|vram limit? was? exceeded",
    "larger|bigger|greater than the? total? available|free|remaining|gpu|device ~ memory|vram|ram",
    "more ~ memory|vram|ram ~ than is? available|free",
    "too large|big|little ~ memory|vram|ram",
    "not|t|unable|too large|big? to? fit ~ memory|vram|ram",
    "short|lack|shortage of ~ memory|vram|ram !barrier|barriers|bandwidth|mapping|support",
    "running|ran|run low on memory",
    "cuda|gpu|hip|device|host|mps|xpu|npu|vulkan|metal|vram oom",
    "oom at|during|detected|occurred|when|while",
    "memory|vram|buffer|bytes|gib|mib|gb|mb|layout ~ cannot|not be allocated|reserved",
    "malloc|calloc|realloc|alloc|allocation|allocator|newbufferwithlength ~ returned|gave a? null|nullptr|nil",
    // Languages' runtimes.
    "bad alloc|allocation",
    "memory allocation of # bytes failed",
    "allowed memory size of # bytes exhausted",
    "allocerror|tryreserveerror|buffertoobig",
    // The operating systems. The topics below also cover their kills.
    "oom_kill|oom_reaper|oomkilled",
    "memorystatus killing*",
    "killed by ~ out of memory",
    "paging file is too small",
    "not enough storage is available to process|complete",
    "insufficient system resources",
    "low on resource memory",
    "high watermark memory limit",
    // Vulkan, in the words of ash and ggml.
    "memory|pool allocation has failed",
    "too many objects of the type",
    "no suitable|compatible memory type",
    "exceeds device buffer size limit",
    // ggml, llama.cpp and Ollama.
    "not enough space in the context|buffer|scratch",
    "mem_buffer null failed",
    "too large for this? system",
    "not enough resources to load",
    // transformers.
    "modules are dispatched on the cpu",
    // vLLM and SGLang.
    "larger than .. stored in kv cache",
    "less than desired gpu memory utilization",
    // TensorFlow and XLA.
    "attempting to allocate|reserve .. that was not possible",
    "dst tensor is not initialized",
    // PyTorch with cudaMallocAsync, OpenVINO and ONNX Runtime.
    "exception|error|outofmemoryerror ~ allocation on device",
    "exceeded max size of memory object allocation",
    "available memory of # is smaller than requested",
    // MLX, and PyTorch on Metal.
    "greater than the maximum allowed buffer size",
    "malloc resource limit # exceeded",
    "invalid buffer size # ~ gb|gib",
    "out of resources",
];

pub(super) const BROAD: &[&str] = &[
    "failed|fail|fails|unable|failure to cuda|hip|host? allocate|alloc|malloc|calloc|reallocate|realloc|preallocate !tensors|context",
    "cannot|not|t allocate|alloc|malloc|reallocate",
    "error|failed while|when? allocating",
    "failed|unable|cannot|not|t to? reserve ~ memory|space|buffer|buffers|bytes|vram|graph|gib|mib|gb|mb",
    "failed allocation|alloc|malloc",
    "allocation|alloc|malloc|calloc|realloc|cudamalloc|cudamallochost|cudahostalloc|cudamallocasync|cudamallocmanaged|hipmalloc|hiphostmalloc|hipmallocmanaged|aclrtmalloc|rtmalloc|cumemalloc|cumemcreate|vkallocatememory|posix_memalign|aligned_alloc|virtualalloc has|still|also? failed|failure|fail !non",
    "allocation|alloc|malloc error !for",
    "allocation|alloc|malloc of|for .. failed",
    "malloc|calloc|realloc|cudamalloc|hipmalloc # #? failed",
    "allocating|allocation .. did not succeed",
    "allocating|malloc ~ bytes|kib|mib|gib|mb|gb|memory|buffer failed|fail",
    "failed|unable to get|obtain|acquire|commit|apply enough|more|device|gpu|host|for? memory !info|properties|type|usage|requirements",
];

pub(super) const VAGUE: &[&str] = &[
    "resource|resources is|are? exhausted",
    "exceeds|exceed|exceeded|exceeding the|its|their? memory|heap usage? limit|threshold",
    "too large|big for this|the|your gpu|card",
    // TensorFlow Lite and ggml say these after any failure to set up.
    "failed|unable to allocate tensors|context",
];

/// With a kill in the same statement, each of these is as good as an exact phrase.
pub(super) const TOPIC: &[&str] = &[
    "oom|lowmemorykiller|lmkd|earlyoom|jetsam",
    "i lowmemorykiller",
    "insufficient resources",
    "no free blocks",
    "exceeds|exceed|exceeded|exceeding ~ memory|heap|ram|vram|rss",
    "memory|heap|vram budget|capacity|usage|use|quota is|was? too? exceeded|above|over|high",
    "memory|vram|ram is|was? too? low|pressure",
    "low on? memory|vram|ram",
    "too much ~ memory|ram",
    "using|used|use all|excessive ~ memory|ram",
    "due to memory",
    "above|over|reaching|reached|hit ~ memory usage? limit|threshold",
    "to free|reclaim up? memory|ram|vram",
    "tried|trying|attempting to allocate",
];
