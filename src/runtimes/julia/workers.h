// Julia's Distributed: a worker's id, which the master tells it only after it has started.
#pragma once

#include "base/memory.h"

// Reads the process's memory, and returns how many bytes it got.
typedef size_t memory_reader(uint32_t pid, uint64_t address, void *out, size_t size);

// Whether the file is the package image that holds the id.
bool julia_is_distributed_image(const char *path);
bool julia_is_worker_command(const char *command);

// Where the id is, within the image's data from `start` on; 0 until Julia has loaded the image.
// It is a 64-bit number, and 1 until the process joins a cluster.
uint64_t julia_find_worker_id(memory_reader *read, uint32_t pid, uint64_t start, size_t size);
