// Reading another process. Nothing here stops it or writes to it.
//
// The pipeline takes a process's first thread to have the process's own id, as on Linux. Windows
// draws both kinds of id from one pool, so the first thread goes by that id here, without a clash.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "os/windows/win32.h"

// NULL on failure, with the cause in GetLastError.
HANDLE process_open(uint32_t pid);
// The same for the process that the user named, with the cause and the remedy.
HANDLE process_open_named(uint32_t pid, struct error *error);
// Of a process or a thread.
bool has_ended(HANDLE handle);
HANDLE handle_copy(HANDLE handle);

// Stops at the first unreadable page, and returns how many bytes it got.
size_t process_read(HANDLE process, uint64_t address, void *out, size_t size);
// Where it keeps its process environment block; 0 when unknown.
uint64_t process_block(HANDLE process);
uint32_t process_parent(HANDLE process);
// Its 32-bit code cannot be unwound.
bool process_is_32_bit(HANDLE process);

// The caller frees these. A process is named after its program, without the extension; a thread
// that has no name gives NULL.
char *process_name(HANDLE process);
char *thread_name(HANDLE thread);
// These append each word, or each "NAME=VALUE", with a NUL after it.
bool process_read_command(HANDLE process, buffer *out);
bool process_read_environment(HANDLE process, buffer *out);

// The thread that began after `previous`, which may have ended; with NULL, the first. NULL when
// there is none. The caller closes it.
HANDLE process_next_thread(HANDLE process, HANDLE previous);
// By the id that the pipeline knows it by. NULL when it is gone.
HANDLE thread_open(uint32_t tid);

static inline int64_t ns_from_filetime(FILETIME time)
{
    return (int64_t)(((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime) * 100);
}

// How long ago it began.
int64_t process_age_ns(HANDLE process);
int64_t thread_age_ns(HANDLE thread);
