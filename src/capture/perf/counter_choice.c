#include "capture/perf/counter_choice.h"

#include "base/text.h"
#include "capture/linux/cpus.h"
#include "capture/perf/channel.h"
#include "capture/perf/own_counters.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"

#include <inttypes.h>
#include <stdio.h>

#define PERIOD_SUFFIX ":period="

enum {
    DEFAULT_RATE_HZ = 1000,
    // Nothing tells how often a CPU's own event occurs, but its name.
    OWN_PERIOD = 2000000,
    OWN_MISS_PERIOD = 100000,
    PMU_TYPE_SHIFT = 32,      // in the `config` of a generic event
    ARM_COMMON_EVENTS = 0xc0, // those below it have the same number on every core
};
#define LONGEST_PERIOD INT64_C(2000000000) // fits the 31 bits of the narrowest counters

static int try_on_self(const struct perf_event_attr *attributes, int cpu)
{
    AUTO_CLOSE int fd = perf_open_event(attributes, 0, cpu, -1);
    return fd < 0 ? errno : 0;
}

const struct counter_system host_counter_system = { "/sys/bus/event_source/devices", try_on_self };

static char *read_in(const char *folder, const char *name, buffer *text)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    text->len = 0;
    file_read(path, 1 << 16, text);
    return buffer_text(text);
}

static struct core_kind read_kind(const char *folder)
{
    static const char *const old_intel[] = { "sandybridge", "ivybridge", "haswell", "broadwell",
                                             "skylake" };
    struct core_kind kind = { 0 };
    AUTO_VEC buffer text = { 0 };
    snprintf(kind.name, sizeof kind.name, "%s", path_basename(folder));
    kind.type = (uint32_t)strtoul(read_in(folder, "type", &text), NULL, 10);
    kind.most_precision = (int)strtol(read_in(folder, "caps/max_precise", &text), NULL, 10);
    cpus_parse(read_in(folder, "cpus", &text), &kind.cpus);
    const char *model = read_in(folder, "caps/pmu_name", &text);
    for (size_t i = 0; i < ARRAY_LEN(old_intel); i++)
        kind.is_old_intel |= text_starts_with(model, old_intel[i]);
    return kind;
}

// A core's PMU is called "cpu", or lists its CPUs in `cpus`. Any other has a `cpumask` instead.
static void find_kinds(struct counter_choice *choice, const struct counter_system *system)
{
    AUTO_FREE char *pattern = xasprintf("%s/*", system->pmu_folder);
    CLEANUP(string_vec_free) string_vec folders = { 0 };
    path_expand_pattern(pattern, &folders);
    vec_for_each (folder, &folders) {
        struct core_kind kind = read_kind(*folder);
        if ((kind.cpus.len || text_equal(kind.name, "cpu")) && choice->kind_count < MAX_CORE_KINDS)
            choice->kinds[choice->kind_count++] = kind;
        else
            vec_free(&kind.cpus);
    }
    if (choice->kind_count > 1)
        return;
    vec_free(&choice->kinds[0].cpus);
    choice->kinds[0].type = choice->kind_count ? choice->kinds[0].type : PERF_TYPE_RAW;
    choice->kind_count = 1;
}

struct perf_event_attr counter_attributes(const struct perf_event_attr *ticks,
                                          const struct chosen_code *chosen, int64_t period)
{
    struct perf_event_attr attributes = *ticks;
    attributes.type = chosen->code.type;
    attributes.config = chosen->code.config;
    attributes.config1 = chosen->code.config1;
    attributes.config2 = chosen->code.config2;
    attributes.exclude_user = chosen->code.exclude_user;
    attributes.exclude_kernel = chosen->code.exclude_kernel;
    // The driver for Apple's cores refuses any other event.
    attributes.exclude_guest = chosen->code.type != PERF_TYPE_SOFTWARE;
    // The period is fixed. One that the kernel adapts would carry the long period of a stretch with
    // many misses into the next, which has few. Nor may samples report it: PERF_SAMPLE_PERIOD makes
    // a software event sample every occurrence.
    attributes.sample_period = (uint64_t)period;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
    attributes.precise_ip = chosen->precision & 3;
    // The registers of a precise sample have the event's address. The call chain has the
    // interrupt's.
    if (chosen->precision) {
        attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
        attributes.exclude_callchain_kernel = 1;
        attributes.sample_max_stack = 1;
    }
    return attributes;
}

