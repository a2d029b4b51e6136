// faultsweep for C++17: owners for the handles of faultsweep.h, and exceptions for its errors.
//
// Built with -fno-exceptions, a call that would throw aborts. Pool::try_charge never does either.

#ifndef FAULTSWEEP_HPP
#define FAULTSWEEP_HPP

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <utility>

#include "faultsweep.h"

namespace faultsweep {

namespace detail {

// An exception with no text. A copy of it never allocates, so it is made as the program loads.
inline const std::runtime_error &blank_error() {
    static const std::runtime_error blank("");
    return blank;
}
// NOLINTNEXTLINE(cert-err58-cpp): a program that cannot make this cannot start.
inline const std::runtime_error &blank_error_at_load = blank_error();

// An exception with `text`, or with none if there is no memory for it.
inline std::runtime_error error_with(const char *text) {
#ifdef __cpp_exceptions
    try {
        return std::runtime_error(text);
    } catch (const std::bad_alloc &) {
        return blank_error();
    }
#else
    return std::runtime_error(text);
#endif
}

} // namespace detail

// A refusal, an injected fault or a bad argument. faultsweep_text_status(what()) gives the status
// of the first two as well, so a handler for any std::exception needs no case for this type.
//
// It can be thrown when the host has no memory left. A long text then loses its middle.
class Error : public std::runtime_error {
public:
    Error(const char *text, faultsweep_status status)
        : std::runtime_error(detail::error_with(text)), status_(status) {
        const std::size_t length = std::strlen(text), half = sizeof spare_ / 2;
        if (length < sizeof spare_) {
            std::memcpy(spare_, text, length + 1);
        } else {
            std::memcpy(spare_, text, half);
            std::memcpy(spare_ + half, text + length + 1 - half, half);
            std::memset(spare_ + half - 3, '.', 3);
        }
    }

    [[nodiscard]] const char *what() const noexcept override {
        const char *whole = std::runtime_error::what();
        return *whole != '\0' ? whole : spare_;
    }

    [[nodiscard]] faultsweep_status status() const noexcept { return status_; }

private:
    faultsweep_status status_;
    // Small enough for the runtime's emergency store of exceptions.
    char spare_[512]{};
};

namespace detail {

[[noreturn]] inline void raise_last_error(faultsweep_status status) {
#ifdef __cpp_exceptions
    throw Error(faultsweep_last_error(), status);
#else
    std::fprintf(stderr, "%s (status %d)\n", faultsweep_last_error(), status);
    std::abort();
#endif
}

} // namespace detail

// Throws unless `error` is FAULTSWEEP_OK.
inline void check(faultsweep_error error) {
    if (error != FAULTSWEEP_OK) {
        detail::raise_last_error(faultsweep_error_status(error));
    }
}

// Throws if a point fired: throw_if_fault(FAULTSWEEP_POINT("graph_compute")).
inline void throw_if_fault(faultsweep_class fault) {
    if (fault != FAULTSWEEP_CLASS_NONE) {
        detail::raise_last_error(faultsweep_class_status(fault));
    }
}

namespace detail {

template <class T, void (*Free)(T *)> struct Deleter {
    void operator()(T *handle) const noexcept { Free(handle); }
};

template <class T, void (*Free)(T *)> using Owner = std::unique_ptr<T, Deleter<T, Free>>;

} // namespace detail

// Bytes held in a pool until this is destroyed. Declare it before the memory that it stands for,
// so that it is released after that is freed.
class [[nodiscard]] Charge {
public:
    Charge() noexcept = default;
    explicit Charge(faultsweep_tally tally) noexcept : tally_(tally) {}
    Charge(const Charge &) = delete;
    Charge(Charge &&other) noexcept : tally_(std::exchange(other.tally_, {})) {}
    Charge &operator=(const Charge &) = delete;
    Charge &operator=(Charge &&other) noexcept {
        faultsweep_tally_release(std::exchange(tally_, std::exchange(other.tally_, {})));
        return *this;
    }
    ~Charge() { release(); }

    [[nodiscard]] std::uint64_t bytes() const noexcept { return faultsweep_tally_bytes(tally_); }

    // Releases the bytes now, and says how many.
    std::uint64_t release() noexcept { return faultsweep_tally_release(tally_); }

private:
    faultsweep_tally tally_{};
};

// A named limit. Its charges and children may outlive it.
class Pool {
public:
    // `flags` is 0, or FAULTSWEEP_POOL_* joined with |.
    explicit Pool(const char *name, std::uint64_t limit = FAULTSWEEP_NO_LIMIT,
                  std::uint32_t flags = 0)
        : Pool(name, limit, nullptr, flags) {}

    // Takes over a handle from faultsweep_pool_new, which reports a bad limit variable by its code.
    [[nodiscard]] static Pool adopt(faultsweep_pool *pool) noexcept { return Pool(Handle(pool)); }

    // A pool whose charges count against its own limit and this pool's.
    [[nodiscard]] Pool child(const char *name, std::uint64_t limit = FAULTSWEEP_NO_LIMIT,
                             std::uint32_t flags = 0) const {
        return {name, limit, get(), flags};
    }

    // Throws Error if the pool refuses.
    Charge charge(std::uint64_t bytes, const char *label, const char *file = __builtin_FILE(),
                  std::uint32_t line = __builtin_LINE()) const {
        faultsweep_tally tally{};
        check(faultsweep_charge_at(get(), bytes, label, file, line, &tally));
        return Charge(tally);
    }

