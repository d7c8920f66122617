// An MPI job in which rank 2 does three times the work, while the others wait in MPI_Barrier.
// With an argument, that rank is killed after its work. Each rank leaves a file with the CPU
// seconds that it spent outside the barriers.
#include "burn.h"

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

SEPARATE static void solve(double seconds)
{
    burn_seconds(seconds);
}

static double barrier_seconds;

static void barrier(void)
{
    double before = thread_cpu_seconds();
    MPI_Barrier(MPI_COMM_WORLD);
    barrier_seconds += thread_cpu_seconds() - before;
}

// A rank that arrives last at each barrier never waits there. This always takes some time.
static void barriers_alone(void)
{
    double before = thread_cpu_seconds();
    BURN(0.03, 1000, for (long i = 0; i < steps; i++) MPI_Barrier(MPI_COMM_SELF));
    barrier_seconds += thread_cpu_seconds() - before;
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 2; step++) {
        solve(rank == 2 ? 0.3 : 0.1);
        barrier();
    }
    if (argc > 1 && rank == strtol(argv[1], NULL, 10))
        raise(SIGKILL);
    barriers_alone();
    barrier();
    if (rank == 0)
        puts("job done");
    MPI_Finalize();
    char name[32];
    snprintf(name, sizeof name, "outside-barriers.%d", rank);
    FILE *file = fopen(name, "w");
    fprintf(file, "%f\n", (double)clock() / CLOCKS_PER_SEC - barrier_seconds);
    return fclose(file);
}
