// The file that `-o` stands for, such that the recorders of one job never share one.
#pragma once

#include "base/error.h"
#include "runtimes/launchers.h"

struct output_name {
    char *file;
    char *whole_job; // what to name to see every rank: the folder, or else the file
};

// `pattern` is NULL for the default. Creates the folder that a pattern ending in a slash names.
bool output_name_init(struct output_name *name, const char *pattern, struct job_place job,
                      struct error *error);
void output_name_deinit(struct output_name *name);
// Makes each folder that leads to `file`. Other ranks may do the same at the same time.
bool output_make_folders(const char *file, struct error *error);
