#include "web/line_pairs.h"

#include "web/api.h"

#include <ctype.h>

enum {
    MOST_CELLS = 4 << 20 // of the table; longer texts are paired in order
};

// Lines are the same if their text is, white space apart; without a text, if their number is.
static uint64_t *hash_lines(const json_t *lines)
{
    uint64_t *hashes = xcalloc(json_array_size(lines), sizeof *hashes);
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const json_t *line = json_array_get(lines, i);
        const char *text = json_string_value(json_object_get(line, "text"));
        hashes[i] = text ? 0 : (uint64_t)json_integer_value(json_object_get(line, "line"));
        for (; text && *text; text++)
            hashes[i] = isspace((uint8_t)*text) ? hashes[i] : hash_mix(hashes[i], (uint8_t)*text);
    }
    return hashes;
}

static json_t *pair_json(const struct web_view *view, const json_t *const lines[2],
                         const size_t at[2], const bool is_taken[2])
{
    json_t *indices[2];
    int64_t cum[2];
    for (int side = DIFF_OLD; side <= DIFF_NEW; side++) {
        const json_t *line = is_taken[side] ? json_array_get(lines[side], at[side]) : NULL;
        indices[side] = line ? json_integer(json_int(at[side])) : json_null();
        cum[side] = json_integer_value(json_object_get(line, "cum"));
    }
    return json_pack("{so so sb}", "old", indices[DIFF_OLD], "new", indices[DIFF_NEW], "noise",
                     view_is_noise(view, cum[DIFF_OLD], cum[DIFF_NEW]));
}

json_t *line_pairs_json(const struct web_view *view, const json_t *old, const json_t *new)
{
    size_t rows = json_array_size(old), columns = json_array_size(new), width = columns + 1;
    AUTO_FREE uint64_t *left = hash_lines(old), *right = hash_lines(new);
    // The length of the longest common subsequence of what follows each pair of lines.
    AUTO_FREE uint32_t *common =
        rows * columns <= MOST_CELLS ? xcalloc((rows + 1) * width, sizeof *common) : NULL;
    for (size_t i = rows; common && i--;)
        for (size_t j = columns; j--;)
            common[i * width + j] =
                left[i] == right[j] ? common[(i + 1) * width + j + 1] + 1
                                    : MAX(common[(i + 1) * width + j], common[i * width + j + 1]);
    json_t *pairs = json_array();
    for (size_t i = 0, j = 0; i < rows || j < columns;) {
        bool is_taken[2] = { i < rows, j < columns };
        // Two unlike lines stand side by side, as an edited one, unless that would lose a match.
        if (common && i < rows && j < columns && left[i] != right[j] &&
            common[(i + 1) * width + j + 1] < common[i * width + j]) {
            is_taken[DIFF_OLD] = common[(i + 1) * width + j] == common[i * width + j];
            is_taken[DIFF_NEW] = !is_taken[DIFF_OLD];
        }
        json_array_append_new(
            pairs, pair_json(view, (const json_t *[]){ old, new }, (size_t[]){ i, j }, is_taken));
        i += is_taken[DIFF_OLD];
        j += is_taken[DIFF_NEW];
    }
    return pairs;
}
