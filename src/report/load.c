#include "report/load.h"

#include "formats/read.h"

struct profile *profile_load(char *const *operands, size_t count,
                             const struct load_options *options __attribute__((unused)),
                             struct error *error)
{
    if (count > 1) {
        error_format(error, "give one profile");
        return NULL;
    }
    return format_read_file(count ? operands[0] : DEFAULT_PROFILE_PATH, error);
}
