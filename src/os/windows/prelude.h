// The build puts this before every file. It declares what glibc has and Windows' C library lacks,
// or does otherwise; gnu.c has the code.
#pragma once

#define WIN32_LEAN_AND_MEAN
#define NOMINMAX
#define _POSIX_THREAD_SAFE_FUNCTIONS 200112L // localtime_r

#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <time.h>

// The toolchain links MinGW's own printf, but GCC would check formats against Microsoft's.
#ifndef __clang__
#define __printf__ __gnu_printf__
#endif

#define EDQUOT 1000 // never set

typedef unsigned uid_t, gid_t; // for libelf.h

void *memmem(const void *data, size_t size, const void *wanted, size_t wanted_size);
void *memrchr(const void *data, int byte, size_t size);
char *stpcpy(char *to, const char *from);
char *strcasestr(const char *text, const char *wanted);
char *strchrnul(const char *text, int character);
char *strndup(const char *text, size_t length);
char *strsep(char **rest, const char *separators);
int strverscmp(const char *a, const char *b); // from libiberty
int setenv(const char *name, const char *value, int overwrite);
void *reallocarray(void *block, size_t count, size_t size);

// Both keep equal items in their order, as glibc's do, so that reports are the same everywhere.
void qsort_r(void *items, size_t count, size_t size,
             int (*compare)(const void *, const void *, void *), void *context);
void stable_qsort(void *items, size_t count, size_t size,
                  int (*compare)(const void *, const void *));
#define qsort stable_qsort
