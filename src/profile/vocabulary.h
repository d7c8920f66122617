// The names that recordings use. They are part of the file's contract: add, never rename.
#pragma once

#define DEFAULT_PROFILE_PATH "profile.pb.gz"
#define DEFAULT_JOB_FOLDER "profile/" // under a launcher

#define METRIC_SAMPLES "samples"
#define METRIC_CPU "cpu"
#define METRIC_WALL "wall"
#define METRIC_TASK_WALL "task_wall" // each task's time, running or parked
#define METRIC_GC_STALL "gc_stall"   // a thread's wall time while a collection waited for it
#define METRIC_TIME "time"           // from a tool that does not say whether it is CPU time
#define METRIC_ALLOC_OBJECTS "alloc_objects"
#define METRIC_ALLOC_SPACE "alloc_space"
#define METRIC_INUSE_OBJECTS "inuse_objects"
#define METRIC_INUSE_SPACE "inuse_space"
#define METRIC_PEAK_SPACE "peak_space"
#define METRIC_GROWTH_SPACE "growth_space" // inuse_space with a timeline of its rises and falls

// Each event of --event is a metric under perf's name. These two have ratios.
#define METRIC_CYCLES "cycles"
#define METRIC_INSTRUCTIONS "instructions"

#define UNIT_COUNT "count"
#define UNIT_NANOSECONDS "nanoseconds"
#define UNIT_BYTES "bytes"

#define LABEL_PID "pid" // a number
#define LABEL_TID "tid" // a number
#define LABEL_PROCESS "process"
#define LABEL_THREAD "thread"
#define LABEL_HOST "host"
#define LABEL_RANK "rank"
#define LABEL_CATEGORY "category"
#define LABEL_REGION "region"
#define LABEL_TYPE "type"
#define LABEL_HOLDER "holder"       // the global or task that keeps a live Julia object
#define LABEL_TASK "task"           // a Julia task, in what its own profilers collected
#define LABEL_DETAIL "detail"       // a category's finer cause
#define LABEL_COMPILING "compiling" // the signature of the call that set off a compilation
#define LABEL_CALLEE "callee"       // the function of a dynamic call
#define LABEL_PACKAGE "package"     // the package being loaded or precompiled
#define LABEL_ESTIMATE "estimate"   // what was inferred of a sample's stack

#define ESTIMATE_APPORTIONED "apportioned"
#define ESTIMATE_SPAWNER "spawner" // its spawner is the likeliest of several

// Values of the `detail` label, for kernel time.
#define DETAIL_PAGE_FAULT "page-fault"
#define DETAIL_SYSCALL "syscall"

// Only in what `auger stacks` takes, where `task` is a number. A sample without `tid` is a parked
// task, which waits for a task; any other is a thread, which waits for a thread.
#define LABEL_WAITS_ON "waits_on" // the type of a lock or channel
#define LABEL_AWAITED "awaited"   // the id of that lock's holder, or of one whose end is awaited
#define LABEL_DEADLOCK "deadlock" // the number of the cycle that it is in

// Values of the `category` label.
#define CATEGORY_USER "user"
#define CATEGORY_COMPILE "compile"
#define CATEGORY_GC "gc"
#define CATEGORY_DISPATCH "dispatch"
#define CATEGORY_RUNTIME "runtime"
#define CATEGORY_SPIN "spin" // an idle thread that burns CPU while it looks for work
#define CATEGORY_COMMUNICATION "communication"
#define CATEGORY_KERNEL "kernel"   // all kernel time, but for that of a thread that polls
#define CATEGORY_UNKNOWN "unknown" // CPU time that no sample describes
// A thread off the CPU or a parked task, in the `wall` and `task_wall` metrics only.
#define CATEGORY_WAIT_PREFIX "wait:"
#define CATEGORY_WAIT_SLEEP "wait:sleep"
#define CATEGORY_WAIT_LOCK "wait:lock"
#define CATEGORY_WAIT_CHANNEL "wait:channel"
#define CATEGORY_WAIT_TASK "wait:task"
#define CATEGORY_WAIT_GC "wait:gc"
#define CATEGORY_WAIT_IO "wait:io"
#define CATEGORY_WAIT_CHILD "wait:child"
#define CATEGORY_WAIT_CPU "wait:cpu" // runnable, without a CPU
#define CATEGORY_WAIT_OTHER "wait:other"
#define CATEGORY_IDLE "idle" // a pool thread blocked for want of work; views hide it by default

// Values of the `detail` label on a running thread.
#define DETAIL_INFERENCE "inference" // with Julia's own optimizer
#define DETAIL_CODEGEN "codegen"     // making LLVM's input
#define DETAIL_LLVM "llvm"
#define DETAIL_OTHER "other" // the rest of the compiler
#define DETAIL_ALLOC "alloc"
#define DETAIL_PARSE "parse"
#define DETAIL_LOWERING "lowering"
#define DETAIL_LOAD "load" // loading or precompiling a package, apart from the compiler's part
#define DETAIL_POLL "poll" // a thread that only looks for messages
// Values of the `detail` label on a wait.
#define DETAIL_PUT "put"         // for room in a channel
#define DETAIL_TAKE "take"       // for an item from one
#define DETAIL_STOPPED "stopped" // by a signal or a debugger
#define DETAIL_WORKER "worker"   // for another process of a cluster

