// The writing side of the region logs: one ring of words for each thread, in memory that is shared
// with the recorder. protocol/regions.h has the format.
#include "arch/agent_arch.h"
#include "regions/quick_clock.h"
#include "regions/regions.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    MOST_LOGS = 1 << 14
};
#define RETRY_NS (100 * NS_PER_MS)

// One mapped log. It is never unmapped: a later thread, recording or forked child uses it again.
static struct log_slot {
    _Atomic uint32_t thread;
    _Atomic uint32_t epoch; // of the recording that reads `log`
    struct region_log *log;
    uint64_t token;
} log_slots[MOST_LOGS];

static AGENT_THREAD_LOCAL struct {
    struct region_log *log;
    uint64_t head, limit; // an entry may start before `limit`
    int64_t time_ns;      // of the last entry; without a log, when to try again
    struct quick_clock clock;
    uint32_t epoch;
    bool busy, dropping;
} writer;

static int create_log_file(void)
{
    // Passing the limit would raise SIGXFSZ.
    struct rlimit file_size;
    if (raw_syscall(SYS_getrlimit, RLIMIT_FSIZE, &file_size) < 0 ||
        file_size.rlim_cur < sizeof(struct region_log))
        return -1;
    int fd = raw_syscall(SYS_memfd_create, "auger-regions", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0) {
        raw_syscall(SYS_ftruncate, fd, sizeof(struct region_log));
        raw_syscall(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK);
    }
    return fd;
}

static bool open_log(struct log_slot *slot, uint32_t epoch)
{
    int fd = create_log_file();
    if (fd < 0)
        return false;
    struct agent_request request = { AGENT_PROTOCOL_VERSION, REQUEST_REGION_LOG };
    struct region_log *log = NULL;
    if (agent_ask(&request, sizeof request, fd, &slot->token, sizeof slot->token) > 0)
        log = agent_map(slot->log, sizeof *log, MAP_SHARED | (slot->log ? MAP_FIXED : 0), fd);
    raw_syscall(SYS_close, fd);
    if (!log)
        return false;
    slot->log = log;
    raw_syscall(SYS_madvise, slot->log, sizeof *slot->log, MADV_DONTDUMP);
    slot->epoch = epoch;
    return true;
}

static bool is_free(struct log_slot *slot, uint32_t holder, uint32_t epoch)
{
    if (slot->epoch == epoch)
        return slot->log->vacant && atomic_exchange(&slot->log->vacant, 0);
    return !holder || holder == agent_thread_id() ||
           raw_syscall(SYS_tgkill, raw_syscall(SYS_getpid), holder, 0) == -ESRCH;
}

static struct log_slot *claim_slot(uint32_t epoch)
{
    for (struct log_slot *slot = log_slots; slot < log_slots + MOST_LOGS; slot++) {
        uint32_t holder = slot->thread;
        if (is_free(slot, holder, epoch) &&
            atomic_compare_exchange_strong(&slot->thread, &holder, agent_thread_id()))
            return slot->epoch == epoch || open_log(slot, epoch) ? slot : NULL;
    }
    return NULL;
}

static bool start_log(uint32_t epoch)
{
    if (monotonic_ns() < writer.time_ns)
        return false;
    struct log_slot *slot = claim_slot(epoch);
    writer.time_ns = monotonic_ns();
    if (slot) {
        struct region_log_start start = { slot->token, slot->log->head, writer.time_ns };
        writer.head = start.position;
        if (agent_write(RECORD_REGION_LOG, &start, sizeof start, NULL, AGENT_WAIT))
            writer.log = slot->log;
        else
            slot->log->vacant = 1;
    }
    writer.time_ns += writer.log ? 0 : RETRY_NS;
    return writer.log != NULL;
}

static bool await_room(struct agent_shared *shared)
{
    // After a loss, go on dropping until half of the log is free, so that gaps are few.
    uint64_t reach = writer.dropping ? LOG_WORDS / 2 : LOG_WORDS - LOG_LONGEST_ENTRY;
    for (struct agent_wait wait = { 0 }; writer.head >= writer.log->tail + reach;)
        if (writer.dropping || !agent_nap(shared, &wait))
            return false;
    if (writer.dropping && !agent_write(RECORD_REGION_GAP, NULL, 0, NULL, AGENT_DROP))
        return false;
    writer.limit = writer.log->tail + LOG_WORDS - LOG_LONGEST_ENTRY;
    return true;
}

static __attribute__((noinline)) bool make_room(uint32_t epoch)
{
    if (writer.epoch != epoch) {
        writer.log = NULL;
        writer.head = writer.limit = writer.time_ns = 0;
        writer.dropping = false;
        writer.epoch = epoch;
    }
    struct agent_shared *shared = agent_link();
    writer.dropping = !shared || !(writer.log || start_log(epoch)) || !await_room(shared);
    if (shared && writer.dropping)
        shared->dropped[RECORD_REGION_LOG]++;
    return !writer.dropping;
}

static inline bool has_room(uint32_t epoch)
{
    return LIKELY(writer.epoch == epoch && writer.head < writer.limit) || make_room(epoch);
}

static inline void put(uint64_t word)
{
    writer.log->words[writer.head++ % LOG_WORDS] = word;
}

static inline void add_entry(uint32_t epoch, enum log_kind kind, uint32_t name, uint64_t first,
                             uint64_t second)
{
    if (!has_room(epoch))
        return;
    int64_t now_ns = quick_clock_ns(&writer.clock);
    now_ns = now_ns > writer.time_ns ? now_ns : writer.time_ns;
    for (; now_ns - writer.time_ns > LOG_LONGEST_DELAY_NS; writer.time_ns += LOG_LONGEST_DELAY_NS)
        put((uint64_t)LOG_LONGEST_DELAY_NS << LOG_DELAY_SHIFT | LOG_IDLE);
    put((uint64_t)(now_ns - writer.time_ns) << LOG_DELAY_SHIFT | name << LOG_KIND_BITS | kind);
    writer.time_ns = now_ns;
    if (kind >= LOG_FIRST_SHARED) {
        put(first);
        put(second);
    }
    atomic_store_explicit(&writer.log->head, writer.head, memory_order_release);
}

void region_log_add(uint32_t epoch, enum log_kind kind, uint32_t name, uint64_t first,
                    uint64_t second)
{
    // A signal handler that interrupted this function writes nothing, so its pairs stay whole.
    if (writer.busy)
        return;
    writer.busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    add_entry(epoch, kind, name, first, second);
    atomic_signal_fence(memory_order_seq_cst);
    writer.busy = false;
}

void region_log_keep_order(void)
{
    quick_clock_expire(&writer.clock);
}
