// As faults.c, for MPI: `faults_mpi communication|imbalance planted|mended [SCALE]`.
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    CELLS = 1 << 19
};

static double own[CELLS], sums[CELLS];

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank;
    MPI_Comm all = MPI_COMM_WORLD;
    MPI_Comm_rank(all, &rank);
    bool mended = strcmp(argv[2], "mended") == 0, of_balance = strcmp(argv[1], "imbalance") == 0;
    long scale = argc > 3 ? strtol(argv[3], NULL, 10) : 1;
    long share = of_balance && !mended ? 1 + 8 * rank : 5;
    uint64_t state = 1;
    for (long step = 0; step < 120 * scale; step++) {
        for (long i = 0; i < 200000 * share; i++)               // fault: imbalance
            state = (state ^ state >> 7) * 0x5851f42d4c957f2dU; // fault: imbalance
        for (int i = 0; i < 2 && !of_balance && !mended; i++)
            MPI_Allreduce(own, sums, CELLS, MPI_DOUBLE, MPI_SUM, all); // fault: communication
    }
    if (of_balance && !mended)
        MPI_Barrier(all);
    MPI_Finalize();
    return state == 0;
}
