// The collector for Intel's libittnotify. Each module that links that library opens the file named
// by INTEL_LIBITTNOTIFY64 on first use, and has it fill a table of function pointers.
//
// A program may make domains, strings and counters before that, so these can be the library's own
// objects. Only their leading fields are read.
#include "os/clock.h"
#include "regions/regions.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

struct itt_domain {
    volatile int enabled;
    const char *name;
    void *unused[3];
    struct itt_domain *next;
};

struct itt_string {
    const char *text;
    void *unused[4];
};

enum itt_type {
    ITT_U64 = 1,
    ITT_S64,
    ITT_U32,
    ITT_S32,
    ITT_U16,
    ITT_S16,
    ITT_FLOAT,
    ITT_DOUBLE
};

struct itt_counter {
    const char *name;
    void *unused[3];
    int type;
};

struct itt_id {
    uint64_t parts[3];
};

struct itt_slot {
    const char *name;
    void **function;
    void *first_call, *fallback;
    int group;
};

struct itt_module {
    uint64_t header[7];
    pthread_mutex_t lock; // its size depends on the architecture
    void *loading[3];
    const struct itt_slot *slots;
    void *unused[2];
    const struct itt_domain *domains;
};

enum {
    USE_DOMAIN = NAME_PLAIN + 1,
    USE_STRING,
    USE_COUNTER, // plus the type
    HOST_SCOPE = 1
};

// The one object for a text. `model` is copied to make it, with the text at `text_offset`.
static void *object_for(const char *text, uint32_t use, const void *model, size_t size,
                        size_t text_offset, void *when_full)
{
    if (!text)
        return NULL;
    struct name *name = name_intern(text, SIZE_MAX, use);
    void *known = name->object;
    char *made = known || name->use != use ? NULL : names_allocate(size);
    if (!made)
        return known ?: when_full;
    memcpy(made, model, size);
    memcpy(made + text_offset, &name->text, sizeof name->text);
    return atomic_compare_exchange_strong(&name->object, &known, made) ? made : known;
}

static struct itt_domain *domain_create(const char *name)
{
    static struct itt_domain other = { .enabled = 1, .name = "[other]" };
    return object_for(name, USE_DOMAIN, &(struct itt_domain){ .enabled = 1 }, sizeof other,
                      offsetof(struct itt_domain, name), &other);
}

static struct itt_string *string_create(const char *text)
{
    static struct itt_string other = { .text = "[other]" };
    return object_for(text, USE_STRING, &other, sizeof other, 0, &other);
}

static const char *text_of(const struct itt_string *string)
{
    return string && string->text && *string->text ? string->text : "[unnamed]";
}

static const char *name_of(const struct itt_domain *domain)
{
    return domain && domain->name && *domain->name ? domain->name : "[unnamed]";
}

static uint64_t key_of(enum span_family family, const struct itt_domain *domain,
                       const struct itt_id *id)
{
    uint64_t key = span_key(family, 0);
    // Two modules can have two objects for one domain.
    for (const char *letter = name_of(domain); *letter; letter++)
        key = key * 131 + (uint8_t)*letter;
    for (int i = 0; i < 3; i++)
        key = span_key(key, id ? id->parts[i] : 0);
    return key;
}

static void pause_scoped(int scope)
{
    if (scope & HOST_SCOPE)
        auger_agent_pause();
}

static void resume_scoped(int scope)
{
    if (scope & HOST_SCOPE)
        auger_agent_resume();
}

static void thread_set_name(const char *name)
{
    if (name && *name)
        agent_write(RECORD_THREAD_TITLE, NULL, 0, name, AGENT_WAIT);
}

// These leave out only trailing arguments: on AArch64 even an id that is not read takes a register.

static void task_begin(const struct itt_domain *domain, struct itt_id id, struct itt_id parent,
                       const struct itt_string *name)
{
    (void)domain, (void)id, (void)parent;
    regions_log(LOG_BEGIN, text_of(name), 0, 0);
}

static void task_begin_fn(const struct itt_domain *domain, struct itt_id id, struct itt_id parent,
                          const void *function)
{
    (void)domain, (void)id, (void)parent;
    Dl_info found;
    auger_agent_region_begin(dladdr(function, &found) ? found.dli_sname : NULL);
}

static void overlapped_begin(const struct itt_domain *domain, struct itt_id id,
                             struct itt_id parent, const struct itt_string *name)
{
    (void)parent;
    regions_log(LOG_OVERLAPPED_BEGIN, text_of(name), key_of(SPAN_ITT_TASK, domain, &id), 0);
}

