// The plug-in's entry point, its registry and its one device.
#include <ggml-cpu.h>

#include "example.hpp"

namespace example {

const Pools &pools() {
    static const Pools all;
    return all;
}

namespace {

// The program sizes its model by these figures, so they are the pool's.
void get_memory(ggml_backend_dev_t, std::size_t *free, std::size_t *total) {
    *free = pools().device.available();
    *total = pools().device.limit();
}

void get_props(ggml_backend_dev_t self, ggml_backend_dev_props *properties) {
    properties->name = ggml_backend_dev_name(self);
    properties->description = ggml_backend_dev_description(self);
    properties->type = ggml_backend_dev_type(self);
    properties->caps.buffer_from_host_ptr = true;
    get_memory(self, &properties->memory_free, &properties->memory_total);
}

ggml_backend_reg_t registry() {
    static ggml_backend_reg one = [] {
        ggml_backend_reg made{};
        made.api_version = GGML_BACKEND_API_VERSION;
        made.iface.get_name = [](ggml_backend_reg_t) { return "EXAMPLE"; };
        made.iface.get_device_count = [](ggml_backend_reg_t) -> std::size_t { return 1; };
        made.iface.get_device = [](ggml_backend_reg_t, std::size_t) { return device(); };
        return made;
    }();
    return &one;
}

// With a limit variable that is not a size, ggml goes on without this back end.
ggml_backend_reg_t start() noexcept try {
#ifndef FAULTSWEEP_NO_POINTS
    faultsweep::check(faultsweep_enable_injection());
#endif
    pools();
    ggml_cpu_init();
    return registry();
} catch (const std::exception &error) {
    report("start", error);
    return nullptr;
}

} // namespace

ggml_backend_dev_t device() {
    static ggml_backend_device one = [] {
        ggml_backend_device made{};
        made.iface.get_name = [](ggml_backend_dev_t) { return device_name; };
        made.iface.get_description = [](ggml_backend_dev_t) { return "faultsweep's simulated device"; };
        made.iface.get_memory = get_memory;
        made.iface.get_type = [](ggml_backend_dev_t) { return GGML_BACKEND_DEVICE_TYPE_GPU; };
        made.iface.get_props = get_props;
        made.iface.init_backend = init_backend;
        made.iface.get_buffer_type = [](ggml_backend_dev_t) { return buffer_type(); };
        made.iface.buffer_from_host_ptr = buffer_from_host_ptr;
        made.iface.supports_op = [](ggml_backend_dev_t, const ggml_tensor *operation) {
            return ggml_backend_dev_supports_op(ggml_backend_reg_dev_get(ggml_backend_cpu_reg(), 0), operation);
        };
        made.iface.supports_buft = [](ggml_backend_dev_t, ggml_backend_buffer_type_t type) {
            return type == buffer_type();
        };
        made.reg = registry();
        return made;
    }();
    return &one;
}

} // namespace example

GGML_BACKEND_DL_IMPL(example::start)
