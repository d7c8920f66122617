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
    struct place *place = &namer->places.items[id];
    *place = (struct place){ .module = module,
                             .lacks_symbol = !has_symbol,
                             .unnamed_stacks = place->unnamed_stacks };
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

void namer_count_unnamed(struct namer *namer, uint32_t location)
{
    namer->places.items[location].unnamed_stacks++;
}

// Samples already refer to location `id`, so it takes on the content of the better one.
static void replace_location(struct namer *namer, uint32_t id, uint32_t better)
{
    struct place *place = &namer->places.items[id];
    int64_t unnamed = place->unnamed_stacks;
    namer->profile->locations.items[id] = namer->profile->locations.items[better];
    *place = namer->places.items[better];
    place->unnamed_stacks = place->lacks_symbol ? unnamed : 0;
    profile_add_tally(namer->profile, TALLY_UNNAMED, place->unnamed_stacks - unnamed);
}

uint32_t namer_settle_pending(struct namer *namer)
{
    uint32_t lowest = UINT32_MAX;
    size_t kept = 0;
    for (size_t i = 0; i < namer->pending.len; i++) {
        uint32_t id = namer->pending.items[i];
        uint64_t address = namer->profile->locations.items[id].address;
        struct module *actual = module_settled(namer->places.items[id].module, address);
        if (!actual) {
            namer->pending.items[kept++] = id;
            continue;
        }
        replace_location(namer, id, namer_location(namer, actual, address));
        lowest = MIN(lowest, id);
    }
    namer->pending.len = kept;
    return lowest;
}

static void rename_module(struct namer *namer, struct module *module, size_t location_count)
{
    for (uint32_t id = 1; id < location_count; id++) {
        uint64_t address = namer->profile->locations.items[id].address;
        if (namer->places.items[id].module == module)
            replace_location(namer, id, make_location(namer, module, address));
    }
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
