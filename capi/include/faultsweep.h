/* faultsweep: memory pools, failure classes, fault points and a sweep. See docs/c-api.md.
 *
 * libfaultsweep has all of it. libfaultsweep-core lacks faultsweep_sweep_*, faultsweep_result_*
 * and faultsweep_report_*.
 *
 * Text ends in a NUL, is UTF-8, and is copied. A pointer may be null only where that is said;
 * elsewhere null gives FAULTSWEEP_ERROR_NULL. An out-parameter is written even after an error. */

#ifndef FAULTSWEEP_H
#define FAULTSWEEP_H

/* Made by cbindgen. To update: UPDATE_HEADER=1 cargo test -p faultsweep-capi --test header */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The limit of a pool that only counts.
#define FAULTSWEEP_NO_LIMIT UINT64_MAX

// A pool's flag: `GGML_POOL_LIMIT_MB`, or the variable named after the pool, may lower its limit.
#define FAULTSWEEP_POOL_ENV 1

// A pool's flag: its limit is a rule, not a shortage, and refuses with `POOL_POLICY_REFUSED`.
#define FAULTSWEEP_POOL_POLICY 2

// A sweep's flag: call a second time in each trial, with the fault gone, to find poisoned state.
#define FAULTSWEEP_SWEEP_RETRY 1

// A sweep's flag: the callback may keep charges with no fault, as a cache does.
#define FAULTSWEEP_SWEEP_ALLOW_RETAINED 2

// A sweep's flag: compare no result. Success is then `unchecked`.
#define FAULTSWEEP_SWEEP_STATUS_ONLY 4

// A sweep's flag: do not pass if a point is declared that no run reached.
#define FAULTSWEEP_SWEEP_REQUIRE_ALL_POINTS 8

// A named limit, and the bytes charged against it. Any thread may use it.
typedef struct faultsweep_pool faultsweep_pool;

// The trials of a sweep.
typedef struct faultsweep_report faultsweep_report;

// Where a callback puts its result.
typedef struct faultsweep_result faultsweep_result;

// A sweep's options.
typedef struct faultsweep_sweep faultsweep_sweep;

// `FAULTSWEEP_OK` or a `FAULTSWEEP_ERROR_*`. No error has the value of a `ggml_status`.
typedef int32_t faultsweep_error;

// The cause of a failure: a `FAULTSWEEP_CLASS_*`. Only `FAULTSWEEP_CLASS_NONE` is 0.
typedef int32_t faultsweep_class;

// Whose numbers a code is in: a `FAULTSWEEP_API_*`.
typedef int32_t faultsweep_api;

// A `FAULTSWEEP_STATUS_*`. The values are those of `enum ggml_status`.
typedef int32_t faultsweep_status;

// What `FAULTSWEEP_POINT` keeps in a static. Only that macro should touch it.
typedef struct faultsweep_point {
  // Whether a rule may fire here.
  bool armed;
  // The line in `file`.
  uint32_t line;
  // The name that rules use.
  const char *name;
  // The source file.
  const char *file;
} faultsweep_point;

// What a back end is doing: a `FAULTSWEEP_PHASE_*`.
typedef int32_t faultsweep_phase;

// One of a pool's numbers: a `FAULTSWEEP_FIGURE_*`.
typedef int32_t faultsweep_figure;

// Bytes held in a pool until they are released. It can be copied, and one that is all zeros holds
// nothing.
typedef struct faultsweep_tally {
  // For the library alone.
  uint64_t opaque;
} faultsweep_tally;

// What reached the caller in one trial: a `FAULTSWEEP_VERDICT_*`.
typedef int32_t faultsweep_verdict;

// How long a fault lasts: a `FAULTSWEEP_MODE_*`.
typedef int32_t faultsweep_mode;

// Which of a site's calls get a trial: a `FAULTSWEEP_HITS_*`.
typedef int32_t faultsweep_hits;

// Runs the back end once, and returns the status that its caller would get.
typedef faultsweep_status (*faultsweep_callback)(void *data, struct faultsweep_result *result);

// No failure.
#define FAULTSWEEP_CLASS_NONE 0

// Device or host memory, or a pool, is exhausted.
#define FAULTSWEEP_CLASS_OUT_OF_MEMORY 1

// A reset, a hang, or an error that kills the context.
#define FAULTSWEEP_CLASS_DEVICE_LOST 2

// No device, driver or library.
#define FAULTSWEEP_CLASS_UNAVAILABLE 3

// An operation, type or architecture that the back end lacks.
#define FAULTSWEEP_CLASS_UNSUPPORTED 4

