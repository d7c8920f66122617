// libpfm4's headers have their own struct perf_event_attr, so this file cannot include the
// kernel's.
#include "capture/perf/own_counters.h"

#include "os/library.h"

#include <perfmon/pfmlib_perf_event.h>

// Its tables have 40,000 relocations, which would slow the start of every command.
#define LIBRARY "libpfm.so.4"
#define PFM(function) ((typeof(&(function)))library_function(LIBRARY, #function))

typedef VEC(pfm_pmu_info_t) pmu_vec;

// The cores' own PMUs. The library also knows those of caches and memory controllers, which cannot
// tell one thread from another.
static bool list_pmus(pmu_vec *pmus, struct error *error)
{
    if (!PFM(pfm_initialize))
        return error_set(error, "a CPU's own events need " LIBRARY ", from the package libpfm4");
    PFM(pfm_initialize)();
    typeof(&pfm_get_pmu_info) get_info = PFM(pfm_get_pmu_info);
    // A library that is newer than its headers has more.
    for (int id = PFM_PMU_NONE; id < 4 * PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = { .size = sizeof pmu };
        if (get_info((pfm_pmu_t)id, &pmu) == PFM_SUCCESS && pmu.is_present &&
            pmu.type == PFM_PMU_TYPE_CORE)
            vec_push(pmus, pmu);
    }
    return pmus->len || error_set(error, "libpfm4 knows no events of this CPU's own");
}

bool own_counter_encode(const char *name, counter_code_vec *codes, struct error *error)
{
    AUTO_VEC pmu_vec pmus = { 0 };
    if (!list_pmus(&pmus, error))
        return false;
    int failure = PFM_ERR_NOTFOUND;
    vec_for_each (pmu, &pmus) {
        AUTO_FREE char *prefix = xasprintf("%s::", pmu->name);
        bool has_prefix = strncasecmp(name, prefix, strlen(prefix)) == 0;
        if (!has_prefix && strstr(name, "::"))
            continue;
        AUTO_FREE char *whole = xasprintf("%s%s", has_prefix ? "" : prefix, name);
        struct perf_event_attr attributes = { 0 };
        pfm_perf_encode_arg_t encoding = { .attr = &attributes, .size = sizeof encoding };
        int result = PFM(pfm_get_os_event_encoding)(whole, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT,
                                                    &encoding);
        if (result == PFM_SUCCESS)
            vec_push(codes,
                     (struct counter_code){ attributes.type, attributes.config, attributes.config1,
                                            attributes.config2, attributes.exclude_user,
                                            attributes.exclude_kernel });
        else if (result != PFM_ERR_NOTFOUND)
            failure = result;
    }
    if (!codes->len && failure == PFM_ERR_NOTFOUND)
        return error_set(error, "neither perf nor libpfm4 knows it for this CPU");
    return codes->len || error_set(error, "libpfm4 says '%s'", PFM(pfm_strerror)(failure));
}

static void list_variants(const char *prefix, const pfm_event_info_t *event, string_vec *names)
{
    size_t before = names->len;
    for (int i = 0; i < event->nattrs; i++) {
        pfm_event_attr_info_t variant = { .size = sizeof variant };
        if (PFM(pfm_get_event_attr_info)(event->idx, i, PFM_OS_PERF_EVENT, &variant) ==
                PFM_SUCCESS &&
            variant.type == PFM_ATTR_UMASK)
            vec_push(names, xasprintf("%s%s:%s", prefix, event->name, variant.name));
    }
    if (names->len == before)
        vec_push(names, xasprintf("%s%s", prefix, event->name));
}

bool own_counters_list(string_vec *names, struct error *error)
{
    AUTO_VEC pmu_vec pmus = { 0 };
    if (!list_pmus(&pmus, error))
        return false;
    vec_for_each (pmu, &pmus) {
        AUTO_FREE char *prefix = pmus.len > 1 ? xasprintf("%s::", pmu->name) : xstrdup("");
        for (int id = pmu->first_event; id != -1; id = PFM(pfm_get_event_next)(id)) {
            pfm_event_info_t event = { .size = sizeof event };
            if (PFM(pfm_get_event_info)(id, PFM_OS_PERF_EVENT, &event) == PFM_SUCCESS)
                list_variants(prefix, &event, names);
        }
    }
    return true;
}
