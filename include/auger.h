// Tells Auger which part of a program to record, and what to call it. Copy this file anywhere.
//
// It is C99 and C++, and needs no library, except -ldl before glibc 2.34. Outside `auger record`,
// on other systems, or with AUGER_DISABLE defined, every call does nothing. Any thread may call.
// Names are copied, up to 255 bytes.
#ifndef AUGER_H
#define AUGER_H

// Stop and restart the whole recording, in every thread and process. They do not nest.
static inline void auger_pause(void);
static inline void auger_resume(void);

// Label the calling thread's samples. Regions nest, and the innermost gives the label.
static inline void auger_region_begin(const char *name);
static inline void auger_region_end(void);

// The same for every thread of the process that is in no region, as around a parallel loop.
static inline void auger_phase_begin(const char *name);
static inline void auger_phase_end(void);

// An instant on the timeline.
static inline void auger_mark(const char *name);

// A point of a curve on the timeline.
static inline void auger_counter(const char *name, double value);

// What follows is private.

#if defined(__linux__) && defined(__GNUC__) && !defined(AUGER_DISABLE)

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

enum auger_call_ {
    AUGER_PAUSE_,
    AUGER_RESUME_,
    AUGER_REGION_BEGIN_,
    AUGER_REGION_END_,
    AUGER_PHASE_BEGIN_,
    AUGER_PHASE_END_,
    AUGER_MARK_,
    AUGER_COUNTER_,
    AUGER_CALLS_
};

static int auger_absent_;
static void *auger_functions_[AUGER_CALLS_];

// Threads may race through this, since all of them store the same values.
__attribute__((cold, noinline, unused)) static void *auger_load_(enum auger_call_ wanted)
{
    static const char *const names[AUGER_CALLS_] = {
        "auger_agent_pause",      "auger_agent_resume",      "auger_agent_region_begin",
        "auger_agent_region_end", "auger_agent_phase_begin", "auger_agent_phase_end",
        "auger_agent_mark",       "auger_agent_counter"
    };
    int saved_errno = errno;
    const char *path = getenv("AUGER_LIBRARY");
    // A setuid program must not load what its caller names.
    if (path && *path && !getauxval(AT_SECURE)) {
        void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        for (int i = 0; library && i < AUGER_CALLS_; i++)
            __atomic_store_n(&auger_functions_[i], dlsym(library, names[i]), __ATOMIC_RELEASE);
    }
    errno = saved_errno;
    if (!__atomic_load_n(&auger_functions_[wanted], __ATOMIC_ACQUIRE))
        __atomic_store_n(&auger_absent_, 1, __ATOMIC_RELAXED);
    return __atomic_load_n(&auger_functions_[wanted], __ATOMIC_ACQUIRE);
}

#define AUGER_CALL_(which, parameters, arguments)                                   \
    do {                                                                            \
        void *address;                                                              \
        void(*function) parameters;                                                 \
        if (__builtin_expect(__atomic_load_n(&auger_absent_, __ATOMIC_RELAXED), 1)) \
            break;                                                                  \
        address = __atomic_load_n(&auger_functions_[which], __ATOMIC_ACQUIRE);      \
        if (!address)                                                               \
            address = auger_load_(which);                                           \
        memcpy(&function, &address, sizeof function);                               \
        if (function)                                                               \
            function arguments;                                                     \
    } while (0)

#else
#define AUGER_CALL_(which, parameters, arguments) (void)0
#endif

static inline void auger_pause(void)
{
    AUGER_CALL_(AUGER_PAUSE_, (void), ());
}

static inline void auger_resume(void)
{
    AUGER_CALL_(AUGER_RESUME_, (void), ());
}

static inline void auger_region_begin(const char *name)
{
    (void)name;
    AUGER_CALL_(AUGER_REGION_BEGIN_, (const char *), (name));
}

static inline void auger_region_end(void)
{
    AUGER_CALL_(AUGER_REGION_END_, (void), ());
}

static inline void auger_phase_begin(const char *name)
{
    (void)name;
    AUGER_CALL_(AUGER_PHASE_BEGIN_, (const char *), (name));
}

static inline void auger_phase_end(void)
{
    AUGER_CALL_(AUGER_PHASE_END_, (void), ());
}

static inline void auger_mark(const char *name)
{
    (void)name;
    AUGER_CALL_(AUGER_MARK_, (const char *), (name));
}

static inline void auger_counter(const char *name, double value)
{
    (void)name;
    (void)value;
    AUGER_CALL_(AUGER_COUNTER_, (const char *, double), (name, value));
}

#undef AUGER_CALL_
#endif
