//! Phrases that name no cause, but say how the run goes. [`pattern`](super::pattern) gives their syntax.

use super::survey::Meaning::{self, *};
use super::survey::Sign::*;

#[rustfmt::skip]
pub(super) const GROUPS: &[(Meaning, &[&str])] = &[
    (Says(Failure), FAILURE),
    (Says(Fatal), FATAL),
    (Says(GivesUp), GIVES_UP),
    (Says(RefersBack), &["see ~ ~ root cause"]),
    (Says(Crash), CRASH),
    (Says(Kill), KILL),
    (Says(OtherReason), OTHER_REASON),
    (Says(Traceback), &["traceback most recent"]),
    (Says(Stop), &["stopped|stopping|ended|halted|halting|exiting|hint"]),
    (Says(Demand), &["need|needs|needed|requires|required|requested"]),
    (Says(Retry), RETRY),
    (Says(Fallback), FALLBACK),
    (Says(Workaround), WORKAROUND),
    (Says(Remedy), REMEDY),
    (Says(Attempt), &["probe|probing|autotune|autotuner|autotuning|candidate|tactic", "config|plan|algo|algorithm|trial #"]),
    (Says(Serving), SERVING),
    (Says(Success), SUCCESS),
    (Says(Shutdown), &["shutdown|shutting|cleanup|cleaning|cleaned|teardown|unloaded|unloading|dump|wandb", "server process"]),
    (Substitute, &["using|skip", "running on|in|without|with"]),
    (Adjustment, &["offloading|converted|casting|emulating|spilling|splitting|reducing|lowering|shrinking|halving|evicting|trying"]),
    (Causeless, CAUSELESS),
    (Harmless, HARMLESS),
    (Advice, ADVICE),
    (Guesses, &["potential|possible|common|likely root? cause|causes|reason|reasons", "grep !memory", "docker|podman inspect"]),
];

const FAILURE: &[&str] = &[
    "error|errors|err|errno|fail|fails|failed|failure|failures|exception|threw|unexpectedly|unsuccessful",
    "refused|denied|rejected|killed|abort|aborts|crash|corrupt|corrupted|corruption|cannot|unable",
    "could|can|couldn not|t",
    "not|t able to",
    "did not succeed|complete|finish|start|hold|compile|load|build",
    "encountered an? issue|problem",
    "went wrong",
    "timed out",
    "deadline exceeded",
    "no such file",
    "command not found",
    "no space left",
    "broken pipe",
    "connection reset",
    "forcibly closed",
    "empty reply from",
    "not recognized as an internal",
    "unexpected eof|end|fault",
    "service unavailable",
    "bad gateway",
    "too many requests",
    "quota ~ exceeded",
    "fehler|fehlgeschlagen|erreur|errore",
];

const FATAL: &[&str] = &[
    "fatal|aborted|aborting|crashed|uncaught|unhandled",
    "worker|watchdog timeout",
    "exception during processing",
    "exception type|message",
    "http|status 1? 1? 500|502|503|504",
    // An access log of Gin, which Ollama uses.
    "500 .. post api|v1",
];

const GIVES_UP: &[&str] = &[
    "giving|gave up",
    "fallback|retry|retrying|retries|attempts|tactics|configs ~ failed|exhausted",
    "retrying did not",
    "failed|error .. after ~ retrying|retries|attempts|tries",
    "cannot|unable|not|t to? fall back",
    "fall|falling back ~ disabled|impossible|forbidden",
    "fall|falling back ~ is not allowed|possible",
    // Rust's exit status after a panic, whose message may have spoken of a fallback.
    "exit code|status 101",
    // TensorRT says this when it has skipped every tactic.
    "not find any implementation",
];

