// Programs with known answers for auger.h. The first argument names the scenario.
#include "auger.h"
#include "burn.h"
#include "protocol/agent.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static SEPARATE void shared_work(double seconds)
{
    burn_seconds(seconds);
}

static SEPARATE void warm_up(double seconds)
{
    burn_seconds(seconds);
}

static SEPARATE void whole_ticks(double seconds)
{
    burn_seconds(seconds);
    burn_until_tick();
}

// Prints the name and the CPU time of its call to whole_ticks. That begins and ends at a tick,
// since a timer's sample stands for all the time since the last, which a busy machine stretches.
static void measured_work(const char *name, double seconds)
{
    burn_until_tick();
    double start = thread_cpu_seconds();
    whole_ticks(seconds);
    printf("%s %f\n", name, thread_cpu_seconds() - start);
}

static void work_in(const char *region, double seconds)
{
    auger_region_begin(region);
    shared_work(seconds);
    auger_region_end();
}

static void split(void)
{
    char name[16];
    auger_region_begin("outer");
    for (int i = 0; i < 20; i++) {
        strcpy(name, "three"); // One buffer holds both names.
        work_in(name, 0.015);
        strcpy(name, "one");
        work_in(name, 0.005);
        auger_mark("round");
        auger_counter("residual", 1.0 / (i + 1));
    }
    measured_work("outer", 0.1);
    auger_region_end();
    measured_work("none", 0.1);
}

static void paused_warm_up(void)
{
    work_in("early", 0.01);
    auger_region_begin("straddling");
    warm_up(0.3);
    auger_mark("hidden");
    auger_counter("hidden", 1);
    auger_resume();
    measured_work("straddling", 0.2);
    auger_pause();
    warm_up(0.1);
    auger_region_end();
}

// Prints the CPU time that its windows really took.
static void windows(int count, double gap_seconds)
{
    double total = 0;
    for (int i = 0; i < count; i++) {
        warm_up(gap_seconds);
        auger_resume();
        double start = thread_cpu_seconds();
        while (thread_cpu_seconds() < start + 0.005)
            burn_steps(30000);
        total += thread_cpu_seconds() - start;
        auger_pause();
    }
    printf("%f\n", total);
}

static void *flood_thread(void *rounds)
{
    for (long i = 0; i < (long)rounds; i++) {
        auger_region_begin("fast");
        auger_region_end();
    }
    return NULL;
}

static void flood(long pairs)
{
    pthread_t thread;
    pthread_create(&thread, NULL, flood_thread, (void *)(pairs / 2));
    flood_thread((void *)(pairs / 2));
    pthread_join(thread, NULL);
    for (int i = 0; i < 500000; i++)
        auger_counter("sawtooth", i == 300007 ? 1e6 : i % 100);
    work_in("rare", 0.01);
}

static SEPARATE void in_left(void)
{
    burn_steps(300);
}

static SEPARATE void in_right(void)
{
    burn_steps(100);
}

static void tiny(void)
{
    for (int i = 0; i < 1000000; i++) {
        auger_region_begin("left");
        in_left();
        auger_region_end();
        auger_region_begin("right");
        in_right();
        auger_region_end();
    }
}

static void *brief_thread(void *unused)
{
    work_in("brief", 0);
    return unused;
}

static void *pool_thread(void *unused)
{
    measured_work("parallel", 0.1);
    auger_region_begin("own");
    measured_work("own", 0.1);
    auger_region_end();
    return unused;
}

static void threads(void)
{
    pthread_t thread;
    for (int i = 0; i < 300; i++) {
        pthread_create(&thread, NULL, brief_thread, NULL);
        pthread_join(thread, NULL);
    }
    auger_phase_begin("parallel");
    pthread_create(&thread, NULL, pool_thread, NULL);
    pthread_join(thread, NULL);
    auger_phase_end();
}

static void (*overlapped_begin)(const char *, uint64_t), (*overlapped_end)(uint64_t);
static uint64_t in_flight;

// Begins a region, swaps it for the one that some thread left, and ends that.
static void *relay_thread(void *first_id)
{
    for (uint64_t id = (uint64_t)first_id; id < (uint64_t)first_id + 200000; id++) {
        overlapped_begin("relayed", id);
        overlapped_end(__atomic_exchange_n(&in_flight, id, __ATOMIC_SEQ_CST));
    }
    return NULL;
}

static void relay(void)
{
    void *agent = dlopen(getenv("AUGER_LIBRARY"), RTLD_NOW);
    overlapped_begin = dlsym(agent, "auger_agent_overlapped_begin");
    overlapped_end = dlsym(agent, "auger_agent_overlapped_end");
    overlapped_begin("relayed", in_flight);
    pthread_t runners[4];
    for (uint64_t i = 0; i < 4; i++)
        pthread_create(&runners[i], NULL, relay_thread, (void *)((i + 1) << 32));
    for (int i = 0; i < 4; i++)
        pthread_join(runners[i], NULL);
    overlapped_end(in_flight);
}

static ucontext_t task, scheduler;
static char task_stack[1 << 18];

static void run_task(void)
{
    void *agent = dlopen(getenv("AUGER_LIBRARY"), RTLD_NOW);
    void (*begin)(const char *, void *, void *) = dlsym(agent, "auger_agent_task_begin");
    void (*end)(void *) = dlsym(agent, "auger_agent_task_end");
    begin("moving", task_stack, task_stack + sizeof task_stack);
    measured_work("moving", 0.1);
    swapcontext(&task, &scheduler);
    measured_work("moving", 0.1);
    end(task_stack);
}

