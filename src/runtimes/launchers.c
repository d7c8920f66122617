// MPI and Slurm: the rank of a process, and which code communicates.
#include "runtimes/launchers.h"

#include "base/cursor.h"
#include "base/text.h"
#include "runtimes/runtime.h"

#include <unistd.h>

static const char *variable(struct bytes environment, const char *name)
{
    for (struct cursor rest = cursor_over(environment); name && rest.left;) {
        const char *setting = cursor_string(&rest);
        if (text_starts_with(setting, name) && setting[strlen(name)] == '=')
            return setting + strlen(name) + 1;
    }
    return NULL;
}

static bool number(struct bytes environment, const char *name, uint32_t *result)
{
    const char *text = variable(environment, name);
    int64_t value;
    if (!text || !text_parse_i64(text, &value) || value < 0 || value > INT32_MAX)
        return false;
    *result = (uint32_t)value;
    return true;
}

// Slurm also calls a batch script or an interactive shell task 0.
static bool is_slurm_shell(struct bytes environment)
{
    uint32_t step;
    const char *kind = variable(environment, "ENVIRONMENT");
    if (variable(environment, "SLURM_STEP_ID"))
        return !number(environment, "SLURM_STEP_ID", &step) ||
               variable(environment, "SLURM_PTY_PORT");
    return kind && text_equal(kind, "BATCH");
}

struct job_place job_place_in(struct bytes environment)
{
    // mpirun under Slurm starts one task per node, so Slurm's numbers come last.
    static const struct {
        const char *rank, *size, *other_size;
    } launchers[] = {
        { "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", NULL },
        { "PMI_RANK", "PMI_SIZE", NULL },
        { "PMIX_RANK", "SLURM_STEP_NUM_TASKS", NULL },
        { "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS" },
    };
    for (size_t i = 0; i < ARRAY_LEN(launchers); i++) {
        struct job_place place = { .has_rank = true };
        bool is_slurm = i == ARRAY_LEN(launchers) - 1;
        if (!number(environment, launchers[i].rank, &place.rank) ||
            (is_slurm && is_slurm_shell(environment)))
            continue;
        if (!number(environment, launchers[i].size, &place.size))
            number(environment, launchers[i].other_size, &place.size);
        place.is_shared = place.size != 1;
        return place;
    }
    return (struct job_place){ 0 };
}

struct job_place job_place_of_self(void)
{
    AUTO_VEC buffer environment = { 0 };
    for (char **setting = environ; *setting; setting++)
        buffer_add(&environment, *setting, strlen(*setting) + 1);
    return job_place_in(buffer_bytes(&environment));
}

static struct activity mpi_activity(const struct frame_identity *frame)
{
    static const char *const calls[] = { "MPI_*", "PMPI_*", "MPIX_*", "PMPIX_*", NULL };
    // A stripped library's helper threads, and the Fortran bindings, have only the file to go by.
    static const char *const libraries[] = { "libmpi.so*",  "libmpi_*",      "libmpich*",
                                             "libmpifort*", "libopen-pal*",  "libpmix*",
                                             "libucp.so*",  "libfabric.so*", NULL };
    if (frame->origin == ORIGIN_NATIVE &&
        (name_matches_any(frame->name, calls) || name_matches_any(frame->module, libraries)))
        return (struct activity){ CATEGORY_COMMUNICATION, REACH_ALL, false };
    return (struct activity){ 0 };
}

static unsigned mpi_traits(const struct frame_identity *frame)
{
    static const char *const calls[] = { "MPI_Init*", "MPI_Finalize", NULL };
    return name_matches_any(frame->name + (*frame->name == 'P'), calls) ? TRAIT_SETS_UP : 0;
}

const struct runtime mpi_runtime = { .activity = mpi_activity, .traits = mpi_traits };
