#include "arch/decoders/aarch64_syntax.h"

#include "base/text.h"

#include <capstone/capstone.h>
#include <ctype.h>
#include <pthread.h>
#include <stdio.h>

enum {
    LEAST_SVE_BYTES = 16
};

bool aarch64_print(struct bytes code, uint64_t address, char *text)
{
    // A handle builds tables on first use, and serves one thread at a time.
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static csh handle;
    cs_insn decoded = { 0 };
    pthread_mutex_lock(&lock);
    bool is_valid = (handle || cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &handle) == CS_ERR_OK) &&
                    cs_disasm_iter(handle, &code.data, &code.size, &address, &decoded);
    pthread_mutex_unlock(&lock);
    if (is_valid)
        snprintf(text, DECODED_TEXT_SIZE, "%.31s%s%.120s", decoded.mnemonic,
                 *decoded.op_str ? " " : "", decoded.op_str);
    return is_valid;
}

static unsigned bits_of_letter(char letter)
{
    static const char letters[] = "bhsdq";
    const char *found = letter ? strchr(letters, letter) : NULL;
    return found ? 8U << (found - letters) : 0;
}

// As in "x3", "wzr", "d0", "v1.2d", "v1.d[1]" or "z2.s".
static bool parse_register(const char *word, struct aarch64_term *term)
{
    *term = (struct aarch64_term){ .operand = { OPERAND_REGISTER, .size = *word == 'w' ? 4 : 8 } };
    if (text_equal(word + 1, "zr")) {
        term->operand.kind = OPERAND_SUM;
        return true;
    }
    if (text_equal(word + (*word == 'w'), "sp")) {
        term->operand.base = AARCH64_SP;
        return true;
    }
    char *rest;
    unsigned long number = strtoul(word + 1, &rest, 10);
    if (!isdigit((unsigned char)word[1]) || number > 31 || !strchr("xwbhsdqvzp", *word))
        return false;
    if (*word == 'x' || *word == 'w' || *word == 'p') {
        term->operand.base =
            (uint8_t)(*word == 'p' ? AARCH64_P0 + number % 16 : AARCH64_X0 + number);
        return *rest != '/';
    }
    unsigned long lanes = *rest == '.' ? strtoul(rest + 1, &rest, 10) : 0;
    term->operand.base = (uint8_t)(AARCH64_V0 + number);
    term->element_bits = (uint8_t)(bits_of_letter(*word) ?: bits_of_letter(*rest));
    term->is_lane = strchr(rest, '[') || (*word == 'v' && !lanes);
    term->is_scalable = *word == 'z' && !term->is_lane;
    term->vector_bits = (uint16_t)(term->is_scalable ? 8 * LEAST_SVE_BYTES
                                   : term->is_lane   ? 0
                                                     : lanes * term->element_bits);
    term->operand.size = (uint8_t)((term->vector_bits ?: term->element_bits) / 8);
    return true;
}

// A fraction gives its whole part, since no address is made of one.
static int64_t parse_number(const char *text)
{
    const char *mark = strchr(text, '#');
    return mark ? (int64_t)strtoull(mark + 1, NULL, 0) : 0;
}

// Applies "lsl #3", "sxtw" or the like to what came before it. Other words change nothing.
static void apply_shift(const char *word, struct aarch64_term *term)
{
    struct operand *operand = &term->operand;
    uint64_t shift = (uint64_t)parse_number(word) & 63;
    if (text_equal(word, "mul vl")) {
        operand->offset *= LEAST_SVE_BYTES;
    } else if (!text_starts_with(word, "lsl") && !text_starts_with(word + 1, "xt")) {
        term->is_opaque |= shift != 0;
    } else if (operand->kind == OPERAND_SUM) {
        operand->offset = (int64_t)((uint64_t)operand->offset << shift);
    } else if (shift > 7) {
        term->is_opaque = true;
    } else if (operand->kind == OPERAND_MEMORY) {
        operand->scale = (uint8_t)(1 << shift);
    } else if (shift) {
        *operand = (struct operand){ OPERAND_SUM, .index = operand->base,
                                     .scale = (uint8_t)(1 << shift), .size = operand->size };
    }
}

// Cuts off the text up to the next comma that no bracket encloses. NULL at the end.
static char *next_word(char **text)
{
    char *word = *text + strspn(*text, " "), *end = word;
    for (int depth = 0; *end && (*end != ',' || depth); end++)
        depth += (*end == '[' || *end == '{') - (*end == ']' || *end == '}');
    *text = end + (*end != 0);
    *end = 0;
    return *word ? word : NULL;
}

// What lies between the brackets of "[x0, x1, lsl #3]".
static struct aarch64_term parse_address(char *inside)
{
    struct aarch64_term address = { .operand.kind = OPERAND_MEMORY }, part;
    struct operand *operand = &address.operand;
    for (const char *word; (word = next_word(&inside));) {
        if (*word == '#') {
            operand->offset = parse_number(word);
        } else if (!parse_register(word, &part)) {
            apply_shift(word, &address);
        } else if (!operand->base) {
            operand->base = part.operand.base;
        } else {
            operand->index = part.operand.base;
            operand->scale = 1;
        }
    }
    operand->is_variable =
        !operand->index && (operand->base == AARCH64_SP || operand->base == AARCH64_FP);
    return address;
}

// What lies between the braces of "{v0.2d, v1.2d}".
static bool parse_list(char *inside, struct aarch64_term *term)
{
    const char *first = next_word(&inside);
    if (!first || !parse_register(first, term))
        return false;
    for (uint8_t each = term->operand.size; next_word(&inside);)
        term->operand.size += each;
    return true;
}

static bool parse_term(char *word, struct aarch64_term *term)
{
    if (*word == '#') {
        *term = (struct aarch64_term){ .operand = { OPERAND_SUM, .offset = parse_number(word) } };
        return true;
    }
    if (*word != '[' && *word != '{')
        return parse_register(word, term);
    bool is_written = text_ends_with(word, "!");
    word[strcspn(word, "]}")] = 0;
    if (*word == '{')
        return parse_list(word + 1, term);
    *term = parse_address(word + 1);
    term->is_written = is_written;
    return true;
}

bool aarch64_parse(struct bytes code, uint64_t address, struct aarch64_syntax *syntax)
{
    char text[DECODED_TEXT_SIZE];
    if (!aarch64_print(code, address, text))
        return false;
    char *rest = text + strcspn(text, " ");
    *syntax = (struct aarch64_syntax){ .merges = strstr(rest, "/m") };
    snprintf(syntax->name, sizeof syntax->name, "%.*s", (int)(rest - text), text);
    for (char *word; syntax->count < AARCH64_TERMS && (word = next_word(&rest));) {
        struct aarch64_term term;
        if (!parse_term(word, &term)) {
            if (syntax->count)
                apply_shift(word, &syntax->terms[syntax->count - 1]);
        } else if (!syntax->count || term.operand.base < AARCH64_P0) {
            syntax->terms[syntax->count++] = term;
        }
    }
    return true;
}
