// MPI and job launchers: the rank of a process, and which code communicates.
#include "runtimes/launchers.h"

#include "base/cursor.h"
#include "base/text.h"
#include "os/console.h"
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

// Slurm also calls a batch script or an interactive shell task 0. The steps that such a shell
// starts inherit its mark, and only the shell has a terminal.
static bool is_slurm_shell(struct bytes environment, bool may_have_terminal)
{
    uint32_t step, rank = 0;
    const char *kind = variable(environment, "ENVIRONMENT");
    if (!variable(environment, "SLURM_STEP_ID"))
        return kind && text_equal(kind, "BATCH");
    if (!number(environment, "SLURM_STEP_ID", &step))
        return true;
    number(environment, "SLURM_PROCID", &rank);
    return variable(environment, "SLURM_PTY_PORT") && rank == 0 &&
           (may_have_terminal || !variable(environment, "SLURM_TASK_PID"));
}

// Whether Slurm set the variable, and not a launcher that was started under it.
static bool is_set_by_slurm(struct bytes environment, const char *name)
{
    const char *namespace = variable(environment, "PMIX_NAMESPACE");
    if (text_equal(name, "PMIX_RANK"))
        return !namespace || text_starts_with(namespace, "slurm.");
    if (text_equal(name, "PMI_RANK"))
        return variable(environment, "PMI_JOBID") && !variable(environment, "MPI_LOCALRANKID");
    return text_equal(name, "SLURM_PROCID");
}

static struct job_place place_in(struct bytes environment, bool may_have_terminal)
{
    // A launcher may run under another, as mpirun and Flux do under Slurm, so the inner ones are
    // first.
    static const struct {
        const char *rank, *size, *other_size;
    } launchers[] = {
        { "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", NULL },
        { "PMI_RANK", "PMI_SIZE", NULL },
        { "FLUX_TASK_RANK", "FLUX_JOB_SIZE", NULL },
        { "PALS_RANKID", "PMI_SIZE", NULL },
        { "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", NULL },
        { "PMIX_RANK", "SLURM_STEP_NUM_TASKS", NULL },
        { "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS" },
    };
    struct job_place place = { 0 };
    place.is_in_array = number(environment, "SLURM_ARRAY_TASK_ID", &place.task);
    for (size_t i = 0; i < ARRAY_LEN(launchers) && !place.has_rank; i++) {
        if (!variable(environment, launchers[i].rank) ||
            (is_set_by_slurm(environment, launchers[i].rank) &&
             is_slurm_shell(environment, may_have_terminal)) ||
            !number(environment, launchers[i].rank, &place.rank))
            continue;
        if (!number(environment, launchers[i].size, &place.size))
            number(environment, launchers[i].other_size, &place.size);
        place.has_rank = true;
        place.is_shared = place.size != 1;
    }
    return place;
}

struct job_place job_place_in(struct bytes environment)
{
    return place_in(environment, true);
}

struct job_place job_place_of_self(void)
{
    AUTO_VEC buffer environment = { 0 };
    for (char **setting = environ; *setting; setting++)
        buffer_add(&environment, *setting, strlen(*setting) + 1);
    return place_in(buffer_bytes(&environment), console_exists());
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
