#include "formats/named_code.h"

#include "base/buffer.h"

uint32_t named_mapping(struct profile *profile, str_id binary)
{
    struct mapping mapping = { .limit = UINT64_MAX,
                               .file = binary,
                               .flags = MAPPING_HAS_FUNCTIONS };
    return binary ? profile_mapping(profile, mapping) : 0;
}

uint32_t named_location(struct profile *profile, struct function function, uint32_t line,
                        str_id binary)
{
    function.system_name = function.name;
    struct line only = { .function = profile_function(profile, function), .line = line };
    struct location location = { .mapping = named_mapping(profile, binary), .line_count = 1 };
    return profile_location(profile, location, &only);
}

void note_metrics(struct profile *profile, size_t first, size_t end, const char *text)
{
    AUTO_VEC buffer key = { 0 };
    for (size_t i = first; i < end; i++)
        buffer_printf(&key, "%s%s", i > first ? "," : FACT_NOTE_PREFIX,
                      profile_text(profile, profile->metrics.items[i].name));
    profile_set_fact(profile, buffer_text(&key), text);
}
