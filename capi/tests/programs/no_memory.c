// no_memory LIBRARY: charges, refusals and statuses, when the host has no memory left.
//
// The library is opened at run time, as a back end's is. A thread's first use of such a library's
// thread-local variables would allocate.

#include <dlfcn.h>
#include <faultsweep.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "no_memory.h"

static void *library;
#define CALL(name) (__extension__(__typeof__(faultsweep_##name) *) dlsym(library, "faultsweep_" #name))
#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, CALL(last_error)()), abort()))

enum { MANY = 100000, LONG = 5000 };

static faultsweep_pool *root, *pool;
static char long_label[LONG + 1], new_long_label[LONG + 1];
static pthread_barrier_t hunger;

static faultsweep_error charge(uint64_t bytes, const char *label, faultsweep_tally *tally) {
    return CALL(charge_at)(pool, bytes, label, "caf\xe9.c", 1, tally);
}

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static void is_refused(const char *label, const char *shown) {
    faultsweep_tally tally;
    const faultsweep_error error = charge(UINT64_MAX, label, &tally);
    const char *text = CALL(last_error)();
    CHECK(error == FAULTSWEEP_ERROR_POOL_EXHAUSTED && strstr(text, shown) && ends_with(text, "(POOL_EXHAUSTED)"));
    CHECK(CALL(error_status)(error) == FAULTSWEEP_STATUS_ALLOC_FAILED);
    CHECK(CALL(text_status)(text) == FAULTSWEEP_STATUS_ALLOC_FAILED);
}

static void *without_asking_for_memory(void *unused) {
    static faultsweep_tally tallies[MANY];
    pthread_barrier_wait(&hunger);
    CHECK(*CALL(last_error)() == '\0');
    for (int at = 0; at < MANY; at++) CHECK(charge(1, "known", &tallies[at]) == FAULTSWEEP_OK);
    is_refused("known", "refused: known needs 18446744073709551615 bytes, but pool arena holds 100000 of");
    is_refused("never seen before", "never seen before needs");
    for (int at = 0; at < MANY; at++) CHECK(CALL(tally_release)(tallies[at]) == 1);

    CHECK(CALL(pool_set_phase)(root, FAULTSWEEP_PHASE_COMPUTE) == FAULTSWEEP_OK);
    CHECK(CALL(pool_seal)(root) == FAULTSWEEP_OK && charge(1, "known", tallies) == FAULTSWEEP_ERROR_POOL_SEALED);
    CHECK(ends_with(CALL(last_error)(), "during compute (POOL_SEALED)") && CALL(pool_unseal)(root) == FAULTSWEEP_OK);
    CHECK(charge(1, NULL, tallies) == FAULTSWEEP_ERROR_NULL);

    CHECK(CALL(code_status)(FAULTSWEEP_API_VULKAN, -2) == FAULTSWEEP_STATUS_ALLOC_FAILED);
    CHECK(CALL(text_status)("std::bad_alloc") == FAULTSWEEP_STATUS_ALLOC_FAILED);
    CHECK(CALL(text_status)("\xff vk::Queue::submit: ErrorDeviceLost") == FAULTSWEEP_STATUS_FAILED);
    CHECK(CALL(text_status)("CUDA error: out of memory") == FAULTSWEEP_STATUS_ALLOC_FAILED);
    return unused;
}

static void *asking_in_vain(void *unused) {
    faultsweep_tally tally;
    uint64_t used = 0;
    pthread_barrier_wait(&hunger);
    is_refused(new_long_label, "yyy… needs");
    is_refused(long_label, "xxx…xxx");
    CHECK(charge(7, "a new label", &tally) == FAULTSWEEP_OK);
    CHECK(CALL(pool_label_bytes)(root, "…", &used) == FAULTSWEEP_OK && used == 7);
    CHECK(CALL(tally_release)(tally) == 7);
    return unused;
}

// Runs `body` on a new thread, with no memory from its first call on. Gives the number of requests.
static int requests_of(void *(*body)(void *)) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, NULL) == 0);
    refused = 0;
    starved = true;
    pthread_barrier_wait(&hunger);
    CHECK(pthread_join(thread, NULL) == 0);
    starved = false;
    return refused;
}

int main(int argc, char **argv) {
    faultsweep_tally tally;
    library = dlopen(argv[argc - 1], RTLD_NOW);
    if (library == NULL) return puts(dlerror()), 1;
    memset(long_label, 'x', LONG);
    memset(new_long_label, 'y', LONG);
    pthread_barrier_init(&hunger, NULL, 2);
    CHECK(CALL(pool_new)("device", FAULTSWEEP_NO_LIMIT, NULL, 0, &root) == FAULTSWEEP_OK);
    CHECK(CALL(pool_new)("arena", 1 << 20, root, 0, &pool) == FAULTSWEEP_OK);
    CHECK(charge(1, "known", &tally) == FAULTSWEEP_OK && CALL(tally_release)(tally) == 1);
    CHECK(charge(1, long_label, &tally) == FAULTSWEEP_OK && CALL(tally_release)(tally) == 1);

    CHECK(requests_of(without_asking_for_memory) == 0);
    CHECK(requests_of(asking_in_vain) > 0);
    // With memory, nothing is cut.
    is_refused(long_label, long_label);
    return 0;
}
