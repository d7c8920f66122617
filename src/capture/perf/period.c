#include "capture/perf/period.h"

#include "base/hash.h"
#include "os/clock.h"

#include <math.h>

enum {
    MOST_DRAWS = 1000,
    MOST_PRIME_DRAWS = 64,
    HARMONICS = 12,
    FAULTS_PER_MS = 1021, // a prime, so that it fits no loop's count of pages
};
#define LEAST_CHANGE 0.02
#define MOST_CHANGE 0.06
#define MOST_BUNCHING (1 / LEAST_CHANGE)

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

// The worst among loops of a round length from `least` up. A loop much longer than the period is
// covered within each round.
static double round_bunching(double period, double asked, int64_t least)
{
    static const double leading_digits[] = { 1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 8 };
    double worst = bunching(period, asked);
    for (int64_t decade = least; decade <= NS_PER_S; decade *= 10)
        for (size_t i = 0; i < ARRAY_LEN(leading_digits); i++) {
            double length = leading_digits[i] * (double)decade;
            if (length >= asked / 10 && length <= HARMONICS * asked)
                worst = fmax(worst, bunching(period, length));
        }
    return worst;
}

static double draw_near(int64_t period, uint64_t bits)
{
    double change = LEAST_CHANGE + (MOST_CHANGE - LEAST_CHANGE) * ldexp((double)(bits >> 32), -32);
    return round((double)period * (bits & 1 ? 1 + change : 1 - change));
}

int64_t perf_vary_period(int64_t period_ns, uint64_t random)
{
    double varied_ns = 0;
    for (uint64_t draw = 0; draw < MOST_DRAWS; draw++) {
        varied_ns = draw_near(period_ns, hash_mix(random, draw));
        if (round_bunching(varied_ns, (double)period_ns, 10 * NS_PER_US) <= MOST_BUNCHING)
            break;
    }
    return (int64_t)varied_ns;
}

static int64_t prime_from(int64_t number)
{
    for (int64_t divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0) {
            number++;
            divisor = 1;
        }
    return number;
}

// Near a short period there are few primes, and none may suit, so the best is kept.
int64_t perf_vary_count(int64_t period, uint64_t random)
{
    int64_t best = 0;
    double least = INFINITY;
    for (uint64_t draw = 0; draw < MOST_PRIME_DRAWS && least > MOST_BUNCHING; draw++) {
        int64_t prime = prime_from((int64_t)draw_near(period, hash_mix(random, draw)));
        double found = round_bunching((double)prime, (double)period, 100);
        best = found < least ? prime : best;
        least = fmin(found, least);
    }
    return best;
}

int64_t perf_faults_per_clue(int64_t period_ns)
{
    return FAULTS_PER_MS * MAX(period_ns / NS_PER_MS, 1);
}
