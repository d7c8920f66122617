// A profile's findings in the file, and the plain warnings that Auger 0.1 wrote in their place.
#pragma once

#include "formats/pprof_reader.h"

// Adds the content of the PPROF_FINDINGS field: all of the profile's findings.
void pprof_encode_findings(const struct profile *profile, buffer *out);
// Adds each warning's sentence, for readers that know no findings. The sentences go at the end of
// the string table, so the file cannot grow afterwards.
void pprof_add_warning_texts(const struct profile *profile, buffer *out);

// Replaces the profile's findings, since each list in the file is complete.
void reader_findings(struct pprof_reader *reader, struct cursor list);
// Adds a finding that has the code "unclassified", and `text` as its sentence.
void reader_warning_text(struct pprof_reader *reader, const char *text);
