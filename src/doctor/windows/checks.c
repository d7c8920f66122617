// The checks of Windows.
#include "doctor/checks.h"

int doctor_exercise(void)
{
    return 0;
}

const struct check system_checks[] = { { 0 } };
