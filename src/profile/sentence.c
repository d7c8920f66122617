#include "profile/sentence.h"

#include "base/text.h"

#include <inttypes.h>

enum {
    LONGEST_SENTENCE = 8192
};

// A run of a template: one placeholder, or plain text.
struct piece {
    enum {
        PIECE_TEXT,
        PIECE_SUBJECT,
        PIECE_DETAIL,
        PIECE_AMOUNT,
        PIECE_PERCENT,
        PIECE_PLURAL
    } type;
    size_t length;            // in the template
    int amount, whole;        // indices of amounts; a percentage is of `whole`
    int decimals;             // of a percentage
    struct bytes one, others; // the two forms of a plural
};

static bool is_amount(char c)
{
    return c >= '0' && c < '0' + FINDING_AMOUNTS;
}

static struct bytes plural_form(const char *at)
{
    return (struct bytes){ (const uint8_t *)at, strcspn(at, "{|}") };
}

// For a placeholder that starts with a brace and an amount's index.
static bool parse_amount(const char *at, struct piece *piece)
{
    const char *end = at + 2;
    *piece = (struct piece){ PIECE_AMOUNT, .amount = at[1] - '0' };
    if (*end == '/' && is_amount(end[1]) && end[2] == '%') {
        piece->type = PIECE_PERCENT;
        piece->whole = end[1] - '0';
        piece->decimals = end[3] != '%';
        end += piece->decimals ? 3 : 4;
    } else if (*end == '|') {
        piece->type = PIECE_PLURAL;
        piece->one = plural_form(++end);
        end += piece->one.size;
        if (*end != '|')
            return false;
        piece->others = plural_form(++end);
        end += piece->others.size;
    }
    piece->length = (size_t)(end - at) + 1;
    return *end == '}';
}

// `at` must not be at the template's end.
static struct piece next_piece(const char *at)
{
    struct piece piece;
    if (text_starts_with(at, "{subject}"))
        return (struct piece){ PIECE_SUBJECT, .length = strlen("{subject}") };
    if (text_starts_with(at, "{detail}"))
        return (struct piece){ PIECE_DETAIL, .length = strlen("{detail}") };
    if (*at == '{' && is_amount(at[1]) && parse_amount(at, &piece))
        return piece;
    return (struct piece){ PIECE_TEXT, .length = 1 + strcspn(at + 1, "{") };
}

static bool is_figure(struct piece piece)
{
    return piece.type == PIECE_AMOUNT || piece.type == PIECE_PERCENT;
}

static double figure_of(struct piece piece, const int64_t *amounts)
{
    double amount = (double)amounts[piece.amount];
    if (piece.type != PIECE_PERCENT)
        return amount;
    return amounts[piece.whole] ? 100 * amount / (double)amounts[piece.whole] : 0;
}

void sentence_fill(const char *template, const char *subject, const char *detail,
                   const int64_t amounts[FINDING_AMOUNTS], buffer *out)
{
    size_t start = out->len, limit = start + LONGEST_SENTENCE;
    for (const char *at = template; *at && out->len <= limit;) {
        struct piece piece = next_piece(at);
        const char *text = piece.type == PIECE_SUBJECT ? subject : detail;
        struct bytes form = amounts[piece.amount] == 1 ? piece.one : piece.others;
        if (piece.type == PIECE_TEXT)
            buffer_add(out, at, piece.length);
        else if (piece.type == PIECE_AMOUNT)
            buffer_printf(out, "%" PRId64, amounts[piece.amount]);
        else if (piece.type == PIECE_PERCENT)
            buffer_printf(out, "%.*f%%", piece.decimals, figure_of(piece, amounts));
        else if (piece.type == PIECE_PLURAL)
            buffer_add(out, form.data, form.size);
        else
            buffer_add(out, text, strnlen(text, LONGEST_SENTENCE + 1));
        at += piece.length;
    }
    if (out->len <= limit)
        return;
    // Cut between UTF-8 characters.
    for (out->len = limit; out->len > start && (out->items[out->len] & 0xc0) == 0x80;)
        out->len--;
}

double sentence_first_figure(const char *template, const int64_t amounts[FINDING_AMOUNTS])
{
    for (const char *at = template; *at; at += next_piece(at).length)
        if (is_figure(next_piece(at)))
            return figure_of(next_piece(at), amounts);
    return 0;
}

bool sentence_starts_with_figure(const char *template)
{
    return *template && is_figure(next_piece(template));
}

bool sentence_is_well_formed(const char *template)
{
    for (const char *at = template; *at; at += next_piece(at).length)
        if (*at == '{' && next_piece(at).type == PIECE_TEXT)
            return false;
    return true;
}
