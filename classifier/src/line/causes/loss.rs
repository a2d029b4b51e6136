//! The device or its context is gone.

pub(super) const EXACT: &[&str] = &[
    // Any API.
    "device|gpu|adapter|context|deviceerror connection? is|was|has|got? been? lost !callback|handler",
    "lost the? connection|contact|access? to|with? the? device|gpu",
    "device|gpu is|was|has|got|became|declared? been? hung|hang|hanged|wedged|stuck|unresponsive|disappeared|removed|removal",
    "device|gpu instance? was|has been? reset|suspended",
    "gpu page|memory|address|vm? reset|fault|crash|crashed|lockup|recovery",
    "gpu|device requires|needs a? reset",
    "gpu|device|driver ~ stopped responding",
    "gpu timeout|watchdog error|fired|expired|occurred|detected|triggered",
    "error gpu timeout|watchdog",
    "device loss",
    "tdr detected|occurred|triggered",
    // CUDA and HIP, whose errors of this kind stay until the process ends.
    "illegal memory access",
    "illegal|misaligned address",
    "illegal instruction was encountered",
    "unspecified launch failure",
    "launch timed out",
    "device side assert|assertion triggered",
    "block # # # thread # # # assertion",
    "uncorrectable ecc|nvlink|hardware",
    "ecc error uncorrectable",
    "hardware stack error",
    "invalid program counter",
    "operation not supported on global shared address space",
    "context is|was destroyed",
    "mps client has been terminated",
    "async error has occured|occurred in external entity",
    "invalid access of peer gpu memory",
    "tensor memory not completely freed",
    // HSA.
    "memory access fault",
    "hw exception by gpu",
    // The kernel's drivers.
    "xid pci|13|31|43|45|48|62|74|79|94|95|109|119|120|154",
    "fallen off the bus",
    "timeout ~ for rpc from gsp",
    "amdgpu|amdgpu_job_timedout|drm .. ring ~ timeout",
    "amdgpu|radeon|gfxhub|gfxhub0|mmhub .. page|vm fault",
    "amdgpu|drm .. ring|queue|mode1|mode2|asic reset !method|mask|supported|support|is",
    "amdgpu|i915|nouveau|kgsl|nvrm .. hang|hung|coredump|timedout|unrecoverable !detection|timeout|handler",
    "vram is lost",
    "mes failed to respond|response",
    "cs has been cancelled|rejected",
    "context is guilty|innocent",
    "gcvm_l2_protection_fault_status|vm_l2_protection_fault_status|video_tdr_failure",
    "waiting for fences timed out",
    "timedout job",
    "resetting ~ for preemption|stopped|hang",
    // DirectX.
    "failed .. getdeviceremovedreason",
    "gpu will not respond to more commands",
    // Metal.
    "victim of gpu error",
    "causing prior excessive gpu errors",
    "failed|error impacting interactivity",
];

pub(super) const VAGUE: &[&str] = &["gpu timeout !set|is|of|value|limit !#"];
