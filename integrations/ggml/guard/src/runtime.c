// Passes catch.cpp's calls of the C++ runtime on to the copy that ggml uses.
//
// The guard cannot link a runtime. A preloaded libstdc++ would displace a newer one that the program
// brings, and a private copy would not share its record of the exceptions in flight.
#include <stdbool.h>
#include <string.h>
#include <unwind.h>

#pragma GCC visibility push(hidden)

typedef _Unwind_Reason_Code personality(int, _Unwind_Action, _Unwind_Exception_Class,
                                        struct _Unwind_Exception *, struct _Unwind_Context *);

static struct {
    personality *personality;
    void *(*begin_catch)(void *);
    void (*end_catch)(void);
    void (*rethrow)(void);
    void *(*exception_type)(void);
} runtime;

// A copy of typeid(std::exception): its table of methods and its name, by which types are compared.
void *exception_type_info[2] __asm__("_ZTISt9exception");

// Looks the runtime up with `find`, and says whether all of it was there. Call it until it was.
bool faultsweep_find_runtime(void *(*find)(const void *, const char *), const void *code) {
    const void *type_info = find(code, "_ZTISt9exception");
    personality *found = (personality *)find(code, "__gxx_personality_v0");
    runtime.begin_catch = (void *(*)(void *))find(code, "__cxa_begin_catch");
    runtime.end_catch = (void (*)(void))find(code, "__cxa_end_catch");
    runtime.rethrow = (void (*)(void))find(code, "__cxa_rethrow");
    runtime.exception_type = (void *(*)(void))find(code, "__cxa_current_exception_type");
    if (!type_info || !found || !runtime.begin_catch || !runtime.end_catch || !runtime.rethrow ||
        !runtime.exception_type) {
        return false;
    }
    memcpy(exception_type_info, type_info, sizeof exception_type_info);
    __atomic_store_n(&runtime.personality, found, __ATOMIC_RELEASE);
    return true;
}

void *faultsweep_exception_type(void) { return runtime.exception_type(); }

// NOLINTBEGIN(bugprone-reserved-identifier): these are the names that a C++ compiler calls.

// With no runtime, nothing is caught.
_Unwind_Reason_Code __gxx_personality_v0(int version, _Unwind_Action actions,
                                         _Unwind_Exception_Class kind,
                                         struct _Unwind_Exception *exception,
                                         struct _Unwind_Context *context) {
    personality *real = __atomic_load_n(&runtime.personality, __ATOMIC_ACQUIRE);
    return real ? real(version, actions, kind, exception, context) : _URC_CONTINUE_UNWIND;
}

void *__cxa_begin_catch(void *exception) { return runtime.begin_catch(exception); }

void __cxa_end_catch(void) { runtime.end_catch(); }

void __cxa_rethrow(void) { runtime.rethrow(); }

// Clang calls std::terminate if ending a catch throws.
void terminate(void) __asm__("_ZSt9terminatev");
void terminate(void) { __builtin_abort(); }

// NOLINTEND(bugprone-reserved-identifier)
