// Opens the files that hold or describe a process's code: the file half of `struct target`.
#pragma once

#include "capture/target.h"

void linux_open_code(struct target *target, const struct map_event *map, struct code_file *file);
char *linux_foreign_root(struct target *target, uint32_t pid);
int linux_open_jit_dump(struct target *target, uint32_t pid, const char *path);
int linux_open_perf_map(struct target *target, uint32_t pid, int64_t start_ns, char **path);
void linux_open_nameless_code(struct target *target, const struct map_event *map,
                              struct code_file *file);
