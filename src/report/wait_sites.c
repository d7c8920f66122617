#include "report/wait_sites.h"

static const char *label_text(const struct profile *profile, uint32_t label_set, const char *key)
{
    const struct label *label =
        profile_find_label(profile, label_set, strtab_find(&profile->strings, key));
    return label ? profile_text(profile, label->text) : "";
}

static int compare_sites(const void *left, const void *right)
{
    const struct wait_site *a = left, *b = right;
    return (b->ns > a->ns) - (b->ns < a->ns) ?: (int)a->place.line - (int)b->place.line;
}

int64_t wait_sites_find(const struct profile *profile, const int64_t *ns_of_sample,
                        bool (*wanted)(const char *category), wait_site_vec *sites)
{
    CLEANUP(u64_map_deinit) struct u64_map known = { 0 };
    int64_t total_ns = 0;
    for (uint32_t id = 0; id < profile->samples.len; id++) {
        struct sample sample = profile->samples.items[id];
        int64_t ns = ns_of_sample[id];
        struct wait_site site = { .category = "", .detail = "" };
        if (ns && wanted) {
            site.category = label_text(profile, sample.label_set, LABEL_CATEGORY);
            site.detail = label_text(profile, sample.label_set, LABEL_DETAIL);
        }
        if (!ns || (wanted && !wanted(site.category)))
            continue;
        site.place = runtimes_wait_place(profile, sample.stack);
        uint64_t key = hash_mix_text(hash_mix_text(site.place.line, site.category), site.detail);
        key = hash_mix_text(hash_mix_text(key, site.place.file), site.place.function);
        uint64_t *place = u64_map_slot(&known, key >> 1);
        if (!*place) {
            vec_push(sites, site);
            *place = sites->len;
        }
        sites->items[*place - 1].ns = value_sum(sites->items[*place - 1].ns, ns);
        total_ns = value_sum(total_ns, ns);
    }
    vec_sort(sites, compare_sites);
    return total_ns;
}
