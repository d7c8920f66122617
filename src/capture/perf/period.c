#include "capture/perf/period.h"

#include "base/hash.h"
#include "os/clock.h"

#include <math.h>

enum {
    MOST_DRAWS = 1000,
    HARMONICS = 12,
    FAULTS_PER_MS = 1021, // a prime, so that it fits no loop's count of pages
};
#define LEAST_CHANGE 0.02
#define MOST_CHANGE 0.06

// How badly ticks cover the phases of a loop. When some small multiple of the period is close to
// a whole number of rounds, they visit that few phases, and move on from them slowly.
static double bunching(double period_ns, double round_ns)
{
    double worst = 0;
    for (int multiple = 1; multiple <= HARMONICS; multiple++) {
        double rounds = multiple * period_ns / round_ns;
        // Not fmax, whose reduction crashes GCC 12 for AArch64.
        worst = MAX(worst, 1 / (multiple * fabs(rounds - round(rounds)) + 1e-9));
    }
    return worst;
}

// A loop much longer than the period is covered within each round.
static bool suits_round_intervals(double period_ns, double asked_ns)
{
    static const double leading_digits[] = { 1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 8 };
    const double most_bunching = 1 / LEAST_CHANGE;
    for (int64_t decade_ns = 10 * NS_PER_US; decade_ns <= NS_PER_S; decade_ns *= 10)
        for (size_t i = 0; i < ARRAY_LEN(leading_digits); i++) {
            double round_ns = leading_digits[i] * (double)decade_ns;
            if (round_ns >= asked_ns / 10 && round_ns <= HARMONICS * asked_ns &&
                bunching(period_ns, round_ns) > most_bunching)
                return false;
        }
    return bunching(period_ns, asked_ns) <= most_bunching;
}

int64_t perf_vary_period(int64_t period_ns, uint64_t random)
{
    double varied_ns = 0;
    for (uint64_t draw = 0; draw < MOST_DRAWS; draw++) {
        uint64_t bits = hash_mix(random, draw);
        double change =
            LEAST_CHANGE + (MOST_CHANGE - LEAST_CHANGE) * ldexp((double)(bits >> 32), -32);
        varied_ns = round((double)period_ns * (bits & 1 ? 1 + change : 1 - change));
        if (suits_round_intervals(varied_ns, (double)period_ns))
            break;
    }
    return (int64_t)varied_ns;
}

int64_t perf_faults_per_clue(int64_t period_ns)
{
    return FAULTS_PER_MS * MAX(period_ns / NS_PER_MS, 1);
}