// A bad value, shape or configuration.
#define FAULTSWEEP_CLASS_INVALID_ARGUMENT 5

// A failure that shows no cause.
#define FAULTSWEEP_CLASS_FAILED 6

// `VkResult`.
#define FAULTSWEEP_API_VULKAN 1

// `enum ggml_status`.
#define FAULTSWEEP_API_GGML 2

// The result of `llama_decode`.
#define FAULTSWEEP_API_LLAMA_DECODE 3

// `cudaError_t`.
#define FAULTSWEEP_API_CUDA_RUNTIME 4

// `CUresult`.
#define FAULTSWEEP_API_CUDA_DRIVER 5

// `cublasStatus_t`.
#define FAULTSWEEP_API_CUBLAS 6

// `cudnnStatus_t`.
#define FAULTSWEEP_API_CUDNN 7

// `hipError_t`.
#define FAULTSWEEP_API_HIP 8

// `hsa_status_t`.
#define FAULTSWEEP_API_HSA 9

// `MTLCommandBufferError`.
#define FAULTSWEEP_API_METAL 10

// `ur_result_t`.
#define FAULTSWEEP_API_SYCL 11

// `ze_result_t`.
#define FAULTSWEEP_API_LEVEL_ZERO 12

// OpenCL's `cl_int` results.
#define FAULTSWEEP_API_OPENCL 13

// An `HRESULT`.
#define FAULTSWEEP_API_DIRECTX 14

// `iree_status_code_t`.
#define FAULTSWEEP_API_IREE 15

// `errno`, with Linux's numbers.
#define FAULTSWEEP_API_ERRNO 16

// A Win32 error or an `NTSTATUS`.
#define FAULTSWEEP_API_WINDOWS 17

// `aclError`, of Huawei's Ascend.
#define FAULTSWEEP_API_ASCEND 18

// The results of Rockchip's RKNN runtime.
#define FAULTSWEEP_API_RKNN 19

// The call did its job.
#define FAULTSWEEP_OK 0

// A pointer that is needed was null.
#define FAULTSWEEP_ERROR_NULL 10

// Text was not UTF-8.
#define FAULTSWEEP_ERROR_UTF8 11

// An argument, or a variable in the environment, has a value that means nothing.
#define FAULTSWEEP_ERROR_INVALID 12

// A bug in faultsweep.
#define FAULTSWEEP_ERROR_INTERNAL 13

// The pool, or one above it, has no room.
#define FAULTSWEEP_ERROR_POOL_EXHAUSTED 20

// The limit in the way is a policy, which a client should not read as out-of-memory.
#define FAULTSWEEP_ERROR_POOL_POLICY_REFUSED 21

// The pool, or one above it, is sealed.
#define FAULTSWEEP_ERROR_POOL_SEALED 22

// A sweep did not pass.
#define FAULTSWEEP_ERROR_FINDINGS 30

// A sweep could test nothing.
#define FAULTSWEEP_ERROR_UNTESTABLE 31

// Loading a model and reserving its buffers. A root pool starts here.
#define FAULTSWEEP_PHASE_LOAD 1

// Running a graph.
#define FAULTSWEEP_PHASE_COMPUTE 2

// Its own limit in bytes, or `FAULTSWEEP_NO_LIMIT`.
#define FAULTSWEEP_FIGURE_LIMIT 1

// The bytes charged to it and the pools below it.
#define FAULTSWEEP_FIGURE_USED 2

// The most that has been used.
#define FAULTSWEEP_FIGURE_PEAK 3

// The least room in it or any pool above it.
#define FAULTSWEEP_FIGURE_AVAILABLE 4

// How many charges to it and the pools below it were refused.
#define FAULTSWEEP_FIGURE_REFUSALS 5

// Memory ran out.
#define FAULTSWEEP_STATUS_ALLOC_FAILED -2

// Any other failure.
#define FAULTSWEEP_STATUS_FAILED -1

// The work was done.
#define FAULTSWEEP_STATUS_SUCCESS 0

// The caller asked to stop.
#define FAULTSWEEP_STATUS_ABORTED 1

// Past the time limit.
#define FAULTSWEEP_VERDICT_HUNG 1

// Died of a signal.
#define FAULTSWEEP_VERDICT_CRASHED 2

// Claimed success with a wrong result.
#define FAULTSWEEP_VERDICT_SWALLOWED 3

// Answered wrongly, or kept failing, after the fault had gone.
#define FAULTSWEEP_VERDICT_POISONED 4

