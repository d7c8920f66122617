#include "arch/decoder.h"

#include <string.h>

static const struct decoder *const decoders[] = { &x86_64_decoder, &aarch64_decoder };

const struct decoder *decoder_named(const char *architecture)
{
    for (size_t i = 0; i < ARRAY_LEN(decoders); i++)
        if (strcmp(decoders[i]->architecture, architecture) == 0)
            return decoders[i];
    return NULL;
}

const struct decoder *decoder_of_elf_machine(uint16_t machine)
{
    for (size_t i = 0; i < ARRAY_LEN(decoders); i++)
        if (decoders[i]->elf_machine == machine)
            return decoders[i];
    return NULL;
}
