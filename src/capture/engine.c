#include "capture/engine.h"

#include "base/text.h"
#include "os/clock.h"

#include <inttypes.h>

bool engine_type_find(const char *name, const struct engine_type **type)
{
    const struct engine_type *const *each = engine_types;
    while (*each && !text_equal((*each)->name, name))
        each++;
    *type = *each;
    return *each || text_equal(name, "auto");
}

static bool open_type(struct engine *engine, const struct engine_type *type,
                      const struct engine_request *request, struct error *error)
{
    *engine = (struct engine){ .type = type, .period_ns = NS_PER_S / request->rate_hz };
    return type->open(engine, request, error);
}

static bool fall_back(struct engine *engine, const struct engine_request *request,
                      struct error *error)
{
    const struct engine failed = *engine;
    struct error ignored;
    for (const struct engine_type *const *type = engine_types + 1; *type; type++) {
        if ((!request->pid && !(*type)->can_attach) ||
            (request->counters && !(*type)->has_counters))
            continue;
        if (request->outside_only && (*type)->needs_agent) {
            error_format(error,
                         "%s, and --outside-only rules out the %s engine, which works inside the "
                         "program; see 'auger doctor'",
                         failed.obstacle, (*type)->name);
            continue;
        }
        if (!open_type(engine, *type, request, &ignored))
            continue;
        if (request->say)
            request->say("%s, so the %s engine records: %" PRId64
                         " samples a second, and %s; see 'auger doctor'",
                         failed.obstacle, (*type)->name, MAX(NS_PER_S / engine->period_ns, 1),
                         (*type)->limits);
        return true;
    }
    return false;
}

bool engine_open(struct engine *engine, const struct engine_request *request, struct error *error)
{
    return open_type(engine, request->type ?: engine_types[0], request, error) ||
           (!request->type && fall_back(engine, request, error));
}