static int try_code(const struct counter_system *system, const struct chosen_code *chosen, int cpu)
{
    struct perf_event_attr ticks = perf_sampling_attributes(NS_PER_MS, 8 << 10, false);
    ticks.disabled = 1;
    struct perf_event_attr attributes = counter_attributes(&ticks, chosen, OWN_PERIOD);
    return system->try_event(&attributes, cpu);
}

// Whether one of Intel's CPUs before Ice Lake can sample the event precisely.
static bool is_precise_on_old_intel(struct counter_code code)
{
    // Events of retired instructions, branches, and loads and stores.
    static const uint8_t numbers[] = { 0xc0, 0xc4, 0xc5, 0xc6, 0xcd, 0xd0, 0xd1, 0xd2, 0xd3 };
    if (code.type == PERF_TYPE_HARDWARE)
        return code.config == PERF_COUNT_HW_CPU_CYCLES || code.config == PERF_COUNT_HW_INSTRUCTIONS;
    bool has_variant = code.config >> 8 & 0xff;
    return code.type == PERF_TYPE_RAW && has_variant &&
           memchr(numbers, (uint8_t)code.config, sizeof numbers);
}

static int most_precision(const struct counter_choice *choice, const struct core_kind *cores,
                          struct counter_code code)
{
    if (code.type == PERF_TYPE_SOFTWARE || (cores->is_old_intel && !is_precise_on_old_intel(code)))
        return 0;
    // Level 3 ties an event to one register on Sapphire Rapids, Alder Lake and others, so two such
    // would take turns while the other registers stand idle.
    return MIN(cores->most_precision, choice->has_several_hardware ? 2 : 3);
}

// Takes the code for that kind of core, with the least skid at which it opens.
static bool accept_code(const struct counter_choice *choice, const struct counter_system *system,
                        size_t kind, struct counter_code code, struct chosen_code *chosen)
{
    const struct core_kind *cores = &choice->kinds[kind];
    code.exclude_kernel |= !choice->counters.with_kernel;
    if (code.exclude_kernel && code.exclude_user)
        return false;
    for (int precision = most_precision(choice, cores, code); precision >= 0; precision--) {
        struct chosen_code tried = { true, code, precision };
        if (try_code(system, &tried, cores->cpus.len ? (int)cores->cpus.items[0] : -1) == 0) {
            *chosen = tried;
            return true;
        }
    }
    return false;
}

static bool choose_generic(const struct counter_choice *choice, const struct counter_system *system,
                           const struct generic_counter *generic, struct chosen_code *chosen)
{
    bool any = false;
    for (size_t kind = 0; kind < choice->kind_count; kind++) {
        struct counter_code plain = { .type = generic->type, .config = generic->config };
        struct counter_code of_kind = plain;
        of_kind.config |= (uint64_t)choice->kinds[kind].type << PMU_TYPE_SHIFT;
        bool names_kind = choice->kind_count > 1 && generic->type != PERF_TYPE_SOFTWARE;
        // Arm's driver takes the plain form alone before Linux 6.6, and goes by the event's CPU.
        any |= (names_kind && accept_code(choice, system, kind, of_kind, &chosen[kind])) ||
               accept_code(choice, system, kind, plain, &chosen[kind]);
    }
    return any && (choice->counters.with_kernel || !generic->only_in_kernel);
}

// On Arm, libpfm4 knows only of the first CPU, and does not say which PMU is that one's.
static bool suits_kind(const struct counter_choice *choice, size_t kind, struct counter_code code)
{
    for (size_t other = 0; other < choice->kind_count; other++)
        if (choice->kinds[other].type == code.type)
            return other == kind;
    return code.type == PERF_TYPE_RAW &&
           (choice->kind_count == 1 || code.config < ARM_COMMON_EVENTS ||
            choice->kinds[kind].cpus.items[0] == 0);
}

// As perf's "r01c2": the number in the maker's manual.
static bool parse_raw(const char *name, uint64_t *config)
{
    size_t digits = name[0] == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;
    *config = digits ? strtoull(name + 1, NULL, 16) : 0;
    return digits && digits <= 16 && !name[1 + digits];
}