const CRASH: &[&str] = &[
    "segmentation fault|violation",
    "stack traceback",
    // ggml attaches a debugger as it aborts, which prints the threads and then the frames.
    "new lwp",
    "in abort|__gi_abort|ggml_abort",
    "segfault|sigsegv|sigabrt|sigbus|sigill|sigfpe|sigkill|exc_bad_access|panic|panicked|ggml_assert",
    "core|code dumped",
    "bus error",
    "trace bpt|breakpoint trap",
    "floating point exception",
    "caught|received|got|with|by signal 4|6|7|8|9|11",
    "signal killed|aborted",
    "illegal hardware? instruction",
    "access violation",
    "stack overflow|smashing",
    "double free",
    "addresssanitizer|leaksanitizer ~ heap|stack|segv|detected",
    "terminate called",
    "assertion .. failed",
    "exit|exited with? non? zero? code|status !0 #",
    "exitcode !0 #",
    "exit|exited 132|134|135|136|137|139",
    "process|runner|worker|server|kernel|engine|actor .. died",
    "has stopped working",
    "restarting kernel",
    "process has terminated",
];

const KILL: &[&str] = &[
    "killed|killing|oomkilled|oom_kill|oom_reaper|terminated|jettisoned|crashed",
    "restarting|restarted !with|at|on|in|using|from|the",
    "oom|lowmemorykiller|lmkd kill|event !disable",
    "invoked|by the|kernel? oom killer",
    "sending sigterm|sigkill",
    "memorystatus killing*",
    "stopped the? task|job|process|container|worker",
    "pod|container|job|reason|status ~ evicted",
    // Android's log puts the level before the tag, like a path.
    "i lowmemorykiller",
];

const CAUSELESS: &[&str] = &[
    "cannot allocate memory in static tls",
    "free|munmap_chunk|realloc|malloc|malloc_consolidate invalid",
    "invalid state|character|token|url|syntax|back",
    // A damaged file is no fault of the caller's.
    "invalid|bad model|gguf|split? magic|header|file|json|load !descriptor",
    "invalid rknn|onnx|gguf|model format",
    "not a? valid json|zip|gguf|onnx",
    "headertoolarge|invalidheaderdeserialization",
    "invalid start|continuation|or byte|incomplete",
    // Nor is a programming error.
    "keyerror",
    "tuple|list|string|assignment index out of range",
    "indexerror index|invalid !out .. bounds|tensor",
    "not supported between instances",
    "unsupported operand",
    "values to unpack",
    "substring not found",
    "empty sequence|iterable",
    // vLLM says these after its engine has died of something else.
    "zmqerror operation not supported",
    "failed to be inspected",
    "salloc|srun|sbatch error unable to allocate resources",
];

const OTHER_REASON: &[&str] = &[
    "permission|access is? denied",
    "operation not permitted",
    "no space left on device",
    "no such file",
    "bad file descriptor",
    "too many open files",
    "unsupported",
    "not supported|implemented",
    "invalid argument|size|alignment|flags|usage|type|handle|device|context",
    "not initialized|initialised",
    "corrupt|corrupted",
    "unknown|initialization error",
    "vk_error_unknown|errorunknown|cuda_error_unknown|cudaerrorunknown|hiperrorunknown",
    "filenotfounderror|nameerror|syntaxerror|modulenotfounderror|permissionerror|zerodivisionerror",
];

const HARMLESS: &[&str] = &[
    "error|failure|exception|crash|panic|oom|abort handler|handlers|handling|callback|rate|reporting|recovery|checking|correction|tolerance|threshold|policy|score",
    "squared|absolute|relative|standard|quantization|rounding|max|mean|avg|rms|abs|top1|top5 error",
    "on error|failure|oom",
    "fail fast|safe",
    "throughput 0 0 tokens s",
    "to complete",
    "complete usage|list|log|stack",
    "out of memory handler|handling|callback|guard|protection|retries|recovery|tests|detection|policy",
    "on|when|against|for|about out of memory",
    "when|before ~ runs|run|running out of memory",
    "gpu|device hang|fault|reset|removal|lost|timeout is? detection|handling|check|count|supported|support|enabled|disabled|method",
    // CUDA's texts for codes that name no cause.
    "peer mapping resources exhausted",
    "or operation not supported on this os",
    // ggml plans its graph again, and goes on.
    "cannot reallocate multi buffer graph",
    // Printed at every start of TensorFlow, of Ollama's runner, of llama.cpp, and of ggml on SYCL.
    "unable to register cudnn|cufft|cublas factory",
    "llm server error",
    "cannot meet free memory target",
    "cannot decode batches with this context",
    "ext_intel_free_memory is not supported",
    "could not collect",
    "socket cannot be initialized .. errno 97 address family not supported",
    "amdgpu ids no such file",
];

