// Runs a seccomp filter's program for a system call whose arguments are not known. Where it
// branches on something unknown, both ways are followed.
#include "arch/agent_arch.h"
#include "guards/guards.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

enum {
    MOST_FORKS = 64,
    MOST_STEPS = 1 << 15
};

// Of the machine's state, only the accumulator is followed.
struct path {
    uint32_t at, value;
    bool is_known;
};

static enum filter_verdict verdict_of(uint32_t answer)
{
    uint32_t action = answer & ~SECCOMP_RET_DATA;
    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
        return FILTER_ALLOWS;
    // With an error number of 0, the call would seem to have been made.
    return action == SECCOMP_RET_ERRNO && answer != action ? FILTER_FAILS : FILTER_PUNISHES;
}

static bool holds(struct sock_filter jump, uint32_t value)
{
    switch (BPF_OP(jump.code)) {
    case BPF_JEQ:
        return value == jump.k;
    case BPF_JGT:
        return value > jump.k;
    case BPF_JGE:
        return value >= jump.k;
    default:
        return value & jump.k;
    }
}

static void compute(struct path *path, struct sock_filter step, uint32_t call)
{
    if (step.code == (BPF_LD | BPF_W | BPF_ABS)) {
        bool is_number = step.k == offsetof(struct seccomp_data, nr);
        path->is_known = is_number || step.k == offsetof(struct seccomp_data, arch);
        path->value = is_number ? call : ARCH_SECCOMP_NAME;
    } else if (step.code == (BPF_ALU | BPF_AND | BPF_K)) {
        path->value &= step.k;
    } else if (BPF_CLASS(step.code) != BPF_ST && BPF_CLASS(step.code) != BPF_STX &&
               BPF_CLASS(step.code) != BPF_LDX) {
        path->is_known = false;
    }
}

enum filter_verdict filter_judge(const struct sock_fprog *filter, uint32_t call)
{
    struct path paths[MOST_FORKS] = { { 0 } };
    size_t count = 1;
    enum filter_verdict worst = FILTER_ALLOWS;
    for (int steps = 0; count && worst != FILTER_PUNISHES; steps++) {
        struct path *path = &paths[count - 1];
        if (path->at >= filter->len || steps == MOST_STEPS || count == MOST_FORKS)
            return FILTER_PUNISHES;
        struct sock_filter step = filter->filter[path->at++];
        if (BPF_CLASS(step.code) == BPF_RET) {
            enum filter_verdict verdict =
                BPF_RVAL(step.code) == BPF_K ? verdict_of(step.k) : FILTER_PUNISHES;
            worst = verdict > worst ? verdict : worst;
            count--;
        } else if (BPF_CLASS(step.code) != BPF_JMP) {
            compute(path, step, call);
        } else if (BPF_OP(step.code) == BPF_JA) {
            path->at += step.k;
        } else if (path->is_known && BPF_SRC(step.code) == BPF_K) {
            path->at += holds(step, path->value) ? step.jt : step.jf;
        } else {
            // The nearer way goes first: it is usually the one that ends soon.
            paths[count] = *path;
            paths[count++].at += step.jt < step.jf ? step.jt : step.jf;
            path->at += step.jt < step.jf ? step.jf : step.jt;
        }
    }
    return worst;
}