static bool choose_own(const struct counter_choice *choice, const struct counter_system *system,
                       const char *name, struct chosen_code *chosen, struct error *cause)
{
    AUTO_VEC counter_code_vec codes = { 0 };
    uint64_t raw;
    for (size_t kind = 0; parse_raw(name, &raw) && kind < choice->kind_count; kind++)
        vec_push(&codes, (struct counter_code){ .type = choice->kinds[kind].type, .config = raw });
    if (!codes.len && !own_counter_encode(name, &codes, cause))
        return false;
    bool any = false;
    for (size_t kind = 0; kind < choice->kind_count; kind++)
        vec_for_each (code, &codes) {
            struct counter_code of_kind = *code;
            of_kind.type = choice->kinds[kind].type;
            if (!chosen[kind].is_counted && suits_kind(choice, kind, *code))
                any |= accept_code(choice, system, kind, of_kind, &chosen[kind]);
        }
    return any;
}

// Fails if there are no perf events at all.
static bool begin_choice(struct counter_choice *choice, const struct counter_system *system,
                         struct error *error)
{
    *choice = (struct counter_choice){ 0 };
    find_kinds(choice, system);
    struct chosen_code nothing = { .code = { .type = PERF_TYPE_SOFTWARE,
                                             .config = PERF_COUNT_SW_DUMMY } };
    choice->counters.with_kernel = try_code(system, &nothing, -1) == 0;
    nothing.code.exclude_kernel = true;
    int failure = try_code(system, &nothing, -1);
    return !failure || perf_fail(failure, error);
}

struct counter_offer counters_on_offer(const struct counter_system *system)
{
    CLEANUP(counter_choice_deinit) struct counter_choice choice;
    struct error ignored;
    bool has_perf = begin_choice(&choice, system, &ignored);
    AUTO_VEC buffer hardware = { 0 }, software = { 0 };
    for (const struct generic_counter *each = generic_counters; has_perf && each->name; each++) {
        buffer *list = each->type == PERF_TYPE_SOFTWARE ? &software : &hardware;
        if (choose_generic(&choice, system, each, choice.codes[0]))
            buffer_printf(list, "%s%s", list->len ? ", " : "", each->name);
    }
    return (struct counter_offer){ xstrdup(buffer_text(&hardware)),
                                   xstrdup(buffer_text(&software)) };
}

void counter_offer_deinit(struct counter_offer *offer)
{
    free(offer->hardware);
    free(offer->software);
}

// `cause` is "" when the kernel gave none.
static bool refuse(const struct counter_system *system, const char *name, const char *cause,
                   struct error *error)
{
    CLEANUP(counter_offer_deinit) struct counter_offer offer = counters_on_offer(system);
    if (!*cause)
        cause = *offer.hardware ? "this CPU has no such counter for you"
                                : "this machine has no hardware counters, like most virtual ones";
    return error_set(error, "cannot sample on '%.100s': %s. --event takes %s%s%s%s", name, cause,
                     offer.hardware, *offer.hardware ? ", " : "", offer.software,
                     *offer.hardware ? ", and those of 'auger doctor --events'" : "");
}

// Cuts the period off the name, and leaves it 0 if there is none.
static bool take_period(char *name, int64_t *period, struct error *error)
{
    char *suffix = strstr(name, PERIOD_SUFFIX);
    if (!suffix)
        return true;
    const char *number = suffix + strlen(PERIOD_SUFFIX);
    *suffix = '\0';
    return (text_parse_i64(number, period) && *period > 0 && *period <= LONGEST_PERIOD) ||
           error_set(error, "the period of '%.100s' must be from 1 to %" PRId64 ", not '%.100s'",
                     name, LONGEST_PERIOD, number);
}

static bool has_modifier(const char *name)
{
    AUTO_FREE char *bare = xstrdup(name);
    bare[strcspn(bare, ":/")] = '\0';
    return name[strlen(bare)] && generic_counter_find(bare);
}

static bool choose_codes(struct counter_choice *choice, const struct counter_system *system,
                         const char *name, const struct generic_counter *generic,
                         struct error *error)
{
    struct chosen_code *chosen = choice->codes[choice->counters.count - 1];
    struct error cause = { "" };
    if (generic ? choose_generic(choice, system, generic, chosen)
                : choose_own(choice, system, name, chosen, &cause))
        return true;
    if (generic && generic->only_in_kernel)
        error_format(&cause, "it occurs in the kernel, which you may see only with "
                             "kernel.perf_event_paranoid at 1 or less; --wall shows where threads "
                             "wait");
    else if (has_modifier(name))
        error_format(&cause, "perf's events take only " PERIOD_SUFFIX "N here");
    return refuse(system, name, cause.message, error);
}

