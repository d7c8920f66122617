// A request to the web API, as "ROUTE&NAME=VALUE&...", on a profile that uses the whole model.
#include "fuzz.h"

#include "formats/read.h"
#include "web/api.h"

static const struct profile *served_profile(void)
{
    static struct profile *profile;
    struct error error;
    profile = profile ? profile : format_read_file("tests/data/version1.pb.gz", &error);
    REQUIRE(profile);
    return profile;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup(size ? (const char *)data : "", size);
    char *rest = text;
    const char *name = strsep(&rest, "&");
    AUTO_VEC parameter_vec parameters = { 0 };
    for (char *value; (value = strsep(&rest, "&"));) {
        const char *key = strsep(&value, "=");
        vec_push(&parameters, (struct parameter){ key, value ? value : "" });
    }
    struct workspace workspace = { .profile = served_profile(),
                                   .title = "fuzz",
                                   .source_options.restricted = true };
    workspace.base = size % 4 == 3 ? workspace.profile : NULL;
    struct error error = { "" };
    const struct route *route = api_find_route(name);
    AUTO_VEC buffer file = { 0 };
    const char *file_name;
    // The graph would start dot for each input.
    if (route && !text_equal(name, "graph")) {
        json_t *answer = api_answer(route, &workspace, &parameters, &error);
        REQUIRE(answer || error.message[0]);
        json_decref(answer);
    } else if (text_equal(name, "download")) {
        REQUIRE(api_download(&workspace, &parameters, &file, &file_name, &error) ||
                error.message[0]);
    }
    workspace_clear(&workspace);
    return 0;
}