const ADVICE: &[&str] = &[
    "if|unless|whether|either|perhaps|maybe|possibly|probably|consider|except",
    "in case",
    "it is possible|likely",
    "to avoid|prevent|fix|solve|resolve|mitigate|reduce|diagnose",
    "avoids|avoiding|prevents|preventing",
    "risk of",
    "may|might|could|can|will|would also|sometimes|often|easily|still|likely|potentially? cause|lead|result|indicate|mean|trigger|help|fix|reduce",
    "may|might also|not? be|have|run|fail|crash|hit|get|encounter|oom|exceed|need|require|fit",
    "could|can also? be|happen|occur !safely|ignored",
    "will|would be killed|evicted",
    "likely|usually|often|typically|commonly|sometimes|not due|caused|because|means|indicates|causes|happens|occurs|related",
    "try reducing|lowering|decreasing|increasing|setting|using",
    "make sure",
    "possible|potential|likely|probable|suspected|suspect|suspecting an|a|the|cuda|gpu? oom|out|memory|device",
    "rather than",
    "no sign|signs|evidence|trace of",
    "checking|watching|testing for",
    "using|reducing|lowering|splitting|offloading|disabling|switching .. may|might|can|could|should help|reduce|avoid|fix",
    "try|run it? again",
    "when|should you",
];

const RETRY: &[&str] = &[
    "retrying",
    "retry # of #",
    "will retry|try",
    "trying again|another|next|config|candidate",
    "attempting to cast|import|use|recover",
];

const FALLBACK: &[&str] = &[
    "falling|fall|falls|fell back",
    "fallback to",
    "using ~ fallback",
    "continuing !to|would|will|may|might|could",
    "will continue",
    "proceeding without|with|anyway",
    "retried|retry .. succeeded|successfully|ok",
    "recovered|recovering from",
    "ignoring|skipping this|the? choice|config|candidate|algorithm",
    "not a failure",
    "non fatal|critical",
    "safely|be ignore|ignored",
    // Schedulers make room by putting requests back in the queue.
    "retract|retracted|retracting|retracted_reqs|preempted|preempting|requeued|requeuing",
    "put back in|into|on",
    // TensorRT passes over a tactic, and ggml plans its graph again.
    "insufficient to use tactic",
    "tactic # due to",
    "graph reserving",
    // llama.cpp ends a model's answer so, whatever errors that spoke of.
    "end of text",
];

const WORKAROUND: &[&str] = &[
    "skipping|skipped|ignoring|ignored|disabling|defaulting|switching|reverting|discarding|discarded|pruned|pruning",
    "using|used|running|trying .. instead",
    "will be? use|used|run|disabled",
    "path|kernel|fallback|cpu is|was? used|taken|succeeded",
    "stay|stays|remain|remains|kept on|in the? cpu|host|system",
    // ggml goes on with pageable memory.
    "to mlock|munlock|virtuallock|virtualunlock",
    "allocate ~ of? pinned",
];

const REMEDY: &[&str] = &[
    "evicted|flushed|rebuilt|rebuilding|recreated|recreating|resuming|restored|again|fits|settled",
    "fresh|new device|adapter|context",
    "moving ~ next",
    "using ~ cpu|batch|smaller",
    "cpu ~ instead",
];

const SERVING: &[&str] = &[
    "listening|ready|serving|throughput|decoding|generating",
    "model|weights ~ loaded",
    "running on local|http|https",
    "see the gui",
    "accepting connections|requests",
    "200 ok",
    "200 .. post",
    "post .. 200",
];

const SUCCESS: &[&str] = &[
    "done|finished|completed|complete|succeeded|success|successfully|passed|wrote|saved",
    "built|generated|executed|compiled|took|takes in? #",
    "epoch|loss|accuracy #",
    "step|iteration|iter|batch # #? ok|took",
    // A progress bar that is full.
    "100 # # # # .. s|it",
    "whisper_print_timings",
    "best|selected|chose|chosen|keeping|picked|fastest ~ config|tactic|kernel|algorithm|algo|candidate|params|plan",
    "tokens|tok|it per? s|second|sec",
    "exit|exited with? code|status 0",
];