// Failed with another status than the fault's.
#define FAULTSWEEP_VERDICT_MISREPORTED 5

// Kept a charge that a run with no fault releases.
#define FAULTSWEEP_VERDICT_LEAKED 6

// The fault never fired.
#define FAULTSWEEP_VERDICT_UNREACHED 7

// Failed with the fault's status: a pass.
#define FAULTSWEEP_VERDICT_REPORTED 8

// Succeeded with the right result: a pass.
#define FAULTSWEEP_VERDICT_RECOVERED 9

// Succeeded, and no result was compared: neither a finding nor a pass.
#define FAULTSWEEP_VERDICT_UNCHECKED 10

// One call fails.
#define FAULTSWEEP_MODE_ONCE 1

// That site fails from that hit on.
#define FAULTSWEEP_MODE_REPEAT 2

// Every charge, or every point, fails from that hit on.
#define FAULTSWEEP_MODE_PERSISTENT 3

// The first.
#define FAULTSWEEP_HITS_FIRST 1

// The last.
#define FAULTSWEEP_HITS_LAST 2

// Each one.
#define FAULTSWEEP_HITS_ALL 3

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Classifies the text of a known failure, so `*cause` is never `FAULTSWEEP_CLASS_NONE`.
//
// `lacks_token` may be null. It is set if the text speaks of memory but has no token, code or
// known message, as a refusal in prose does. Text that is not UTF-8 gives
// `FAULTSWEEP_ERROR_UTF8`, and is classified all the same.
faultsweep_error faultsweep_classify(const char *text, faultsweep_class *cause, bool *lacks_token);

// Classifies a code of `api`. Success is `FAULTSWEEP_CLASS_NONE`, and an unknown number is
// `FAULTSWEEP_CLASS_FAILED`.
faultsweep_error faultsweep_classify_code(faultsweep_api api,
                                          int64_t code,
                                          faultsweep_class *cause);

// The status of a class. A number that is no class gives `FAULTSWEEP_STATUS_FAILED`.
faultsweep_status faultsweep_class_status(faultsweep_class cause);

// The status of a known failure's text, in any encoding. It is never
// `FAULTSWEEP_STATUS_SUCCESS`, even for null.
faultsweep_status faultsweep_text_status(const char *text);

// The status of a code of `api`. A number that is no API gives `FAULTSWEEP_STATUS_FAILED`.
faultsweep_status faultsweep_code_status(faultsweep_api api, int64_t code);

// The text of this thread's last error, refusal or injected fault. It is never null, and lasts
// until the next one. A refusal's text ends in its token.
const char *faultsweep_last_error(void);

// The status that a back end's caller should get after `error`.
faultsweep_status faultsweep_error_status(faultsweep_error error);

// Frees text that this library handed over. Null is ignored.
void faultsweep_text_free(char *text);

// For `FAULTSWEEP_POINT`: makes a point known. It must stay in place until it is retracted.
faultsweep_error faultsweep_point_declare(const struct faultsweep_point *point);

// For `FAULTSWEEP_POINT`: disarms a point whose module is going away.
faultsweep_error faultsweep_point_retract(const struct faultsweep_point *point);

// For `FAULTSWEEP_POINT`: asks the rules about an armed point.
faultsweep_class faultsweep_point_hit(const struct faultsweep_point *point);

// Makes a pool of `limit` bytes, whose charges count against `parent` too unless that is null.
//
// `flags` is 0, or `FAULTSWEEP_POOL_*` joined with `|`. A limit variable that is not a size gives
// `FAULTSWEEP_ERROR_INVALID`.
faultsweep_error faultsweep_pool_new(const char *name,
                                     uint64_t limit,
                                     const struct faultsweep_pool *parent,
                                     uint32_t flags,
                                     struct faultsweep_pool **pool);

// Frees the handle. The pool lasts while it has tallies or children. Null is ignored.
void faultsweep_pool_free(struct faultsweep_pool *pool);

// Refuses every later non-empty charge, here and below, with `POOL_SEALED`.
faultsweep_error faultsweep_pool_seal(const struct faultsweep_pool *pool);

// Lifts this pool's own seal.
faultsweep_error faultsweep_pool_unseal(const struct faultsweep_pool *pool);

// Sets the phase that refusals name, here and below.
faultsweep_error faultsweep_pool_set_phase(const struct faultsweep_pool *pool,
                                           faultsweep_phase phase);

// Reads one of the pool's figures.
faultsweep_error faultsweep_pool_figure(const struct faultsweep_pool *pool,
                                        faultsweep_figure figure,
                                        uint64_t *value);