static void overlapped_end(const struct itt_domain *domain, struct itt_id id)
{
    regions_log(LOG_SPAN_END, NULL, key_of(SPAN_ITT_TASK, domain, &id), 0);
}

static void region_begin(const struct itt_domain *domain, struct itt_id id, struct itt_id parent,
                         const struct itt_string *name)
{
    (void)parent;
    regions_log(LOG_PHASE_BEGIN, text_of(name), key_of(SPAN_ITT_REGION, domain, &id), 0);
}

static void region_end(const struct itt_domain *domain, struct itt_id id)
{
    regions_log(LOG_SPAN_END, NULL, key_of(SPAN_ITT_REGION, domain, &id), 0);
}

static void marker(const struct itt_domain *domain, struct itt_id id, const struct itt_string *name)
{
    (void)domain, (void)id;
    regions_log(LOG_MARK, text_of(name), 0, 0);
}

static void frame_begin(const struct itt_domain *domain, const struct itt_id *id)
{
    regions_log(LOG_FRAME_BEGIN, name_of(domain), key_of(SPAN_ITT_FRAME, domain, id), 0);
}

static void frame_end(const struct itt_domain *domain, const struct itt_id *id)
{
    regions_log(LOG_FRAME_END, NULL, key_of(SPAN_ITT_FRAME, domain, id), 0);
}

static int64_t get_timestamp(void)
{
    return monotonic_ns();
}

// An end of -1 means now.
static void frame_submit(const struct itt_domain *domain, const struct itt_id *id, uint64_t start,
                         uint64_t end)
{
    (void)id;
    uint64_t now = monotonic_ns();
    end = end < now ? end : now;
    if (start <= end)
        regions_log(LOG_FRAME, name_of(domain), now - start, now - end);
}

static int event_create(const char *text, int length)
{
    return name_id(name_intern(text ?: "", length > 0 ? (size_t)length : SIZE_MAX, NAME_PLAIN));
}

static int log_event(enum log_kind kind, int event)
{
    const struct name *name = name_with_id(event);
    if (name)
        regions_log(kind, *name->text ? name->text : "[unnamed]",
                    span_key(span_key(SPAN_ITT_EVENT, event), agent_thread_id()), 0);
    return 0;
}

static int event_start(int event)
{
    return log_event(LOG_EVENT_BEGIN, event);
}

static int event_end(int event)
{
    return log_event(LOG_SPAN_END, event);
}

static struct itt_counter *counter_create_typed(const char *name, const char *domain, int type)
{
    (void)domain;
    static struct itt_counter other = { .name = "[other]", .type = ITT_U16 };
    type = type >= ITT_U64 && type <= ITT_DOUBLE ? type : ITT_U64;
    return object_for(name, USE_COUNTER + type, &(struct itt_counter){ .type = type }, sizeof other,
                      0, &other);
}

static struct itt_counter *counter_create(const char *name)
{
    return counter_create_typed(name, NULL, ITT_U64);
}

static struct itt_counter *counter_create_v3(const struct itt_domain *domain, const char *name,
                                             int type)
{
    return counter_create_typed(name, name_of(domain), type);
}

// Some bindings make every counter unsigned, and then store doubles or negative numbers in it.
// Read as unsigned, those would be counts of over 10^18.
static double guess_untyped(const void *value)
{
    int64_t whole;
    double real;
    memcpy(&whole, value, sizeof whole);
    memcpy(&real, value, sizeof real);
    return __builtin_fabs(real) > 1e-30 && __builtin_fabs(real) < 1e30 ? real : (double)whole;
}

static double read_value(int type, const void *value)
{
    switch (type) {
    case ITT_S64:
        return (double)*(const int64_t *)value;
    case ITT_U32:
        return *(const uint32_t *)value;
    case ITT_S32:
        return *(const int32_t *)value;
    case ITT_U16:
        return *(const uint16_t *)value;
    case ITT_S16:
        return *(const int16_t *)value;
    case ITT_FLOAT:
        return *(const float *)value;
    case ITT_DOUBLE:
        return *(const double *)value;
    default:
        return guess_untyped(value);
    }
}

static void counter_set(const struct itt_counter *counter, const void *value)
{
    if (counter && value)
        regions_log_counter(LOG_COUNTER_SET, counter->name, read_value(counter->type, value));
}

