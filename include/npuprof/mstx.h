/* Markers for npuprof: marks, ranges and domains, with the names and types of the mstx API.
 *
 * Include it and call the functions; there is nothing to link but -ldl on glibc before 2.34. They record under
 * `npuprof --msproftx=on` and do nothing otherwise. Any thread may call them. Needs C99 or C++ with GCC or Clang. */
#ifndef NPUPROF_MSTX_H
#define NPUPROF_MSTX_H

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

/* 0 stands for a range that was not recorded, and is safe to end. */
typedef uint64_t mstxRangeId;
typedef struct mstxDomainRegistration_st *mstxDomainHandle_t;

/* Internals, up to the next comment. The tool's library fills the slots at the first call from each source file. */
typedef void (*npuprof_mstx_slot)(void);
enum { NPUPROF_MSTX_CORE = 1, NPUPROF_MSTX_DOMAIN = 2, NPUPROF_MSTX_SLOTS = 6 };
enum { NPUPROF_MSTX_NEW, NPUPROF_MSTX_LOADING, NPUPROF_MSTX_READY };

static struct {
    int state;
    npuprof_mstx_slot slots[3][NPUPROF_MSTX_SLOTS];
    npuprof_mstx_slot *table[NPUPROF_MSTX_SLOTS + 1];
} npuprof_mstx;

static inline int npuprof_mstx_table(int module, npuprof_mstx_slot ***table, unsigned *size) {
    unsigned index;
    if (module != NPUPROF_MSTX_CORE && module != NPUPROF_MSTX_DOMAIN) return 1;
    *size = module == NPUPROF_MSTX_CORE ? 5 : NPUPROF_MSTX_SLOTS;
    for (index = 1; index <= *size; index++) {
        npuprof_mstx.table[index] = index < *size ? &npuprof_mstx.slots[module][index] : NULL;
    }
    *table = npuprof_mstx.table;
    return 0;
}

__attribute__((noinline, cold, unused)) static void npuprof_mstx_load(void) {
    if (__sync_bool_compare_and_swap(&npuprof_mstx.state, NPUPROF_MSTX_NEW, NPUPROF_MSTX_LOADING)) {
        const char *path = getenv("MSTX_INJECTION_PATH");
        union {
            void *address;
            int (*call)(int (*)(int, npuprof_mstx_slot ***, unsigned *));
        } inject;
        inject.address = dlsym(path ? dlopen(path, RTLD_LAZY) : NULL, "InitInjectionMstx");
        if (inject.address && inject.call(npuprof_mstx_table) != 0) {
            __builtin_memset(npuprof_mstx.slots, 0, sizeof npuprof_mstx.slots);
        }
        __atomic_store_n(&npuprof_mstx.state, NPUPROF_MSTX_READY, __ATOMIC_RELEASE);
    }
    while (__atomic_load_n(&npuprof_mstx.state, __ATOMIC_ACQUIRE) != NPUPROF_MSTX_READY) {
    }
}

static inline npuprof_mstx_slot npuprof_mstx_find(int module, int index) {
    if (__atomic_load_n(&npuprof_mstx.state, __ATOMIC_ACQUIRE) != NPUPROF_MSTX_READY) npuprof_mstx_load();
    return npuprof_mstx.slots[module][index];
}

/* Marks an instant in the default domain. With an aclrtStream for `stream`, the device also logs when the stream
 * gets there; pass NULL for the host alone. The message is copied. */
static inline void mstxMarkA(const char *message, void *stream) {
    npuprof_mstx_slot slot = npuprof_mstx_find(NPUPROF_MSTX_CORE, 1);
    if (slot) ((void (*)(const char *, void *))slot)(message, stream);
}

/* Starts a range in the default domain. */
static inline mstxRangeId mstxRangeStartA(const char *message, void *stream) {
    npuprof_mstx_slot slot = npuprof_mstx_find(NPUPROF_MSTX_CORE, 2);
    return slot ? ((mstxRangeId(*)(const char *, void *))slot)(message, stream) : 0;
}

/* Ends a range, on any thread of the process that started it. */
static inline void mstxRangeEnd(mstxRangeId id) {
    npuprof_mstx_slot slot = npuprof_mstx_find(NPUPROF_MSTX_CORE, 3);
    if (slot) ((void (*)(mstxRangeId))slot)(id);
}

/* Tells which tool takes the markers: 0x1000 for a profiler, and 0 for none. */
static inline void mstxGetToolId(uint64_t *id) {
    npuprof_mstx_slot slot = npuprof_mstx_find(NPUPROF_MSTX_CORE, 4);
    *id = 0;
    if (slot) ((void (*)(uint64_t *))slot)(id);
}

/* A named group of markers that --mstx-domain-include and --mstx-domain-exclude select. The same name gives the same
 * handle. Without a profiler the handle is NULL, which the other calls accept. */
static inline mstxDomainHandle_t mstxDomainCreateA(const char *name) {
    npuprof_mstx_slot slot = npuprof_mstx_find(NPUPROF_MSTX_DOMAIN, 1);
    return slot ? ((mstxDomainHandle_t(*)(const char *))slot)(name) : NULL;
}

/* Later markers in the domain are ignored, until it is created again. */
static inline void mstxDomainDestroy(mstxDomainHandle_t domain) {
    npuprof_mstx_slot slot = npuprof_mstx_find(NPUPROF_MSTX_DOMAIN, 2);
    if (slot) ((void (*)(mstxDomainHandle_t))slot)(domain);
}

static inline void mstxDomainMarkA(mstxDomainHandle_t domain, const char *message, void *stream) {
    npuprof_mstx_slot slot = npuprof_mstx_find(NPUPROF_MSTX_DOMAIN, 3);
    if (slot) ((void (*)(mstxDomainHandle_t, const char *, void *))slot)(domain, message, stream);
}

static inline mstxRangeId mstxDomainRangeStartA(mstxDomainHandle_t domain, const char *message, void *stream) {
    npuprof_mstx_slot slot = npuprof_mstx_find(NPUPROF_MSTX_DOMAIN, 4);
    return slot ? ((mstxRangeId(*)(mstxDomainHandle_t, const char *, void *))slot)(domain, message, stream) : 0;
}

static inline void mstxDomainRangeEnd(mstxDomainHandle_t domain, mstxRangeId id) {
    npuprof_mstx_slot slot = npuprof_mstx_find(NPUPROF_MSTX_DOMAIN, 5);
    if (slot) ((void (*)(mstxDomainHandle_t, mstxRangeId))slot)(domain, id);
}

#ifdef __cplusplus
}
#endif

#endif
