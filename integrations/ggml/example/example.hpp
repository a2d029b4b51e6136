// A ggml back end for a device that is simulated in host memory, with ggml's CPU code as its kernels.
//
// Everything else is as on a real device: ggml cannot touch its memory, copies go through staging,
// and each graph needs an arena. Each FAULTSWEEP_POINT stands where a driver call could fail.
#pragma once

#include <ggml-backend-impl.h>

#include <cstdio>
#include <faultsweep.hpp>
#include <memory>
#include <new>

namespace example {

constexpr const char *device_name = "EXAMPLE0";

// A charge counts against its own pool and against the device's.
struct Pools {
    // GGML_EXAMPLE_POOL_LIMIT_MB, or else GGML_POOL_LIMIT_MB, lowers the 8 GiB.
    faultsweep::Pool device{"example", std::uint64_t{8} << 30, FAULTSWEEP_POOL_ENV};
    // GGML_EXAMPLE_TRANSIENT_ARENA_LIMIT_MB
    faultsweep::Pool arena = child("transient_arena");
    // GGML_EXAMPLE_STAGING_LIMIT_MB
    faultsweep::Pool staging = child("staging");
    // GGML_EXAMPLE_HOST_WEIGHT_LIMIT_MB
    faultsweep::Pool host_weight = child("host_weight");

private:
    faultsweep::Pool child(const char *name) const {
        return device.child(name, FAULTSWEEP_NO_LIMIT, FAULTSWEEP_POOL_ENV);
    }
};

// Throws at its first call if a limit variable is not a size.
const Pools &pools();

// Memory with its charge.
class Block {
public:
    static constexpr std::size_t alignment = 64;

    Block() = default;
    // Throws std::bad_alloc if the pool had room and the driver has none.
    explicit Block(faultsweep::Charge charge)
        : charge_(std::move(charge)), size_(charge_.bytes()),
          memory_(::operator new(size_, std::align_val_t{alignment})) {}

    [[nodiscard]] char *data() const noexcept { return static_cast<char *>(memory_.get()); }
    [[nodiscard]] std::size_t size() const noexcept { return size_; }

private:
    struct Free {
        void operator()(void *memory) const noexcept {
            ::operator delete(memory, std::align_val_t{alignment});
        }
    };

    // First, so that it is released after the memory is freed.
    faultsweep::Charge charge_;
    std::size_t size_ = 0;
    std::unique_ptr<void, Free> memory_;
};

// What every entry point does with an exception: it logs the text, which holds the token or the
// driver's code, and has the classifier pick the status.
inline ggml_status report(const char *entry_point, const std::exception &error) noexcept {
    std::fprintf(stderr, "%s: %s: %s\n", device_name, entry_point, error.what());
    return static_cast<ggml_status>(faultsweep_text_status(error.what()));
}

ggml_backend_dev_t device();
ggml_backend_buffer_type_t buffer_type();
ggml_backend_buffer_t buffer_from_host_ptr(ggml_backend_dev_t device, void *memory, std::size_t size,
                                           std::size_t largest_tensor) noexcept;
ggml_backend_t init_backend(ggml_backend_dev_t device, const char *parameters) noexcept;

} // namespace example
