// The functions that prelude.h declares.
#include "base/memory.h"

void *memmem(const void *data, size_t size, const void *wanted, size_t wanted_size)
{
    if (!wanted_size)
        return (void *)data;
    const char *at = data, *end = at + size;
    for (; (size_t)(end - at) >= wanted_size; at++) {
        at = memchr(at, *(const char *)wanted, (size_t)(end - at) - wanted_size + 1);
        if (!at || memcmp(at, wanted, wanted_size) == 0)
            return (void *)at;
    }
    return NULL;
}

void *memrchr(const void *data, int byte, size_t size)
{
    for (const uint8_t *bytes = data; size--;)
        if (bytes[size] == (uint8_t)byte)
            return (void *)(bytes + size);
    return NULL;
}

char *stpcpy(char *to, const char *from)
{
    size_t length = strlen(from);
    memcpy(to, from, length + 1);
    return to + length;
}

char *strcasestr(const char *text, const char *wanted)
{
    for (size_t length = strlen(wanted); strncasecmp(text, wanted, length) != 0; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

char *strchrnul(const char *text, int character)
{
    while (*text && *text != (char)character)
        text++;
    return (char *)text;
}

char *strndup(const char *text, size_t length)
{
    length = strnlen(text, length);
    char *copy = calloc(length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

char *strsep(char **rest, const char *separators)
{
    char *item = *rest;
    if (item && (*rest = strpbrk(item, separators)))
        *(*rest)++ = 0;
    return item;
}

int setenv(const char *name, const char *value, int overwrite)
{
    return (overwrite || !getenv(name)) && _putenv_s(name, value) != 0 ? -1 : 0;
}

void *reallocarray(void *block, size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? NULL : realloc(block, total);
}

struct ordering {
    size_t size;
    int (*compare)(const void *, const void *, void *);
    void *context;
    char *spare; // room for half of the items
};

static void merge_sort(char *items, size_t count, const struct ordering *order)
{
    if (count < 2)
        return;
    size_t size = order->size, half = count / 2;
    char *right = items + half * size, *end = items + count * size;
    merge_sort(items, half, order);
    merge_sort(right, count - half, order);
    char *left = memcpy(order->spare, items, half * size), *left_end = left + half * size;
    for (; left < left_end && right < end; items += size) {
        char **least = order->compare(left, right, order->context) <= 0 ? &left : &right;
        memcpy(items, *least, size);
        *least += size;
    }
    memcpy(items, left, (size_t)(left_end - left));
}

void qsort_r(void *items, size_t count, size_t size,
             int (*compare)(const void *, const void *, void *), void *context)
{
    AUTO_FREE char *spare = xrealloc(NULL, count / 2, size);
    merge_sort(items, count, &(struct ordering){ size, compare, context, spare });
}

static int compare_plainly(const void *a, const void *b, void *compare)
{
    return ((int (*)(const void *, const void *))compare)(a, b);
}

void stable_qsort(void *items, size_t count, size_t size,
                  int (*compare)(const void *, const void *))
{
    qsort_r(items, count, size, compare_plainly, compare);
}
