// An MPI job in which rank 2 does three times the work, while the others wait in MPI_Barrier.
// With an argument, that rank is killed after its work.
#include "burn.h"

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

SEPARATE static void solve(double seconds)
{
    burn_seconds(seconds);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 2; step++) {
        solve(rank == 2 ? 0.3 : 0.1);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (argc > 1 && rank == strtol(argv[1], NULL, 10))
        raise(SIGKILL);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        puts("job done");
    MPI_Finalize();
    return 0;
}
