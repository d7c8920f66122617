// A library whose work is done in the function named by -DWORK.
#include "burn.h"

SEPARATE static void WORK(double seconds)
{
    burn_seconds(seconds);
}

SEPARATE void run(double seconds)
{
    WORK(seconds);
}
