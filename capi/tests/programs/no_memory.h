// An allocator that can be told to fail every request. Include it in one file of a program.

#ifndef NO_MEMORY_H
#define NO_MEMORY_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
#define C_FUNCTION(declaration) extern "C" declaration noexcept
#else
#define C_FUNCTION(declaration) declaration
#endif

C_FUNCTION(void *__libc_malloc(size_t size));
C_FUNCTION(void *__libc_calloc(size_t count, size_t size));
C_FUNCTION(void *__libc_realloc(void *block, size_t size));
C_FUNCTION(void *__libc_memalign(size_t alignment, size_t size));

// While `starved` is set, each request fails and is counted in `refused`.
static volatile bool starved;
static volatile int refused;

static inline bool refuses(void) {
    refused = refused + (starved ? 1 : 0);
    return starved;
}

// NOLINTBEGIN(misc-definitions-in-headers)
C_FUNCTION(void *malloc(size_t size)) { return refuses() ? NULL : __libc_malloc(size); }
C_FUNCTION(void *calloc(size_t count, size_t size)) { return refuses() ? NULL : __libc_calloc(count, size); }
C_FUNCTION(void *realloc(void *block, size_t size)) { return refuses() ? NULL : __libc_realloc(block, size); }

C_FUNCTION(int posix_memalign(void **block, size_t alignment, size_t size)) {
    *block = refuses() ? NULL : __libc_memalign(alignment, size);
    return *block != NULL ? 0 : ENOMEM;
}
// NOLINTEND(misc-definitions-in-headers)

#endif
