// What the Julia package sends to have a profile built. The format is internal: both sides check
// its version, and no file holds it.
//
// A record is a line of fields between tabs, in which \t, \n and \\ are escaped. The first is
// "auger-julia 2". The profile is the sum of the sections, each of which starts with one of:
//
//     recording SIZE        then a pprof file of that many bytes
//     collected HOST CPU_PERIOD HAS_HEAP START DURATION     from Profile or Profile.Allocs
//
// In a section:
//
//     process PID RANK PUBLISHER     whose places and samples follow
//     place KEY MODULE SYMBOL ARGUMENTS (NAME FILE LINE START_LINE IS_JULIA)...
//         Julia's frames for an address, the innermost first. In a recording, KEY is a location
//         that the recorder could not name.
//     sample COUNT CPU OBJECTS BYTES THREAD TASK TYPE SLEEPING SHARED KEY...
//         The leaf comes first. The SHARED outermost places are the previous sample's, and left
//         out.
//     walltime              the samples' time is that of tasks, running or not, and no CPU time
//     omit PID              a process that is no part of the program
//
// Anywhere:
//
//     finding CODE TEXT     a warning
//     warning TEXT          the same, with the code julia-package
//     option NAME VALUE     from_c, full_signatures, frame_for_type, drop_frames or keep_frames
//
// `auger julia build` answers with the profile, and on its standard error with a line for each of
// the profile's warnings. With `build-with-codes` that is the finding's code, a tab, and its
// sentence. `auger julia revision` counts the additions to this format, so that a package can
// refuse an older program before it records. Revision 1 added `finding` and `build-with-codes`.
// Revision 2 added `walltime`, and `auger julia claim FILE`, whose standard input is the file's
// folder. Revision 3 added the option `full_signatures`.
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

#define SCRIPT_HEADER "auger-julia 2"
#define SCRIPT_REVISION "3"

struct profile *script_run(struct bytes script, struct error *error);

// The locations of a recording that have no name, as lines of "PID LOCATION ADDRESS". In a Julia
// whose tables the recorder does not understand, that is all of the JIT's code.
void script_add_questions(const struct profile *recording, buffer *out);
