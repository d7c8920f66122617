// What the perf engine asks of the kernel: periods, rings, and the system calls to watch.
#include "capture/linux/cpus.h"
#include "capture/perf/perf.h"
#include "capture/perf/period.h"
#include "os/clock.h"
#include "unit.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

// The share of ticks that fall in the first 30% of a loop's rounds.
static double early_share(int64_t period_ns, int64_t round_ns, int64_t phase_ns, int ticks)
{
    int early = 0;
    for (int64_t tick = 0; tick < ticks; tick++)
        early += (phase_ns + tick * period_ns) % round_ns < round_ns * 3 / 10;
    return (double)early / ticks;
}

TEST(no_drawn_period_keeps_step_with_a_round_interval)
{
    static const int64_t rates[] = { 100, 250, 997, 1000, 4000, 10000, 20000 };
    static const int64_t rounds_us[] = { 50,   100,  125,  200,  250,  500,
                                         1000, 2000, 2500, 4000, 5000, 10000 };
    for (uint64_t seed = 0; seed < 100; seed++)
        for (size_t i = 0; i < ARRAY_LEN(rates); i++) {
            int64_t asked_ns = NS_PER_S / rates[i], period_ns = perf_vary_period(asked_ns, seed);
            assert_in_range(llabs(period_ns - asked_ns), asked_ns / 51, asked_ns / 16);
            for (size_t j = 0; j <= ARRAY_LEN(rounds_us); j++) {
                int64_t round_ns = j < ARRAY_LEN(rounds_us) ? rounds_us[j] * NS_PER_US : asked_ns;
                double share = early_share(period_ns, round_ns, (int64_t)seed * 7919, 2000);
                if (round_ns >= asked_ns / 10 && fabs(share - 0.3) > 0.05)
                    fail_msg("%ld ns read %.2f in rounds of %ld", period_ns, share, round_ns);
            }
        }
}

// The bytes that reach the ring in so much of this thread's CPU time.
static uint64_t written_in(const struct perf_channel *channel, int64_t cpu_ns)
{
    uint64_t before = perf_ring_head(&channel->ring);
    perf_ring_release(&channel->ring, before);
    for (int64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ns;
         clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
        for (volatile int step = 0; step < 10000; step++)
            continue;
    return perf_ring_head(&channel->ring) - before;
}

TEST(the_usual_event_writes_nothing_while_it_is_cut_off)
{
    struct perf_plan plan = { .tid = (uint32_t)gettid(),
                              .scope = PERF_THREAD,
                              .period_ns = NS_PER_MS / 4,
                              .ring_size = 64 << 10,
                              .with_slow_events = true };
    CLEANUP(perf_channels_close) perf_channel_vec channels = { 0 };
    struct error error;
    if (!perf_channels_open(&channels, &plan, -1, &error) && !getenv("CI"))
        skip();
    assert_true(channels.len && plan.with_slow_events);
    const struct perf_channel *channel = channels.items;
    ioctl(channel->fd, PERF_EVENT_IOC_DISABLE, 0);
    ioctl(channel->fault_fd, PERF_EVENT_IOC_DISABLE, 0);
    assert_true(perf_channel_connect_usual(channel, false));
    assert_int_equal(written_in(channel, 10 * NS_PER_MS), 0);
    assert_true(perf_channel_connect_usual(channel, true));
    assert_int_not_equal(written_in(channel, 30 * NS_PER_MS), 0);
}

TEST(rings_stay_under_their_cap)
{
    assert_int_equal(perf_ring_size(NS_PER_MS, 2), 4 << 20);
    assert_int_equal(perf_ring_size(NS_PER_MS, 256), 512 << 10);
    for (size_t cpus = 1; cpus <= 4096; cpus += 13)
        assert_in_range(perf_ring_size(50 * NS_PER_US, cpus) * cpus, 8 << 20, 128 << 20);
}

static void put(const char *root, const char *name, const char *text)
{
    AUTO_FREE char *path = xasprintf("%s/%s", root, name);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

TEST(the_quota_of_cpus_is_the_least_of_the_groups_above)
{
    char root[] = "/tmp/auger-cgroups-XXXXXX";
    assert_non_null(mkdtemp(root));
    put(root, "job/cpu.max", "250000 100000\n");
    put(root, "job/step/cpu.max", "max 100000\n");
    put(root, "cpu,cpuacct/cpu.cfs_quota_us", "400000\n");
    put(root, "cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    put(root, "cpu/cpu.cfs_quota_us", "-1\n");
    put(root, "cpu/cpu.cfs_period_us", "100000\n");
    assert_int_equal(cpus_quota_under(root, "0::/job/step\n"), 3);
    assert_int_equal(cpus_quota_under(root, "3:cpuset:/job\n2:cpu,cpuacct:/docker/f00\n"), 4);
    assert_int_equal(cpus_quota_under(root, "1:cpu:/\n0::/other\n"), UINT32_MAX);
    assert_int_equal(cpus_quota_under(root, ""), UINT32_MAX);
    nftw(root, remove_entry, 8, FTW_DEPTH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_drawn_period_keeps_step_with_a_round_interval),
        cmocka_unit_test(the_quota_of_cpus_is_the_least_of_the_groups_above),
        cmocka_unit_test(the_usual_event_writes_nothing_while_it_is_cut_off),
        cmocka_unit_test(rings_stay_under_their_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