#define FRAME_KERNEL "[kernel]"
#define FRAME_SPAWNED "[spawned]"
#define FRAME_TRUNCATED "[truncated]"
#define FRAME_EXITS "[process exits]"     // what ended processes used after their last report
#define FRAME_SHORT_WAITS "[short waits]" // too brief for their stacks to be read
#define FRAME_STOLEN "[stolen]"         // wall time in which a virtual machine's host held the CPU
#define FRAME_SPAWNED "[spawned]"       // joins a task's stack, or a pool job's, to its spawner's
#define FRAME_NOT_LISTED "[not listed]" // what another tool's report counts, but has no row for
#define FRAME_LOST "[lost]"
#define FRAME_UNSAMPLED "[unsampled]" // CPU time after a thread's last tick

// Keys of a profile's facts.
#define FACT_COMMAND "command"
#define FACT_HOST "host"
#define FACT_ARCHITECTURE "architecture" // of the recorded code; see profile_architecture
#define FACT_VECTOR_BITS "vector_bits"   // of the recording CPU's widest floating-point vectors
#define FACT_RANKS "ranks"               // how many the launcher started
#define FACT_ENGINE "engine"
#define FACT_RATE "rate"                           // requested, in Hz
#define FACT_LONGEST_SEARCH_NS "longest_search_ns" // CPU time of a whole search for holders
#define FACT_HEAP_INTERVAL "heap_interval"         // mean bytes between heap samples
#define FACT_EXIT_STATUS "exit_status"             // absent until the program has ended
#define FACT_FINISHED "finished"   // absent from a recording that was cut off, or goes on
#define FACT_NOTE_PREFIX "note:"   // then metrics, between commas; their views show the text
#define FACT_HEAP_DUMP "heap_dump" // the allocator that wrote it

#define FACT_EVENTS_IN "events_in"             // whether those of --event count in the kernel
#define FACT_EVENT_PRECISION "event_precision" // perf's precise_ip, for each hardware event

#define FACT_FORMAT "format" // of another tool's file

// Values of the `format` fact that decide how its names are read.
#define FORMAT_PROFILE_PRINT "Profile.print"
#define FORMAT_PERF_DATA "perf.data"
#define FORMAT_PERF_SCRIPT "perf script"

// Values of the `architecture` fact, besides each ARCH_NAME.
#define ARCHITECTURE_IF_UNSTATED "x86_64"
#define ARCHITECTURE_MIXED "mixed" // a merge of unlike ones

// Keys of a profile's tallies.
#define TALLY_STACKS "stacks"       // stacks captured
#define TALLY_TRUNCATED "truncated" // of those, the ones that reached no true root
#define TALLY_SPLICED "spliced"     // of those, the ones completed from another copy of the stack
#define TALLY_UNNAMED "unnamed"     // of those, the ones whose innermost frame has no symbol
#define TALLY_LOST "lost"           // records that were dropped before the recorder read them
#define TALLY_ESTIMATED "estimated" // samples inferred from CPU time, and not taken
#define TALLY_APPORTIONED "apportioned" // of those, the ones that were given a user stack
#define TALLY_SKIPPED "skipped"     // samples not taken at a lowered rate, which others stand for
#define TALLY_HEAP_LOST "heap_lost" // allocations and frees that the agent could not deliver
#define TALLY_PAUSED_NS "paused_ns" // how long the recording was paused
#define TALLY_THINNED "thinned"     // markers and counter values left off the timeline
#define TALLY_TASKS_MOVED "tasks_moved"   // parked tasks that were dropped, for changing while read
#define TALLY_TASKS_SCALED "tasks_scaled" // stacks of parked tasks that also stand for unread ones
// The CPUs that the program was allowed to use. Those of several recordings add up.
#define TALLY_CPUS "cpus"
// Of the stacks of tasks and of pools' jobs: those that have a FRAME_SPAWNED, those among them
// whose spawner is the likeliest of several, and those that have none because it could not be told.
#define TALLY_SPAWNED "spawned"
#define TALLY_SPAWNER_ESTIMATED "spawner_estimated"
#define TALLY_SPAWNER_UNKNOWN "spawner_unknown"
#define TALLY_NO_COMPILING "no_compiling" // samples of the compiler that lack that label
#define TALLY_NO_CALLEE "no_callee"       // samples of dispatch that lack that label
// Bytes of Julia objects at their process's end: those taken to be live, and those given a holder,
// because others of their stack and type were; and the live ones that have no holder.
#define TALLY_LIVE_ESTIMATED "live_bytes_estimated"
#define TALLY_HOLDER_ESTIMATED "holder_bytes_estimated"
#define TALLY_HOLDER_UNKNOWN "holder_bytes_unknown"

// Then the metric of an event: how many samples it has, and what they add up to.
#define TALLY_EVENT_SAMPLES_PREFIX "samples:"
#define TALLY_EVENT_SAMPLED_PREFIX "sampled:"

// The one finding that is part of the model: ticks then need not add up to their sample's value.
#define FINDING_PARTIAL_TIMELINE "partial-timeline"

// Names of each process's curves. Only a heap recording has the first.
#define COUNTER_LIVE_BYTES "live_bytes"
#define COUNTER_RSS "rss"
// Followed by the number of an enum memory_part. The points of one time are one reading of a
// process, and a part that is missing from it is 0.
#define COUNTER_RSS_PART "rss_part_"
