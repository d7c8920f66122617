// What libelf and libdw expect of their configure script and of glibc. Auger hands them bytes in
// memory, so the calls that open and map files need only fail.
#pragma once

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/types.h>

#define PACKAGE_VERSION ""
#define HAVE_DECL_MEMPCPY 1
#define HAVE_ERROR_H 1
#define HAVE_GCC_STRUCT 1
#define HAVE_STDATOMIC_H 1

#define LITTLE_ENDIAN 1234
#define BIG_ENDIAN 4321
#define BYTE_ORDER LITTLE_ENDIAN
#define bswap_16 __builtin_bswap16
#define bswap_32 __builtin_bswap32
#define bswap_64 __builtin_bswap64
#define be64toh __builtin_bswap64
#define htobe64 __builtin_bswap64

#define dgettext(domain, text) (text)
#define error(status, number, ...) abort()

#define MAP_FAILED ((void *)-1)
#define mmap(...) MAP_FAILED
#define munmap(...) 0
#define pread(...) (errno = ENOSYS, -1)
#define pwrite(...) (errno = ENOSYS, -1)
#define fcntl(...) (errno = ENOSYS, -1)
#define realpath(...) NULL
#define sysconf(name) 4096

typedef unsigned uid_t, gid_t;

#define ARMAG "!<arch>\n"
#define SARMAG 8
#define ARFMAG "`\n"
struct ar_hdr {
    char ar_name[16], ar_date[12], ar_uid[6], ar_gid[6], ar_mode[8], ar_size[10], ar_fmag[2];
};

void tdestroy(void *root, void (*release)(void *));
void *memrchr(const void *data, int byte, size_t size);
#define rawmemchr(data, byte) memchr(data, byte, PTRDIFF_MAX)

#include <eu-config.h>
