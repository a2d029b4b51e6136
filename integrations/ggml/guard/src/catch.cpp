// The guard's one `try`. It uses the program's own C++ runtime, through runtime.c.
#include <exception>

extern "C" {

// Null while a foreign exception is being handled.
void *faultsweep_exception_type();

// Runs `body`. If that throws, gives the exception's message to `caught` and returns false.
__attribute__((visibility("hidden"))) bool faultsweep_try(void (*body)(void *), void *body_data,
                                                          void (*caught)(void *, const char *),
                                                          void *caught_data) {
    try {
        body(body_data);
        return true;
    } catch (const std::exception &error) {
        caught(caught_data, error.what());
    } catch (...) {
        // A thread's cancellation, or another language's panic, is not ours to stop.
        if (faultsweep_exception_type() == nullptr) {
            throw;
        }
        caught(caught_data, "an exception that is not a std::exception");
    }
    return false;
}
}
