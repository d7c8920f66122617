// A stand-in for libittnotify, which neither Debian nor the tools folder has for AArch64. It makes
// each call that takes an id by value, with the parameters that ittnotify.h declares.
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

struct id {
    unsigned long long parts[3];
};

typedef void begin(const void *domain, struct id id, struct id parent, const void *name);
typedef void end(const void *domain, struct id id);

static void *(*domain_create)(const char *), *(*string_handle_create)(const char *);
static begin *task_begin, *task_begin_fn, *task_begin_overlapped, *region_begin;
static end *task_end_overlapped, *region_end;
static void (*task_end)(const void *domain);
static void (*marker)(const void *domain, struct id id, const void *name, int scope);

#define SLOT(call)                                          \
    {                                                       \
        .name = "__itt_" #call, .function = (void *)&(call) \
    }

static struct slot {
    const char *name;
    void *function, *first_call, *fallback;
    int group;
} slots[] = { SLOT(domain_create),
              SLOT(string_handle_create),
              SLOT(task_begin),
              SLOT(task_begin_fn),
              SLOT(task_end),
              SLOT(task_begin_overlapped),
              SLOT(task_end_overlapped),
              SLOT(region_begin),
              SLOT(region_end),
              SLOT(marker),
              { 0 } };

static struct module {
    char magic[8];
    long version[3], flags[3];
    pthread_mutex_t mutex;
    void *library, *error_handler, *path;
    struct slot *slots;
    void *next, *threads, *domains;
} module = { .slots = slots };

int main(void)
{
    void *collector = dlopen(getenv("INTEL_LIBITTNOTIFY64") ?: "absent", RTLD_NOW);
    if (!collector)
        return 1;
    ((void (*)(struct module *, int))dlsym(collector, "__itt_api_init"))(&module, -1);
    void *domain = domain_create("domain");
    struct id none = { { 0 } }, id = { { 1, 2, 3 } };
    region_begin(domain, id, none, string_handle_create("region"));
    task_begin_overlapped(domain, id, none, string_handle_create("overlapped"));
    task_begin(domain, id, none, string_handle_create("task"));
    task_end(domain);
    task_begin_fn(domain, id, none, dlsym(collector, "__itt_api_init"));
    task_end(domain);
    marker(domain, id, string_handle_create("marker"), 0);
    task_end_overlapped(domain, id);
    region_end(domain, id);
    return 0;
}