static bool settle_period(struct counter *counter, const struct generic_counter *generic,
                          int64_t rate_hz, struct error *error)
{
    bool is_rare = strcasestr(counter->name, "mis") || strcasestr(counter->name, "refill");
    int64_t usual = generic ? generic->period : is_rare ? OWN_MISS_PERIOD : OWN_PERIOD;
    int64_t shortest = counter_shortest_period(counter);
    if (!counter->period)
        counter->period = MIN(MAX(usual * DEFAULT_RATE_HZ / rate_hz, shortest), LONGEST_PERIOD);
    return counter->period >= shortest ||
           error_set(error, "the period of '%s' must be at least %" PRId64, counter->name,
                     shortest);
}

static bool add_counter(struct counter_choice *choice, const struct counter_system *system,
                        const char *asked, int64_t rate_hz, struct error *error)
{
    struct counters *counters = &choice->counters;
    AUTO_FREE char *name = xstrdup(asked);
    int64_t period = 0;
    if (!take_period(name, &period, error))
        return false;
    const struct generic_counter *generic = generic_counter_find(name);
    const char *metric = generic ? generic->name : name;
    for (size_t i = 0; i < counters->count; i++)
        if (strcasecmp(counters->items[i].name, metric) == 0)
            return error_set(error, "--event names '%s' twice", metric);
    if (counters->count == MAX_COUNTERS)
        return error_set(error, "--event takes at most %d events", MAX_COUNTERS);
    const struct chosen_code *chosen = choice->codes[counters->count];
    struct counter *counter = &counters->items[counters->count++];
    bool is_software = generic && generic->type == PERF_TYPE_SOFTWARE;
    *counter = (struct counter){ .name = xstrdup(metric),
                                 .period = period,
                                 .is_hardware = !is_software,
                                 .is_time = is_software && text_ends_with(metric, "-clock"),
                                 .precision = 3 };
    if (!choose_codes(choice, system, name, generic, error))
        return false;
    for (size_t kind = 0; kind < choice->kind_count; kind++) {
        if (chosen[kind].is_counted)
            counter->precision = MIN(counter->precision, chosen[kind].precision);
        else if (!counter->lacked_by)
            counter->lacked_by = xstrdup(choice->kinds[kind].name);
    }
    return settle_period(counter, generic, rate_hz, error);
}

static size_t count_hardware(const string_vec *names)
{
    size_t count = 0;
    vec_for_each (name, names) {
        AUTO_FREE char *bare = xstrdup(*name);
        bare[strcspn(bare, ":")] = '\0';
        const struct generic_counter *generic = generic_counter_find(bare);
        count += !generic || generic->type != PERF_TYPE_SOFTWARE;
    }
    return count;
}

bool counter_choice_make(struct counter_choice *choice, const struct counter_system *system,
                         const string_vec *names, int64_t rate_hz, struct error *error)
{
    if (!begin_choice(choice, system, error))
        return error_wrap(error, "cannot use --event");
    choice->has_several_hardware = count_hardware(names) > 1;
    vec_for_each (name, names)
        if (!add_counter(choice, system, *name, rate_hz, error))
            return false;
    return true;
}

void counter_choice_deinit(struct counter_choice *choice)
{
    for (size_t i = 0; i < choice->counters.count; i++) {
        free(choice->counters.items[i].name);
        free(choice->counters.items[i].lacked_by);
    }
    for (size_t i = 0; i < choice->kind_count; i++)
        vec_free(&choice->kinds[i].cpus);
}

const struct chosen_code *counter_choice_on(const struct counter_choice *choice, size_t counter,
                                            int cpu)
{
    size_t found = 0;
    for (size_t kind = 1; kind < choice->kind_count; kind++)
        vec_for_each (each, &choice->kinds[kind].cpus)
            found = (int)*each == cpu ? kind : found;
    const struct chosen_code *chosen = &choice->codes[counter][found];
    return chosen->is_counted ? chosen : NULL;
}
