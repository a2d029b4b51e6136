//! The request cannot work: the back end lacks what it asks for, or it is wrong.

pub(super) const UNSUPPORTED: &[&str] = &[
    // Operations and types.
    "unsupported ~ op|ops|operation|operator|operators|dtype|type|types|datatype|format|architecture|arch|feature|layer|quantization|opset|toolchain",
    "op|operation|operator|dtype|architecture|architectures .. not currently|yet? supported|implemented",
    "not currently|yet? implemented for|on|yet",
    "not recognize this architecture",
    "unknown|unrecognized model|ggml|tensor|data|quantization|tokenizer? architecture|op|operator|type|dtype|quantization",
    "unknown pre tokenizer type",
    "no ~ implementation|kernel|importer|converter|opkernel|op|operator|lowering|schema|rule was|is? found|registered|available|for",
    "no available|suitable|valid kernel|kernels|engine|algorithm|attention",
    "unable|failed|cannot|not|t to? find|load|get a|an? valid? implementation|engine|kernel|op|operator|converter|lowering",
    "has no ~ implementation",
    "unable|failed|error while? to? load|loading function",
    "kernel not found for",
    "missing|unresolved custom? op|operator|kernel",
    "no execution plans support",
    "not a registered function op",
    "not run .. with arguments from the",
    "layer ~ not exists",
    "plugin|rule .. not found",
    "failed to legalize",
    "cannot run the operation",
    "failed to dispatch head_dim|dtype|data",
    "cannot convert a mps tensor to",
    // TensorRT's parser prints the condition that failed, which looks like a flag that is off.
    "unsupported_node false",
    // Architectures.
    "no kernel image",
    "no binary for gpu",
    "has no device code compatible",
    "invalid device function",
    "kernel image is invalid",
    "invalid kernel file|image",
    "ptx jit compilation failed|was",
    "requires target sm_*",
    "not compatible with the|this current|version pytorch|of",
    "unable to find code object",
    "only supported|supports ~ gpus|gpu|devices",
    "requires|require|needs ~ compute capability",
    "minimum capability # current capability",
    "for gpu arch gfx*",
    "not defined for option gpu name",
    "invalid value for gpu architecture",
    // Vulkan, in the words of ash.
    "extension specified does not exist",
];

pub(super) const VAGUELY_UNSUPPORTED: &[&str] = &[
    "unsupported|unimplemented|nyi",
    "not|t|no|un currently|yet|be|been|have|natively? supported|implemented|support",
    "invalid or not? supported|unsupported",
    "feature|features|extension|extensions|required ~ not enabled|available",
    "only guarantees? support|supports",
    "only ~ ~ ~ supported",
    // TensorRT says this too when each tactic ran out of memory.
    "not find any implementation",
    "missing|lacks|requires ~ feature|features|extension|extensions|capability|flash_attn",
    "lacks|no fp16|fp64|bf16|fp8|float16|float64|bfloat16|int8|int64",
];

pub(super) const UNSUPPORTED_TOPIC: &[&str] = &[
    "compute capability|cap",
    "not compatible|enabled",
    "incompatible|opset|avx|avx2|avx512",
    "with|for type|dtype float64|float16|bfloat16|complex64|int64|f64|f16|bf16",
];

pub(super) const INVALID: &[&str] = &[
    "invalid input|feed|output? arguments|parameter|parameters|param|value|configuration|shape|dimension|dimensions|rank|name",
    "parameter is incorrect",
    "had an illegal value",
    // CUDA and HIP.
    "invalid pitch|resource|texture|surface|channel|copy|host|device argument|handle|reference|descriptor|direction|pointer|symbol|context",
    "too many resources|blocks requested|in for|cooperative launch",
    "cluster misconfiguration",
    "too much shared data|memory",
    "texture is not bound",
    "not supported for non float type",
    "normalized float not supported",
    "function call is not configured",
    "incompatible texturing mode",
    "not correspond to a registered memory region",
    "insufficient or non applicable",
    // These sound like memory, but the launch asks too much of one block.
    "outofresources|launch out of resource|resources",
    "out of resource shared|threads|tensor",
    // Shapes and types.
    "shape|shapes|size|sizes|dimension|dimensions|dim|dims|rank|dtype|type mismatch",
    "mismatch|mismatched|wrong|incompatible|unexpected|incorrect|inconsistent|bad in|input|tensor? data? shape|shapes|dimension|dimensions|rank|dtype|type|types",
    "wrong number of",
    "size is not compatible",
    "have|got|received|found .. but expected",
    "expected .. but got|found|received",
    "cannot|not be? multiplied|broadcast|reshape",
    "must|should match|have|be the size|existing|same",
    "expected all tensors to be on the same device",
    "parameter check failed",
    "validation error vuid",
    "dimension|index|axis|memory ~ out of range|bounds",
    "out of memory range|bounds",
    // Lengths and configuration.
    "exceeds|exceed|exceeded|exceeding ~ context size|length|window",
    "context size|length|window has|is? been? exceeded",
    "maximum context length is",
    "prompt|input|sequence is? too long|large",
    "unknown|unrecognized|unexpected argument|arguments|option|flag",
    "error while handling argument",
    "following arguments are required",
];

pub(super) const VAGUELY_INVALID: &[&str] = &[
    "invalid !memory|pointer|free|next|read|write|permissions|opcode|api|credentials|username",
    "mismatch|mismatched",
    "not|t match|satisfy",
    "not a? valid|divisible|multiple|equal",
    "must be a|an? positive|greater|less|larger|smaller|divisible|multiple|between|one|equal|at|non|contiguous",
    "out of range|bounds",
    "exceeds|exceed ~ max*",
    "larger|greater|longer|bigger than ~ max*|limit",
    "missing required? input|inputs|argument|arguments|key|keys",
    "bad request|param|parameter|argument|value",
];

pub(super) const INVALID_TOPIC: &[&str] = &[
    "valueerror !failed|can|could|couldn|unable|error|connection",
    "std invalid_argument",
    "cannot be .. together|simultaneously|same",
    "wgpu|webgpu error validation error",
    "validationerror # validation",
    // A number after these is only a dump of the operands.
    "shape|shapes|dimension|dimensions|dims !#",
    "unknown|unrecognized language|value|name|key|mode|method|preset|sampler|command",
    "incompatible function|constructor? arguments",
    "must|should be|have|match|equal|contain !installed|called|run|initialized|set",
    "expected|expects|expecting .. got|found|received|given",
    "too large|big|small|long|short|few",
    "exceeds|exceed ~ limit",
    "required input|inputs .. missing",
    "outside|within .. range",
    "negative dimension|dimensions|size|index|value|length|stride|strides",
];
