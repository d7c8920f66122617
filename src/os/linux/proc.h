// What /proc and the kernel tell about another process. None of it stops or wakes the process.
#pragma once

#include "base/buffer.h"
#include "os/maps_entry.h"

// Finds out how memory may be read. It may fork: call it before any thread reaps children.
void proc_prepare_reading(void);
// Reads up to `size` bytes, stopping at the first unreadable page. Returns how many it got.
size_t proc_read_memory(uint32_t pid, uint64_t address, void *out, size_t size);

// Appends /proc/PID/NAME to `out`.
bool proc_read_file(uint32_t pid, const char *name, buffer *out);

// From /proc/TID/status. What the file lacks is 0.
struct proc_status {
    char name[64]; // the thread's, with any line break or backslash escaped
    char state;    // as in ps: R, S, D, T, Z
    uint32_t pid, parent_pid, thread_count, tracer_pid;
    uint32_t innermost_tid;   // what the thread calls itself, which differs inside a pid namespace
    uint32_t seccomp_filters; // before Linux 5.9, the mode stands for their number
    bool is_privileged;       // its effective user or group is not its real one, as after setuid
    int64_t resident_bytes, highest_resident_bytes;
};

// False once the thread is gone. A zombie is still there.
bool proc_read_status(uint32_t tid, struct proc_status *status);
bool proc_parse_status(const char *text, struct proc_status *status);

// When the process was created, on CLOCK_BOOTTIME and to a clock tick. From /proc/PID/stat.
bool proc_read_start_time(uint32_t pid, int64_t *boot_ns);

// The CPU that a thread runs on, or last ran on; -1 when unknown.
int proc_last_cpu(uint32_t tid);

// The CPU time that a thread has used, up to a scheduler's tick ago; 0 when unknown.
int64_t proc_thread_cpu_ns(uint32_t tid);

// Far quicker than reading a file. A zombie exists.
bool proc_thread_exists(uint32_t pid, uint32_t tid);

// The ids of the process's threads.
bool proc_list_threads(uint32_t pid, u32_vec *tids);

// Parses a line of a maps file, which has no line ending. The entry points into it.
bool maps_entry_parse(const char *line, struct maps_entry *entry);
