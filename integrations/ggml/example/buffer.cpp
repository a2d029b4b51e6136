// Buffers, and the safe pattern for entry points that return nothing.
//
// set_tensor and get_tensor cannot report a failure, and their caller goes on as if the bytes had
// arrived. Keeping the error for the next graph is too late for a read: its garbage has been served.
// So a copy must not be able to fail for lack of memory:
//
// 1. alloc_buffer, which can fail, reserves the least that a copy needs: a small staging block.
// 2. A copy may ask for a larger one to go faster. If anything about that fails, it starts over
//    with the reserved block.
//
// On a real device, a copy that fails even so must log the error and abort. It must never return.
#include <algorithm>
#include <cstring>
#include <mutex>

#include "example.hpp"

namespace example {
namespace {

constexpr std::size_t reserved_staging = std::size_t{4} << 10;
constexpr std::size_t largest_staging = std::size_t{4} << 20;

struct Buffer {
    Block own_memory;
    // For weights that stay in the host's memory, which the device has mapped.
    faultsweep::Charge mapping;
    char *base = nullptr;

    std::mutex staging_lock;
    Block staging{pools().staging.charge(reserved_staging, "reserved staging")};
};

Buffer &state(ggml_backend_buffer_t buffer) { return *static_cast<Buffer *>(buffer->context); }

void copy_through(const Block &staging, char *to, const char *from, std::size_t size) noexcept {
    for (std::size_t done = 0; done < size; done += staging.size()) {
        const std::size_t piece = std::min(staging.size(), size - done);
        std::memcpy(staging.data(), from + done, piece);
        std::memcpy(to + done, staging.data(), piece);
    }
}

bool try_fast_copy(char *to, const char *from, std::size_t size) noexcept {
    // A refusal is routine here, so this uses the form that does not throw, and logs nothing.
    faultsweep::Charge charge;
    if (pools().staging.try_charge(std::min(size, largest_staging), "staging", charge) != FAULTSWEEP_OK) {
        return false;
    }
    try {
        const Block staging(std::move(charge));
        faultsweep::throw_if_fault(FAULTSWEEP_POINT("map_staging"));
        copy_through(staging, to, from, size);
        return true;
    } catch (const std::exception &) {
        return false;
    }
}

void copy(Buffer &buffer, void *target, const void *source, std::size_t size) noexcept {
    auto *to = static_cast<char *>(target);
    const auto *from = static_cast<const char *>(source);
    if (size <= reserved_staging || !try_fast_copy(to, from, size)) {
        const std::lock_guard<std::mutex> lock(buffer.staging_lock);
        copy_through(buffer.staging, to, from, size);
    }
}

char *address(const ggml_tensor *tensor, std::size_t offset) {
    return static_cast<char *>(tensor->data) + offset;
}

// Hands `made` over to ggml, which frees it through the table.
ggml_backend_buffer_t publish(std::unique_ptr<Buffer> made, std::size_t size) {
    ggml_backend_buffer_i table{};
    table.free_buffer = [](ggml_backend_buffer_t buffer) { delete &state(buffer); };
    table.get_base = [](ggml_backend_buffer_t buffer) -> void * { return state(buffer).base; };
    table.set_tensor = [](ggml_backend_buffer_t buffer, ggml_tensor *tensor, const void *data,
                          std::size_t offset, std::size_t bytes) {
        copy(state(buffer), address(tensor, offset), data, bytes);
    };
    table.get_tensor = [](ggml_backend_buffer_t buffer, const ggml_tensor *tensor, void *data,
                          std::size_t offset, std::size_t bytes) {
        copy(state(buffer), data, address(tensor, offset), bytes);
    };
    table.memset_tensor = [](ggml_backend_buffer_t, ggml_tensor *tensor, std::uint8_t value,
                             std::size_t offset, std::size_t bytes) {
        std::memset(address(tensor, offset), value, bytes);
    };
    table.clear = [](ggml_backend_buffer_t buffer, std::uint8_t value) {
        std::memset(state(buffer).base, value, buffer->size);
    };
    ggml_backend_buffer_t buffer = ggml_backend_buffer_init(buffer_type(), table, made.get(), size);
    static_cast<void>(made.release());
    return buffer;
}

// Null is all that this can return, so the log has to carry the cause.
ggml_backend_buffer_t alloc_buffer(ggml_backend_buffer_type_t, std::size_t size) noexcept try {
    auto made = std::make_unique<Buffer>();
    made->own_memory = Block(pools().device.charge(size, "device buffer"));
    made->base = made->own_memory.data();
    return publish(std::move(made), size);
} catch (const std::exception &error) {
    report("alloc_buffer", error);
    return nullptr;
}

} // namespace

ggml_backend_buffer_t buffer_from_host_ptr(ggml_backend_dev_t, void *memory, std::size_t size,
                                           std::size_t) noexcept try {
    auto made = std::make_unique<Buffer>();
    made->mapping = pools().host_weight.charge(size, "host weight");
    made->base = static_cast<char *>(memory);
    return publish(std::move(made), size);
} catch (const std::exception &error) {
    report("buffer_from_host_ptr", error);
    return nullptr;
}

ggml_backend_buffer_type_t buffer_type() {
    static ggml_backend_buffer_type type = [] {
        ggml_backend_buffer_type made{};
        made.iface.get_name = [](ggml_backend_buffer_type_t) { return device_name; };
        made.iface.alloc_buffer = alloc_buffer;
        made.iface.get_alignment = [](ggml_backend_buffer_type_t) -> std::size_t { return 32; };
        made.device = device();
        return made;
    }();
    return &type;
}

} // namespace example
