// validate FILE...: reads each profile, in any format, and checks the model's invariants.
// Exits with 1 if any is unreadable or invalid, and prints why.
#include "profile/validate.h"
#include "formats/read.h"

#include <stdio.h>

static bool validate_file(const char *path, struct error *error)
{
    AUTO_PROFILE struct profile *profile = format_read_file(path, error);
    if (!profile)
        return false;
    if (profile_validate(profile, error))
        return true;
    error_add_context(error, "%s: invalid", path);
    return false;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: validate FILE...\n", stderr);
        return 2;
    }
    int status = 0;
    for (int i = 1; i < argc; i++) {
        struct error error;
        if (!validate_file(argv[i], &error)) {
            fprintf(stderr, "%s\n", error.message);
            status = 1;
        }
    }
    return status;
}