    // Puts the bytes in `charge`, and releases what that held. If the pool refuses, `charge` is left
    // as it was, and faultsweep_last_error() has the text. It never throws, and needs no memory.
    [[nodiscard]] faultsweep_error try_charge(std::uint64_t bytes, const char *label, Charge &charge,
                                              const char *file = __builtin_FILE(),
                                              std::uint32_t line = __builtin_LINE()) const noexcept {
        faultsweep_tally tally{};
        const faultsweep_error error = faultsweep_charge_at(get(), bytes, label, file, line, &tally);
        if (error == FAULTSWEEP_OK) {
            charge = Charge(tally);
        }
        return error;
    }

    void seal() const { check(faultsweep_pool_seal(get())); }
    void unseal() const { check(faultsweep_pool_unseal(get())); }
    void set_phase(faultsweep_phase phase) const { check(faultsweep_pool_set_phase(get(), phase)); }

    [[nodiscard]] std::uint64_t limit() const { return figure(FAULTSWEEP_FIGURE_LIMIT); }
    [[nodiscard]] std::uint64_t used() const { return figure(FAULTSWEEP_FIGURE_USED); }
    [[nodiscard]] std::uint64_t peak() const { return figure(FAULTSWEEP_FIGURE_PEAK); }
    [[nodiscard]] std::uint64_t available() const { return figure(FAULTSWEEP_FIGURE_AVAILABLE); }
    [[nodiscard]] std::uint64_t refusals() const { return figure(FAULTSWEEP_FIGURE_REFUSALS); }

    // What is still held, a line for each label. Empty if nothing is.
    [[nodiscard]] std::string leaks() const {
        char *text = nullptr;
        check(faultsweep_pool_leaks(get(), &text));
        const detail::Owner<char, faultsweep_text_free> owner(text);
        return text != nullptr ? text : "";
    }

    // For the C functions.
    [[nodiscard]] const faultsweep_pool *get() const noexcept { return pool_.get(); }

private:
    using Handle = detail::Owner<faultsweep_pool, faultsweep_pool_free>;

    explicit Pool(Handle pool) noexcept : pool_(std::move(pool)) {}

    Pool(const char *name, std::uint64_t limit, const faultsweep_pool *parent,
         std::uint32_t flags) {
        faultsweep_pool *pool = nullptr;
        check(faultsweep_pool_new(name, limit, parent, flags, &pool));
        pool_.reset(pool);
    }

    [[nodiscard]] std::uint64_t figure(faultsweep_figure which) const {
        std::uint64_t value = 0;
        check(faultsweep_pool_figure(get(), which, &value));
        return value;
    }

    Handle pool_;
};

// Where a swept function puts its result.
class Result {
public:
    explicit Result(faultsweep_result *result) noexcept : result_(result) {}

    // Results must match byte for byte.
    void append(const void *bytes, std::size_t size) const {
        check(faultsweep_result_append(result_, bytes, size));
    }

private:
    faultsweep_result *result_;
};

// What a sweep found.
class [[nodiscard]] Report {
public:
    [[nodiscard]] bool passed() const noexcept { return passed_; }
    [[nodiscard]] std::string summary() const { return faultsweep_report_summary(report_.get()); }

    [[nodiscard]] std::uint64_t count(faultsweep_verdict verdict) const {
        std::uint64_t trials = 0;
        check(faultsweep_report_count(report_.get(), verdict, &trials));
        return trials;
    }

private:
    friend class Sweep;
    Report(faultsweep_report *report, bool passed) noexcept : report_(report), passed_(passed) {}

    detail::Owner<faultsweep_report, faultsweep_report_free> report_;
    bool passed_;
};

// Fails every charge and point that a function reaches. See faultsweep_sweep_run.
class Sweep {
public:
    // `flags` is 0, or FAULTSWEEP_SWEEP_* joined with |.
    explicit Sweep(std::uint32_t flags = 0) {
        faultsweep_sweep *sweep = nullptr;
        check(faultsweep_sweep_new(flags, &sweep));
        sweep_.reset(sweep);
    }

    Sweep &fault(faultsweep_class fault) { return set(faultsweep_sweep_add_fault, fault); }
    Sweep &mode(faultsweep_mode mode) { return set(faultsweep_sweep_add_mode, mode); }
    Sweep &only(const char *glob) { return set(faultsweep_sweep_add_only, glob); }
    Sweep &hits(faultsweep_hits hits) { return set(faultsweep_sweep_set_hits, hits); }
    Sweep &timeout(double seconds) { return set(faultsweep_sweep_set_timeout, seconds); }

    // `body` takes a Result and returns a ggml_status. An exception that leaves it is a crash, as
    // it would be in ggml's C. Throws Error if nothing could be tested.
    template <class Body> Report run(Body body) const {
        // NOLINTNEXTLINE(bugprone-exception-escape): it ends the trial, which is the finding.
        const auto call = [](void *data, faultsweep_result *result) noexcept -> faultsweep_status {
            return (*static_cast<Body *>(data))(Result(result));
        };
        faultsweep_report *report = nullptr;
        const faultsweep_error error = faultsweep_sweep_run(sweep_.get(), call, &body, &report);
        if (error != FAULTSWEEP_ERROR_FINDINGS) {
            check(error);
        }
        return {report, error == FAULTSWEEP_OK};
    }

private:
    template <class T> Sweep &set(faultsweep_error (*setter)(faultsweep_sweep *, T), T value) {
        check(setter(sweep_.get(), value));
        return *this;
    }

    detail::Owner<faultsweep_sweep, faultsweep_sweep_free> sweep_;
};

} // namespace faultsweep

#endif
