#include "query/units.h"

#include "base/text.h"
#include "profile/vocabulary.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

// ui/format.js has the same units, and a test holds the two equal.
static const struct unit {
    const char *family;
    double scale;
    const char *symbol; // NULL for one that is only read
    const char *spellings[3];
} units[] = {
    { UNIT_NANOSECONDS, 1, "ns", { "nanosecond", "nanoseconds" } },
    { UNIT_NANOSECONDS, 1e3, "us", { "microsecond", "microseconds" } },
    { UNIT_NANOSECONDS, 1e6, "ms", { "millisecond", "milliseconds" } },
    { UNIT_NANOSECONDS, 1e9, "s", { "sec", "second", "seconds" } },
    { UNIT_NANOSECONDS, 60e9, NULL, { "m", "min", "minutes" } },
    { UNIT_NANOSECONDS, 3600e9, NULL, { "h", "hour", "hours" } },
    { UNIT_BYTES, 1, "B", { "byte", "bytes" } },
    { UNIT_BYTES, 0x1p10, "KiB", { "kb", "kilobyte", "kilobytes" } },
    { UNIT_BYTES, 0x1p20, "MiB", { "mb", "megabyte", "megabytes" } },
    { UNIT_BYTES, 0x1p30, "GiB", { "gb", "gigabyte", "gigabytes" } },
    { UNIT_BYTES, 0x1p40, "TiB", { "tb", "terabyte", "terabytes" } },
    { UNIT_BYTES, 0x1p50, "PiB", { "pb", "petabyte", "petabytes" } },
};

double unit_scale(const char *unit, const char **family)
{
    for (const struct unit *known = units; known < units + ARRAY_LEN(units); known++) {
        bool found = known->symbol && strcasecmp(unit, known->symbol) == 0;
        for (size_t i = 0; i < ARRAY_LEN(known->spellings) && known->spellings[i]; i++)
            found = found || strcasecmp(unit, known->spellings[i]) == 0;
        if (found) {
            *family = known->family;
            return known->scale;
        }
    }
    *family = NULL;
    return 0;
}

bool amount_parse(const char **text, double *amount, const char **family)
{
    const char *digits = *text + (**text == '-' || **text == '+');
    size_t length = strspn(digits, "0123456789.");
    char word[32];
    snprintf(word, sizeof word, "%.*s", (int)(digits + length - *text), *text);
    if (length >= sizeof word - 1 || !text_parse_double(word, amount))
        return false;
    const char *unit = digits + length;
    for (length = 0; isalpha((unsigned char)unit[length]);)
        length++;
    *text = unit + length;
    *family = NULL;
    if (length) {
        snprintf(word, sizeof word, "%.*s", (int)length, unit);
        *amount *= unit_scale(word, family);
    }
    return !length || *family;
}

static struct amount_text format_count(int64_t value)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, value);
    struct amount_text result = { 0 };
    char *out = result.text;
    for (int i = 0; i < length; i++) {
        *out++ = digits[i];
        if (digits[i] != '-' && i + 1 < length && (length - i - 1) % 3 == 0)
            *out++ = ',';
    }
    return result;
}

struct amount_text amount_format(int64_t value, const char *unit)
{
    const char *family;
    double amount = (double)value * unit_scale(unit, &family);
    if (!family || !value)
        return format_count(value);
    const struct unit *best = NULL;
    for (const struct unit *known = units; known < units + ARRAY_LEN(units); known++)
        if (known->symbol && text_equal(known->family, family) &&
            (!best || fabs(amount) >= 999.5 * best->scale))
            best = known;
    double scaled = amount / best->scale, size = fabs(scaled);
    int decimals = best->scale == 1 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
    struct amount_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, scaled, best->symbol);
    return result;
}