// Reads the live bytes of `label`, here and below.
faultsweep_error faultsweep_pool_label_bytes(const struct faultsweep_pool *pool,
                                             const char *label,
                                             uint64_t *bytes);

// Lists what is still held, here and below, a line for each label. `*leaks` is null if nothing
// is. Free it with `faultsweep_text_free`.
faultsweep_error faultsweep_pool_leaks(const struct faultsweep_pool *pool, char **leaks);

// Charges `bytes` to the pool and each one above it. `FAULTSWEEP_CHARGE` fills in `file` and `line`.
//
// A refusal charges nothing, leaves `*tally` empty, and gives a `FAULTSWEEP_ERROR_POOL_*`.
// Neither needs memory from the host: a new label that finds none is cut short.
faultsweep_error faultsweep_charge_at(const struct faultsweep_pool *pool,
                                      uint64_t bytes,
                                      const char *label,
                                      const char *file,
                                      uint32_t line,
                                      struct faultsweep_tally *tally);

// The bytes that the tally holds, which is 0 after its release.
uint64_t faultsweep_tally_bytes(struct faultsweep_tally tally);

// Releases the bytes, and says how many. A later call, with any copy and from any thread, does
// nothing and gives 0.
uint64_t faultsweep_tally_release(struct faultsweep_tally tally);

// Lets the `faultsweep` command and `FAULTSWEEP_RULES` fail this program's charges and points.
//
// Until this is called they have no effect. A bad rule gives `FAULTSWEEP_ERROR_INVALID`.
// `faultsweep_sweep_run` does not need it.
//
// The core library has no injector, and borrows the command's. If `FAULTSWEEP_RULES` is set without
// the command, it gives `FAULTSWEEP_ERROR_INVALID`, and pools work as usual.
faultsweep_error faultsweep_enable_injection(void);

// The findings with their files and lines, the counts, and the points that no run reached.
// It lasts as long as the report. A null report gives empty text.
const char *faultsweep_report_summary(const struct faultsweep_report *report);

// Counts the trials with `verdict`.
faultsweep_error faultsweep_report_count(const struct faultsweep_report *report,
                                         faultsweep_verdict verdict,
                                         uint64_t *count);

// Frees a report. Null is ignored.
void faultsweep_report_free(struct faultsweep_report *report);

// Makes a sweep of the first and last hit of every site, in every mode.
//
// `flags` is 0, or `FAULTSWEEP_SWEEP_*` joined with `|`.
faultsweep_error faultsweep_sweep_new(uint32_t flags, struct faultsweep_sweep **sweep);

// Frees a sweep. Null is ignored.
void faultsweep_sweep_free(struct faultsweep_sweep *sweep);

// Adds a class to try. With none added: out-of-memory, device-lost, unavailable and failed.
faultsweep_error faultsweep_sweep_add_fault(struct faultsweep_sweep *sweep, faultsweep_class fault);

// Adds a mode to try. With none added: all.
faultsweep_error faultsweep_sweep_add_mode(struct faultsweep_sweep *sweep, faultsweep_mode mode);

// Adds a glob for the labels and point names to sweep. With none added: all.
faultsweep_error faultsweep_sweep_add_only(struct faultsweep_sweep *sweep, const char *glob);

// Tries these hits of each site, in place of the first and the last.
faultsweep_error faultsweep_sweep_set_hits(struct faultsweep_sweep *sweep, faultsweep_hits hits);

// Calls a run hung after this long, in place of a few times the baselines and at least 20 s.
faultsweep_error faultsweep_sweep_set_timeout(struct faultsweep_sweep *sweep, double seconds);

// Adds `size` bytes to the callback's result. Results must match byte for byte.
faultsweep_error faultsweep_result_append(struct faultsweep_result *result,
                                          const void *bytes,
                                          size_t size);

// Fails every charge and point that `callback` reaches, one trial at a time.
//
// Each call of it is made in a fork, so start threads and open devices inside it, and let no other
// thread use this library meanwhile. `data` is passed on, and may be null.
//
// Gives `FAULTSWEEP_OK` only if the sweep passed. After `FAULTSWEEP_ERROR_FINDINGS` the last error
// is the summary. With either, `*report` is set, unless `report` is null.
faultsweep_error faultsweep_sweep_run(const struct faultsweep_sweep *sweep,
                                      faultsweep_callback callback,
                                      void *data,
                                      struct faultsweep_report **report);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* FAULTSWEEP_H */

#include "faultsweep_macros.h"
