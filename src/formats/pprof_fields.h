// The top-level field numbers of a profile. docs/file-format.md describes those from 1000.
#pragma once

enum {
    FILE_FORMAT_VERSION = 1
};

enum pprof_field {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE = 2,
    PPROF_MAPPING = 3,
    PPROF_LOCATION = 4,
    PPROF_FUNCTION = 5,
    PPROF_STRING = 6,
    PPROF_DROP_FRAMES = 7,
    PPROF_KEEP_FRAMES = 8,
    PPROF_TIME = 9,
    PPROF_DURATION = 10,
    PPROF_PERIOD_TYPE = 11,
    PPROF_PERIOD = 12,
    PPROF_COMMENT = 13,
    PPROF_DEFAULT_SAMPLE_TYPE = 14,
    PPROF_DOC_URL = 15,

    PPROF_VERSION = 1000,
    PPROF_LABEL_SET = 1001,
    PPROF_TIMELINE = 1002,
    PPROF_FACT = 1003,
    PPROF_TALLY = 1004,
    PPROF_WARNING = 1005,
    PPROF_PROCESS = 1006,
    PPROF_MARKERS = 1007,
    PPROF_REGION_TOTAL = 1008,
    PPROF_COUNTERS = 1009,
    PPROF_CODE = 1010,
    PPROF_SOURCE = 1011,
    PPROF_FINDINGS = 1012,
    PPROF_ORIGINAL_STRING = 1013,
};

// The one extension inside another message.
enum {
    PPROF_FUNCTION_ORIGIN = 1000
};
