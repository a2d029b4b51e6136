// Computation. graph_compute returns a status, so all the work that can fail is done inside it.
#include <ggml-cpu.h>

#include "example.hpp"

namespace example {
namespace {

// What a real device would need to describe one operation.
constexpr std::size_t bytes_per_command = 256;

// The work is complete when this returns. A back end that queues it would wait here too, or else
// `synchronize`, which returns nothing, would be the first to learn of a failure.
ggml_status graph_compute(ggml_backend_t, ggml_cgraph *graph) noexcept try {
    pools().device.set_phase(FAULTSWEEP_PHASE_COMPUTE);
    ggml_cplan plan = ggml_graph_plan(graph, 1, nullptr);
    const auto commands = static_cast<std::size_t>(ggml_graph_n_nodes(graph));
    const Block arena(pools().arena.charge(plan.work_size + commands * bytes_per_command, "transient arena"));
    plan.work_data = reinterpret_cast<std::uint8_t *>(arena.data());

    faultsweep::throw_if_fault(FAULTSWEEP_POINT("submit"));
    const ggml_status status = ggml_graph_compute(graph, &plan);
    faultsweep::throw_if_fault(FAULTSWEEP_POINT("wait"));
    return status;
} catch (const std::exception &error) {
    return report("graph_compute", error);
}

} // namespace

ggml_backend_t init_backend(ggml_backend_dev_t device, const char *) noexcept try {
    static ggml_guid guid = {0x6f, 0x1c, 0x52, 0xe9, 0x0b, 0x74, 0x4d, 0xa3,
                             0x98, 0x2e, 0xc5, 0x17, 0x3a, 0xd0, 0x81, 0x46};
    faultsweep::throw_if_fault(FAULTSWEEP_POINT("create_queue"));
    auto *backend = new ggml_backend{};
    backend->guid = &guid;
    backend->iface.get_name = [](ggml_backend_t) { return device_name; };
    backend->iface.free = [](ggml_backend_t self) { delete self; };
    backend->iface.graph_compute = graph_compute;
    backend->device = device;
    return backend;
} catch (const std::exception &error) {
    report("init_backend", error);
    return nullptr;
}

} // namespace example
