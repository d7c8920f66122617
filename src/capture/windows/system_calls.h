// Which system call a thread is in. Each is made by a stub of its own in ntdll.dll or win32u.dll,
// and those lie at the same address in every process, this one included.
#pragma once

#include "capture/thread_probe.h"
#include "capture/windows/scheduler.h"

struct system_call {
    bool is_call;
    enum {
        CALL_COMPUTES,
        CALL_MAY_WAIT, // as a read does
        CALL_WAITS,
    } habit;
    enum wait_kind kind;
};

struct system_call system_call_at(uint64_t pc);

// `state` is from just before the thread was found in `call`. Without one, the call must tell.
static inline bool system_call_is_blocked(struct system_call call, enum thread_state state)
{
    return state == STATE_UNKNOWN ? call.habit != CALL_COMPUTES : state == STATE_WAITING;
}
