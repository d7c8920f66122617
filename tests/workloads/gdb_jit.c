// A small JIT that publishes through GDB's interface: gdb_jit (OBJECT SECONDS DAMAGE_SEED)...
// It runs each object in turn at one and the same address. A seed of 0 leaves the object sound.
#include "burn.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct entry {
    struct entry *next, *previous;
    const void *image;
    uint64_t size;
};

volatile struct {
    uint32_t version, action;
    struct entry *relevant, *first;
} __jit_debug_descriptor = { 1, 0, NULL, NULL };

static _Alignas(8) unsigned char image[1 << 16];

static size_t load(const char *path, unsigned char *code)
{
    FILE *file = fopen(path, "rb");
    size_t size = fread(image, 1, sizeof image, file);
    fclose(file);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    Elf64_Shdr *sections = (Elf64_Shdr *)(image + header->e_shoff);
    for (int i = 0; i < header->e_shnum; i++) {
        if ((sections[i].sh_flags & SHF_EXECINSTR) && sections[i].sh_size) {
            memcpy(code, image + sections[i].sh_offset, sections[i].sh_size);
            sections[i].sh_addr = (uintptr_t)code;
        }
    }
    return size;
}

int main(int count, char **arguments)
{
    unsigned char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 1; i + 2 < count; i += 3) {
        struct entry *entry = calloc(1, sizeof *entry);
        *entry = (struct entry){ .image = image, .size = load(arguments[i], code) };
        unsigned seed = (unsigned)atoi(arguments[i + 2]);
        for (int damage = seed ? 30 : 0; damage; damage--)
            image[(size_t)rand_r(&seed) % entry->size] = (unsigned char)rand_r(&seed);

        __jit_debug_descriptor.first = __jit_debug_descriptor.relevant = entry;
        __jit_debug_descriptor.action = 1;
        for (double end = thread_cpu_seconds() + atof(arguments[i + 1]);
             thread_cpu_seconds() < end;)
            ((unsigned long (*)(unsigned long))code)(1000003);
        __jit_debug_descriptor.first = NULL;
        __jit_debug_descriptor.action = 2;
        free(entry);
    }
}
