#include "os/clock.h"
#include "os/mapped_file.h"
#include "record/namer_internal.h"
#include "runtimes/runtimes.h"
#include "symbols/code_capture.h"
#include "symbols/elf/debuginfod.h"
#include "symbols/module_reader.h"

#include <math.h>

#define UNKNOWN_CODE "[unknown]"

// New addresses are what makes the recorder read binaries, and most of their pages serve only once.
enum {
    ADDRESSES_PER_TRIM = 32,
    FILE_PAGE_ALLOWANCE = 56 << 20, // bytes. With less, the same pages are faulted in over and over
};

struct namer *namer_create(struct profile *profile)
{
    struct namer *namer = xcalloc(1, sizeof *namer);
    namer->profile = profile;
    namer->locator =
        locator_create(profile, &(struct locator_options){ .refine = runtimes_refine_function });
    return namer;
}

void namer_destroy(struct namer *namer)
{
    if (!namer)
        return;
    locator_destroy(namer->locator);
    vec_free(&namer->places);
    id_table_deinit(&namer->index);
    vec_free(&namer->known);
    vec_free(&namer->pending);
    vec_free(&namer->lines);
    u64_map_deinit(&namer->attached_code);
    u64_map_deinit(&namer->attached_lines);
    free(namer);
}

static uint32_t make_location(struct namer *namer, struct module *module, uint64_t address)
{
    struct profile *profile = namer->profile;
    struct location location = { .address = address };
    bool has_symbol = false;
    if (module)
        location.mapping = profile_mapping(profile, module_mapping(module, profile));
    if (module && !module_is_pending(module)) {
        has_symbol = locator_lines(namer->locator, module, address, &namer->lines);
    } else {
        // Runtime addresses differ from run to run, so they would only scatter the total.
        str_id name = profile_string(profile, UNKNOWN_CODE);
        struct function unknown = { .name = name, .system_name = name };
        namer->lines.len = 0;
        vec_push(&namer->lines, (struct line){ .function = profile_function(profile, unknown) });
    }
    location.line_count = (uint32_t)namer->lines.len;
    uint32_t id = profile_location(profile, location, namer->lines.items);
    if (id >= namer->places.len)
        vec_resize(&namer->places, id + 1);
    namer->places.items[id] = (struct place){ .module = module, .lacks_symbol = !has_symbol };
    if (module && module_is_pending(module))
        vec_push(&namer->pending, id);
    return id;
}

uint32_t namer_location(struct namer *namer, struct module *module, uint64_t address)
{
    struct id_probe probe = id_table_probe(&namer->index, hash_mix((uintptr_t)module, address));
    for (uint32_t id; id_probe_next(&probe, &id);)
        if (namer->known.items[id].module == module && namer->known.items[id].address == address)
            return namer->known.items[id].location;
    uint32_t location = make_location(namer, module, address);
    id_table_insert(&namer->index, &probe, (uint32_t)namer->known.len);
    vec_push(&namer->known, (struct known_address){ module, address, location });
    if (namer->known.len % ADDRESSES_PER_TRIM == 0)
        mapped_files_trim(FILE_PAGE_ALLOWANCE);
    return location;
}

void namer_prepare(struct namer *namer, const struct module *module)
{
    // The search for any address indexes the units.
    AUTO_VEC frame_vec none = { 0 };
    module_reader_frames(locator_reader(namer->locator, module), 0, &none);
}

bool namer_has_symbol(const struct namer *namer, uint32_t location)
{
    return location >= namer->places.len || !namer->places.items[location].lacks_symbol;
}

// Those samples were counted as unnamed when they were taken.
static void recount_unnamed(struct profile *profile, const struct u64_map *settled)
{
    int metric = profile_find_metric(profile, METRIC_SAMPLES);
    int64_t named = 0;
    for (uint32_t id = 0; metric >= 0 && id < profile->samples.len; id++)
        if (u64_map_find(settled, profile->stacks.items[profile->samples.items[id].stack].location))
            named += profile_values(profile, id)[metric];
    profile_add_tally(profile, TALLY_UNNAMED, -MIN(named, profile_tally(profile, TALLY_UNNAMED)));
}

