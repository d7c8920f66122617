#include "formats/unread_formats.h"

#include "base/text.h"

#define BY_SPEEDSCOPE "; open it in speedscope, and give Auger what that exports"
#define BY_PPROF "; convert it with `pprof -proto -output=OUT FILE`"
#define VTUNE_CSV "; use `vtune -report top-down -format csv`, or `-report hotspots`"
#define PERF_REPORT "this is a report of perf's; give Auger the perf.data itself"

// The first that matches holds. A mark that starts with '^' must start the file.
static const struct {
    const char *marks[2], *advice;
} known[] = {
    { { "^2ELIFREP" },
      "this is a perf.data from a big-endian machine; use `perf script -i FILE | auger top -`" },
    { { "^\177ELF" },
      "this is a program, not a profile; Auger finds programs by itself, or takes --binary" },
    { { "^\x28\xb5\x2f\xfd" },
      "it is packed with zstd; unpack it first. If heaptrack wrote it, use `heaptrack_print -F "
      "OUT FILE`" },
    { { "^\3757zXZ" }, "it is packed with xz; unpack it first" },
    { { "^BZh" }, "it is packed with bzip2; unpack it first" },
    { { "^\x04\x22\x4d\x18" }, "it is packed with lz4; unpack it first" },
    { { "^PK\3\4" }, "it is a zip archive; unpack it first" },
    { { "^\x1f\x8b" }, "it is packed with gzip twice; unpack it first" },
    { { "ustar", "0000" }, "it is a tar archive; unpack it, and give Auger the folder" },
    { { "^gmon" },
      "this is gprof's gmon.out, which has no stacks; run the program under `auger "
      "record`, with no -pg" },
    { { "^Flat profile:" },
      "this is gprof's report, which has no stacks; run the program under "
      "`auger record`, with no -pg" },
    { { "^FLR" },
      "this is a Java Flight Recorder file; convert it with async-profiler's `jfrconv "
      "-o collapsed FILE OUT`" },
    { { "^Nettrace" },
      "this is a .NET trace; convert it with `dotnet-trace convert --format speedscope FILE`" },
    { { "^7JL" },
      "this is serialized Julia data; load it in Julia, and pass the profile to "
      "`Auger.pprof(data, lidict)`" },
    { { "^JLPROF" },
      "this is a .jlprof of FlameGraphs.jl; in Julia, use "
      "`Auger.pprof(FileIO.load(FILE)...)`" },
    { { "^SQLite format 3" },
      "this is an SQLite database. If it is part of a VTune result" VTUNE_CSV },
    { { "^--- contention" }, "this is pprof's old contention format" BY_PPROF },
    { { "^--- mutex" }, "this is pprof's old contention format" BY_PPROF },
    { { "^--- threadz" }, "this is pprof's old thread format" BY_PPROF },
    { { "^--- heapz" }, "this is pprof's old Java format" BY_PPROF },
    { { " profile: total ", " @ 0x" }, "this is Go's profile as text" BY_PPROF },
    { { "^v ", "\nX " },
      "this is heaptrack's data; convert it with `heaptrack_print -F OUT FILE`" },
    { { "time_unit:", "snapshot=" },
      "this is Massif's output; see it with ms_print, or run the program under `auger record "
      "--heap`" },
    { { "^v8-version," }, "this is V8's log; use `node --cpu-prof`, which writes a .cpuprofile" },
    { { "# Samples:", "Overhead" }, PERF_REPORT },
    { { "# Samples:", "Children" }, PERF_REPORT },
    { { "Performance counter stats" },
      "this is the output of `perf stat`, which has no stacks; use `perf record -g`" },
    { { "Profile data file", "Events recorded:" },
      "this is callgrind_annotate's report; give Auger the callgrind.out file itself" },
    { { "Showing nodes accounting for" }, "this is pprof's report; give Auger the profile itself" },
    { { "flat%", "cum%" }, "this is a report of a profile; give Auger the profile itself" },
    { { "ncalls", "tottime" },
      "this is a report of Python's cProfile; save its data with `-o FILE`, and convert that with "
      "`pyprof2calltree -i FILE -o OUT`" },
    { { "<built-in method " },
      "this is data of Python's cProfile; convert it with `pyprof2calltree -i FILE -o OUT`" },
    { { "Hierarchy Level", "Metric Name" },
      "this is VTune's summary, which lacks most functions" VTUNE_CSV },
    { { "Elapsed Time:", "CPU" }, "this is VTune's summary, which lacks most functions" VTUNE_CSV },
    { { "Function", "CPU Time" }, "this is a report of VTune's in another layout" VTUNE_CSV },
    { { "\tSymbol Name" }, "this is a copy from Instruments" BY_SPEEDSCOPE },
    { { "\"rts_arguments\"" }, "this is a profile of GHC" BY_SPEEDSCOPE },
    { { "^{\"label\"", "\"markers\"" }, "this is a profile of Firefox" BY_SPEEDSCOPE },
    { { "\"traceEvents\"" }, "this is a trace in Chrome's event format" BY_SPEEDSCOPE },
    { { "\"ph\"", "\"pid\"" }, "this is a trace in Chrome's event format" BY_SPEEDSCOPE },
    { { "\"selfSize\"", "\"head\"" }, "this is Chrome's .heapprofile" BY_SPEEDSCOPE },
    { { "\"snapshot\"", "\"node_fields\"" },
      "this is a JavaScript heap snapshot, which has no stacks; open it in Chrome's DevTools" },
    { { "\"meta\"", "\"preprocessedProfileVersion\"" },
      "this is a profile of samply or the Firefox Profiler; run the program under `auger record`, "
      "or use `perf record -g`" },
    { { "\"meta\"", "\"interval\"" }, "this is a profile of Firefox" BY_SPEEDSCOPE },
    { { "\"mode\"", "\"missed_samples\"" }, "this is a profile of stackprof" BY_SPEEDSCOPE },
    { { "\"recording\"", "\"displayName\"" }, "this is a recording of Safari" BY_SPEEDSCOPE },
    { { "<svg" }, "this is a picture; give Auger the profile or the folded stacks that it shows" },
    { { "<html" }, "this is a web page; give Auger the profile itself" },
    { { "^version https://git-lfs" },
      "this is a pointer of Git LFS; fetch the file with `git lfs pull`" },
};

static bool has_mark(struct bytes text, const char *mark)
{
    if (!mark || *mark == '^')
        return !mark || bytes_start_with(text, mark + 1);
    for (; text.size; text.data++, text.size--)
        if (text.data[0] == (uint8_t)*mark && bytes_start_with(text, mark))
            return true;
    return false;
}

const char *unread_format_advice(struct bytes start)
{
    enum {
        SEARCHED = 16 << 10
    };
    start.size = MIN(start.size, SEARCHED);
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        if (has_mark(start, known[i].marks[0]) && has_mark(start, known[i].marks[1]))
            return known[i].advice;
    // ASCII in UTF-16 has a NUL in every other byte.
    const uint8_t *at = start.data;
    if (start.size >= 4 && !at[0] == !at[2] && !at[1] == !at[3] && !at[0] != !at[1])
        return "it may be UTF-16 with no byte order mark; convert it with iconv";
    return NULL;
}