static void counter_add(const struct itt_counter *counter, uint64_t amount)
{
    if (counter)
        regions_log_counter(LOG_COUNTER_ADD, counter->name, (double)(int64_t)amount);
}

static void counter_subtract(const struct itt_counter *counter, uint64_t amount)
{
    counter_add(counter, -amount);
}

static void counter_increment(const struct itt_counter *counter)
{
    counter_add(counter, 1);
}

static void counter_decrement(const struct itt_counter *counter)
{
    counter_subtract(counter, 1);
}

static void named_add(const struct itt_domain *domain, const struct itt_string *name,
                      uint64_t amount)
{
    (void)domain;
    counter_add(&(struct itt_counter){ .name = text_of(name) }, amount);
}

static void named_subtract(const struct itt_domain *domain, const struct itt_string *name,
                           uint64_t amount)
{
    named_add(domain, name, -amount);
}

static void named_increment(const struct itt_domain *domain, const struct itt_string *name)
{
    named_add(domain, name, 1);
}

static void named_decrement(const struct itt_domain *domain, const struct itt_string *name)
{
    named_subtract(domain, name, 1);
}

static const char *api_version(void)
{
    return "Auger " AUGER_VERSION;
}

static void *do_nothing(void)
{
    return NULL;
}

static const struct {
    const char *name;
    void *function;
} supported[] = {
    { "__itt_api_version", api_version },
    { "__itt_pause", auger_agent_pause },
    { "__itt_resume", auger_agent_resume },
    { "__itt_pause_scoped", pause_scoped },
    { "__itt_resume_scoped", resume_scoped },
    { "__itt_detach", regions_detach },
    { "__itt_domain_create", domain_create },
    { "__itt_string_handle_create", string_create },
    { "__itt_thread_set_name", thread_set_name },
    { "__itt_task_begin", task_begin },
    { "__itt_task_begin_fn", task_begin_fn },
    { "__itt_task_end", auger_agent_region_end },
    { "__itt_task_begin_overlapped", overlapped_begin },
    { "__itt_task_end_overlapped", overlapped_end },
    { "__itt_region_begin", region_begin },
    { "__itt_region_end", region_end },
    { "__itt_marker", marker },
    { "__itt_frame_begin_v3", frame_begin },
    { "__itt_frame_end_v3", frame_end },
    { "__itt_frame_submit_v3", frame_submit },
    { "__itt_get_timestamp", get_timestamp },
    { "__itt_event_create", event_create },
    { "__itt_event_start", event_start },
    { "__itt_event_end", event_end },
    { "__itt_counter_create", counter_create },
    { "__itt_counter_create_typed", counter_create_typed },
    { "__itt_counter_create_v3", counter_create_v3 },
    { "__itt_counter_set_value", counter_set },
    { "__itt_counter_set_value_v3", counter_set },
    { "__itt_counter_inc", counter_increment },
    { "__itt_counter_dec", counter_decrement },
    { "__itt_counter_inc_delta", counter_add },
    { "__itt_counter_dec_delta", counter_subtract },
    { "__itt_counter_inc_v3", named_increment },
    { "__itt_counter_dec_v3", named_decrement },
    { "__itt_counter_inc_delta_v3", named_add },
    { "__itt_counter_dec_delta_v3", named_subtract },
};

// An unsupported call still gets a function, since some bindings take an empty slot for an error.
static void *function_for(const struct itt_slot *slot)
{
    for (size_t i = 0; i < sizeof supported / sizeof *supported; i++)
        if (strcmp(slot->name, supported[i].name) == 0)
            return supported[i].function;
    return slot->fallback ?: (void *)do_nothing;
}

// With a collector, these libraries time and report every barrier, lock and loop of their own.
static bool is_threading_runtime(const struct itt_module *module)
{
    static const char *const prefixes[] = { "libomp", "libiomp", "libgomp", "libtbb" };
    Dl_info found;
    if (!dladdr(module, &found) || !found.dli_fname)
        return false;
    const char *slash = strrchr(found.dli_fname, '/'), *file = slash ? slash + 1 : found.dli_fname;
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(file, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

AGENT_EXPORT void __itt_api_init(const struct itt_module *module, int groups)
{
    (void)groups;
    bool served = !is_threading_runtime(module);
    for (const struct itt_domain *domain = module->domains; served && domain; domain = domain->next)
        if (!domain->enabled && domain->name)
            domain_create(domain->name)->enabled = 0;
    for (const struct itt_slot *slot = module->slots; slot->name; slot++)
        *slot->function = served ? function_for(slot) : slot->fallback;
}