static void *take_turn(void *unused)
{
    swapcontext(&scheduler, &task);
    measured_work("none", 0.1);
    return unused;
}

// A task begins its region on one thread, which exits, and goes on and ends it on another.
static void migrate(void)
{
    getcontext(&task);
    task.uc_stack = (stack_t){ .ss_sp = task_stack, .ss_size = sizeof task_stack };
    task.uc_link = &scheduler;
    makecontext(&task, run_task, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, take_turn, NULL);
    pthread_join(thread, NULL);
    take_turn(NULL);
}

static const struct agent_shared *find_shared_memory(void)
{
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps) && !strstr(line, "memfd:auger-agent"))
        continue;
    fclose(maps);
    return (void *)strtoul(line, NULL, 16);
}

// Lets a stopped recorder go on, and waits until a drain has begun and ended since.
static void continue_recorder(void)
{
    const struct agent_shared *shared = find_shared_memory();
    uint64_t before = shared->heartbeat;
    kill(getppid(), SIGCONT);
    while (shared->heartbeat - before < 2)
        usleep(1000);
}

// Works in a long pause while the recorder is stopped, so any sampling would overflow the buffers.
static void unwatched(void)
{
    auger_pause();
    for (const struct agent_shared *shared = find_shared_memory(); !shared->paused;)
        usleep(1000);
    usleep(300000); // The flag is set just before the perf events are told.
    kill(getppid(), SIGSTOP);
    for (int i = 0; i < 100000; i++) {
        void *volatile block = malloc(100);
        free(block);
    }
    warm_up(0.3);
    continue_recorder();
    auger_resume();
    shared_work(0.1);
}

static void forks(void)
{
    auger_region_begin("around");
    pid_t child = fork();
    if (child == 0) {
        shared_work(0.1);
        auger_region_end();
        work_in("in child", 0.1);
        _exit(0);
    }
    waitpid(child, NULL, 0);
    auger_region_end();
}

static void in_kernel(void)
{
    static char block[1 << 22];
    int fd = open("/dev/urandom", O_RDONLY);
    for (int i = 0; i < 4; i++) {
        auger_region_begin("reading");
        for (double end = thread_cpu_seconds() + 0.05; thread_cpu_seconds() < end;)
            if (read(fd, block, sizeof block) < 0)
                exit(1);
        auger_region_end();
        work_in("computing", 0.05);
    }
}

static void allocate(const char *region, size_t size)
{
    auger_region_begin(region);
    for (int i = 0; i < 100; i++) {
        void *volatile block = malloc(size);
        free(block);
    }
    auger_region_end();
}

static void nap(const char *region, int milliseconds)
{
    auger_region_begin(region);
    usleep(milliseconds * 1000);
    auger_region_end();
}

static void other_metrics(void)
{
    allocate("warm-up", 5000);
    nap("warm-up", 200);
    auger_resume();
    allocate("large", 3000);
    allocate("small", 1000);
    nap("asleep", 200);
    auger_pause();
    allocate("cool-down", 7000);
    nap("cool-down", 200);
}

static void faults(void)
{
    auger_region_end();
    auger_region_end();
    work_in(NULL, 0);
    auger_counter("odd", __builtin_nan(""));
    for (int i = 0; i < 70000; i++) {
        char name[32];
        snprintf(name, sizeof name, "step %d", i);
        auger_region_begin(name);
        auger_region_end();
    }
    for (int i = 0; i < 100000; i++)
        auger_region_begin("step 0");
}

static void on_alarm(int signal_number)
{
    (void)signal_number;
    auger_region_begin("handler");
    auger_region_end();
}

static void interrupted(void)
{
    work_in("first", 0);
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
    flood_thread((void *)1000000);
    signal(SIGALRM, SIG_IGN);
}

// Floods while the recorder is stopped or dead.
static void outlast(int signal_number)
{
    pid_t recorder = getppid();
    work_in("before", 0.01);
    kill(recorder, signal_number);
    flood_thread((void *)2000000);
    if (signal_number == SIGSTOP)
        continue_recorder();
    work_in("after", 0.01);
    puts("done");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } plain[] = { { "split", split },         { "warm-up", paused_warm_up },
                  { "tiny", tiny },           { "relay", relay },
                  { "threads", threads },     { "forks", forks },
                  { "kernel", in_kernel },    { "metrics", other_metrics },
                  { "faults", faults },       { "interrupted", interrupted },
                  { "migrate", migrate },     { "unwatched", unwatched },
                  { "resume", auger_resume }, { "pause", auger_pause } };
    for (size_t i = 0; argc == 2 && i < sizeof plain / sizeof *plain; i++)
        if (strcmp(argv[1], plain[i].name) == 0)
            plain[i].run();
    if (argc == 4 && strcmp(argv[1], "windows") == 0)
        windows(atoi(argv[2]), atof(argv[3]));
    if (argc == 3 && strcmp(argv[1], "flood") == 0)
        flood(atol(argv[2]));
    if (argc == 3 && strcmp(argv[1], "outlast") == 0)
        outlast(atoi(argv[2]));
    if (argc == 3 && strcmp(argv[1], "burn") == 0)
        shared_work(atof(argv[2]));
    if (argc == 3 && strcmp(argv[1], "steps") == 0)
        burn_steps(atol(argv[2]));
    return 0;
}
