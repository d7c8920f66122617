#include "runtimes/julia/advice.h"

#include "base/text.h"

unsigned julia_traits(const struct frame_identity *frame)
{
    static const struct {
        const char *file, *name;
        unsigned traits;
    } functions[] = {
        { "gcutils.jl", "gc", TRAIT_FORCES_COLLECTION },
        { "boot.jl", "eval", TRAIT_EVALUATES },
        { "lock.jl", "slowlock", TRAIT_LOCKS },
        { "lock.jl", "notifywaiters", TRAIT_LOCKS },
        { "locks-mt.jl", "lock", TRAIT_LOCKS },
        { "threadingconstructs.jl", "threading_run", TRAIT_FORKS },
        { "cluster.jl", "addprocs", TRAIT_SETS_UP },
        { "cluster.jl", "rmprocs", TRAIT_SETS_UP },
    };
    for (size_t i = 0; frame->origin == ORIGIN_MANAGED && i < ARRAY_LEN(functions); i++)
        if (text_equal(frame->name, functions[i].name) &&
            text_equal(path_basename(frame->file), functions[i].file))
            return functions[i].traits;
    return 0;
}

const char *julia_pool(const struct frame_identity *frame)
{
    return frame->origin == ORIGIN_RUNTIME || text_ends_with(frame->file, ".jl") ? "Julia" : NULL;
}

static const struct {
    const char *topic, *text;
} advice[] = {
    { "dynamic-dispatch",
      "Give these values concrete types: avoid untyped globals, Vector{Any}, abstract fields and "
      "captured variables that change. @code_warntype on the call shows which one Julia cannot "
      "infer. If the types must vary, move the loop into a function that takes them as "
      "arguments." },
    { "dynamic-dispatch:package",
      "Check that the arguments of this call have concrete types, not Vector{Any} or abstract "
      "fields. If they do, the cost is the package's own: call it less often, or use another. "
      "--mine=FOLDER shows its lines." },
    { "compilation",
      "Julia compiles this anew in each run. Keep one session open, or move the code into a "
      "package with a PrecompileTools workload. For a short script, try julia -O1." },
    { "compilation:types",
      "Pass what varies as a value and not as a type (Val, tuples of many lengths, new closures), "
      "or mark the argument @nospecialize." },
    { "compilation:eval",
      "Each eval compiles its code anew. Write one function that takes what varies as arguments." },
    { "compilation:load",
      "Load only the packages that this run needs. If they were being precompiled, record again: "
      "that happens once." },
    { "garbage",
      "Allocate once, outside the loop, and reuse it: take slices with @views, assign with .=, "
      "call the functions that end in !, and use tuples for small vectors." },
    { "garbage:package",
      "If the call has a form that reuses an array, such as mul! or rand!, use that. If not, the "
      "cost is the package's own: call it less often, or use another. --mine=FOLDER shows its "
      "lines." },
    { "garbage:forced",
      "Remove the call of GC.gc(), or make it rarer. Julia collects when needed." },
    { "leak", "Delete the entries that are no longer needed, or bound the container." },
    { "lock-contention",
      "Do the slow work outside the lock, or let each task keep its own result and combine them at "
      "the end. For a counter, use Threads.Atomic." },
    { "gc-stall", "Call GC.safepoint() in this loop now and then. For a long ccall, Julia 1.12 has "
                  "@ccall gc_safe=true." },
    { "bottleneck-stage",
      "Run several tasks of this stage on the same channels, or make its work cheaper. A larger "
      "buffer will not help." },
    { "serial-section",
      "Share this work out too, with Threads.@threads or @spawn, or shorten it." },
    { "imbalance:thread",
      "Hand the work out in smaller pieces, with one @spawn each or @threads :greedy, or "
      "interleave the iterations. Plain @threads gives each thread one contiguous range." },
    { "imbalance", "Hand the work out in smaller pieces as workers become free, as pmap does." },
    { "oversubscription",
      "Start Julia with no more threads than CPUs. If its threads call BLAS, use "
      "BLAS.set_num_threads(1)." },
    { "communication",
      "Send fewer, larger messages (pmap has batch_size), and keep large data on the workers." },
    { "page-faults",
      "Reuse one array instead of making a new one each time, and make it no larger than needed." },
    { "system-calls",
      "Collect small writes in an IOBuffer, read whole blocks, and move flush and open out of the "
      "loop." },
    { "scalar-loop:sum",
      "Put @inbounds @simd before the loop, and accumulate in a local variable. That allows the "
      "operations to be reordered, so the last digits may change." },
    { "scalar-loop", "Put @inbounds @simd before the innermost loop, or iterate over eachindex of "
                     "all its arrays." },
};

const char *julia_advice(const char *file, const char *topic)
{
    // Code from the REPL or from -e has no file of its own.
    bool is_julia =
        text_ends_with(file, ".jl") || text_starts_with(file, "REPL[") || text_equal(file, "none");
    for (size_t i = 0; is_julia && i < ARRAY_LEN(advice); i++)
        if (text_equal(topic, advice[i].topic))
            return advice[i].text;
    return NULL;
}