// Samples already refer to a pending location, so it takes on the true one's content.
uint32_t namer_settle_pending(struct namer *namer)
{
    uint32_t lowest = UINT32_MAX;
    struct u64_map settled = { 0 };
    size_t kept = 0;
    for (size_t i = 0; i < namer->pending.len; i++) {
        uint32_t id = namer->pending.items[i];
        uint64_t address = namer->profile->locations.items[id].address;
        struct module *actual = module_settled(namer->places.items[id].module, address);
        if (!actual) {
            namer->pending.items[kept++] = id;
            continue;
        }
        uint32_t named = namer_location(namer, actual, address);
        namer->profile->locations.items[id] = namer->profile->locations.items[named];
        namer->places.items[id] = namer->places.items[named];
        u64_map_slot(&settled, id);
        lowest = MIN(lowest, id);
    }
    namer->pending.len = kept;
    if (settled.count)
        recount_unnamed(namer->profile, &settled);
    u64_map_deinit(&settled);
    return lowest;
}

// Samples already refer to the module's locations, so each takes on the content of a new one.
static void rename_module(struct namer *namer, struct module *module, size_t location_count)
{
    struct profile *profile = namer->profile;
    struct u64_map named = { 0 };
    for (uint32_t id = 1; id < location_count; id++) {
        if (namer->places.items[id].module != module)
            continue;
        uint32_t made = make_location(namer, module, profile->locations.items[id].address);
        if (namer->places.items[id].lacks_symbol && !namer->places.items[made].lacks_symbol)
            u64_map_slot(&named, id);
        profile->locations.items[id] = profile->locations.items[made];
        namer->places.items[id] = namer->places.items[made];
    }
    recount_unnamed(profile, &named);
    u64_map_deinit(&named);
    namer_refresh_machine_code(namer, module);
}

void namer_fetch_debug_files(struct namer *namer)
{
    struct debuginfod *servers = debuginfod_create(namer->profile);
    struct u64_map asked = { 0 };
    for (size_t id = 1, count = namer->places.len; servers && id < count; id++) {
        struct module *module = namer->places.items[id].module;
        if (module && !module_is_jit(module) && !(*u64_map_slot(&asked, module_serial(module)))++ &&
            locator_fetch(namer->locator, module, servers))
            rename_module(namer, module, count);
    }
    u64_map_deinit(&asked);
    debuginfod_destroy(servers);
}

// Each metric counts equally, so that a heap profile's functions are kept beside the CPU's.
static void weigh_stacks(const struct profile *profile, double *stacks)
{
    for (size_t metric = 0; metric < profile->metrics.len; metric++) {
        double total = 0;
        for (uint32_t sample = 0; sample < profile->samples.len; sample++)
            total += fabs((double)profile_values(profile, sample)[metric]);
        for (uint32_t sample = 0; total > 0 && sample < profile->samples.len; sample++)
            stacks[profile->samples.items[sample].stack] +=
                fabs((double)profile_values(profile, sample)[metric]) / total /
                (double)profile->metrics.len;
    }
}

size_t namer_budget(const struct namer *namer, size_t bytes)
{
    // It starts at half, so that start-up cannot use it all, and grows slowly without end.
    double tens = MAX((double)namer->profile->duration_ns / (10 * NS_PER_S), 0);
    return (size_t)((double)bytes * (1 + log2(1 + tens)) / 2);
}

void namer_attach_code(struct namer *namer, bool with_sources)
{
    const struct profile *profile = namer->profile;
    vec_resize(&namer->places, profile->locations.len);

    AUTO_FREE double *stacks = xcalloc(profile->stacks.len, sizeof *stacks);
    AUTO_FREE double *flat = xcalloc(profile->locations.len, sizeof *flat);
    AUTO_FREE double *cumulative = xcalloc(profile->locations.len, sizeof *cumulative);
    weigh_stacks(profile, stacks);
    for (size_t id = 1; id < profile->stacks.len; id++)
        flat[profile->stacks.items[id].location] += stacks[id];
    for (size_t id = profile->stacks.len; id-- > 1;) {
        cumulative[profile->stacks.items[id].location] += stacks[id];
        stacks[profile->stacks.items[id].parent] += stacks[id];
    }
    struct weights weights = { flat, cumulative };
    namer_attach_machine_code(namer, &weights);
    if (with_sources)
        namer_attach_sources(namer, &weights);
}
