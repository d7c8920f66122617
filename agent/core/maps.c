// Tells the recorder what code is mapped, where no kernel records do. The process may be gone, or
// have other libraries, by the time that the recorder could look for itself.
#include "arch/agent_arch.h"
#include "core/agent.h"
#include "os/clock.h"
#include "protocol/timer.h"

#include <link.h>
#include <signal.h>
#include <string.h>

#pragma weak _r_debug // See host.c.

#define RETRY_NS (100 * NS_PER_MS)

enum {
    MOST_RANGES = 4096,
    MOST_COUNTERS = 16,
    MOST_NAPS = 100
};

struct range {
    uint64_t start, limit, identity;
};

struct table {
    size_t count;
    struct range ranges[MOST_RANGES]; // sorted
};

static struct table tables[2];
static struct table *_Atomic reported; // NULL unless the timer engine is in use
static atomic_flag scanning;
static _Atomic int64_t retry_ns;

// The loader counts the files that it has loaded, but gives the count only under a lock, which a
// signal handler cannot take. So every word of its data that had that value is watched.
static const volatile uint64_t *counters[MOST_COUNTERS];
static size_t counter_count;
static _Atomic uint64_t reported_loads;

static int find_counters(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    if (info->dlpi_addr != _r_debug.r_ldbase)
        return 0;
    for (const Elf64_Phdr *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_W))
            continue;
        uint64_t start = info->dlpi_addr + part->p_vaddr;
        // The first part holds constants, some of which happen to be equal.
        for (uint64_t at = (start + part->p_memsz - 8) & -8UL; at >= start; at -= 8)
            if (*(const uint64_t *)at == info->dlpi_adds && counter_count < MOST_COUNTERS)
                counters[counter_count++] = (const uint64_t *)at;
    }
    return 1;
}

static uint64_t count_loads(void)
{
    uint64_t mixed = 0;
    for (size_t i = 0; i < counter_count; i++)
        mixed = mixed * 1000003 + *counters[i];
    return mixed;
}

static const struct range *range_at(const struct table *table, uint64_t address)
{
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (table->ranges[middle].limit <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < table->count && table->ranges[low].start <= address ? &table->ranges[low] : NULL;
}

static void take_line(const char *line, void *context)
{
    struct table *table = context;
    struct agent_map map;
    map.start = agent_take_number(&line, 16);
    map.limit = agent_take_number(&line, 16);
    if (strnlen(line, 5) < 5 || line[2] != 'x')
        return;
    line += 5;
    map.file_offset = agent_take_number(&line, 16);
    map.device_major = agent_take_number(&line, 16);
    map.device_minor = agent_take_number(&line, 16);
    map.inode = agent_take_number(&line, 10);
    while (*line == ' ')
        line++;
    struct range range = { map.start, map.limit, map.inode * 1000003 + map.file_offset };
    for (const char *letter = line; *letter; letter++)
        range.identity = range.identity * 1000003 + (uint8_t)*letter;
    const struct range *old = range_at(reported, range.start);
    bool known = old && old->start == range.start && old->limit == range.limit &&
                 old->identity == range.identity;
    if ((known || agent_write(RECORD_MAP, &map, sizeof map, line, AGENT_WAIT)) &&
        table->count < MOST_RANGES)
        table->ranges[table->count++] = range;
}

static bool scan(void)
{
    static char text[16 << 10];
    struct table *table = &tables[reported == tables];
    table->count = 0;
    if (!agent_read_lines("/proc/thread-self/maps", text, sizeof text, take_line, table) &&
        !agent_read_lines("/proc/self/maps", text, sizeof text, take_line, table))
        return false;
    reported = table;
    return true;
}

static bool is_current(uint64_t ip)
{
    return reported_loads == count_loads() && range_at(reported, ip);
}

void agent_report_maps(uint64_t ip)
{
    if (LIKELY(!reported) || is_current(ip) || monotonic_ns() < retry_ns)
        return;
    // A handler that never returns must not leave the flag set.
    uint64_t all = UINT64_MAX, mask;
    raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &mask, sizeof all);
    for (int naps = 0; naps < MOST_NAPS && !is_current(ip); naps++) {
        if (atomic_flag_test_and_set(&scanning)) {
            raw_sleep_us(200);
            continue;
        }
        uint64_t loads = count_loads();
        if (scan())
            reported_loads = loads;
        if (reported_loads != loads || !range_at(reported, ip))
            retry_ns = monotonic_ns() + RETRY_NS;
        atomic_flag_clear(&scanning);
        break;
    }
    raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

void agent_forget_maps(void)
{
    if (!reported)
        dl_iterate_phdr(find_counters, NULL);
    tables[0].count = 0;
    reported = tables;
    retry_ns = 0;
    atomic_flag_clear(&scanning);
}
