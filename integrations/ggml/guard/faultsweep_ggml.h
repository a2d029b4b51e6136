/* The guard, libfaultsweep-ggml.so, for a back end that asks for it. See docs/ggml.md. */

#ifndef FAULTSWEEP_GGML_H
#define FAULTSWEEP_GGML_H

#ifdef __cplusplus
extern "C" {
#endif

struct ggml_backend_reg;

// Guards the back end of `registry`, and returns `registry`. Null is ignored, and so is a second call.
//
// Call it before ggml asks the registry for a device. The guard may replace `free_buffer` in the
// back end's buffers, so the back end must know its own buffers by their type, not by that function.
struct ggml_backend_reg *faultsweep_ggml_guard(struct ggml_backend_reg *registry);

#ifdef __cplusplus
}
#endif

#endif
