// Stands in for Julia on Windows. Built with -DPUBLISHER it is the DLL that loads an ELF object and
// publishes it through GDB's interface. Else it is the program.
//
// It runs the code of jit.o, and then sys.dll's function of the name -DFUNCTION, each on a task's
// stack of its own.
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <windows.h>

#ifndef FUNCTION
#define FUNCTION ""
#endif

// Julia passes its own state first.
typedef int64_t work(void *, int64_t);

#ifdef PUBLISHER

struct entry {
    struct entry *next, *previous;
    const void *image;
    uint64_t size;
};

__declspec(dllexport) volatile struct {
    uint32_t version, action;
    struct entry *relevant, *first;
} __jit_debug_descriptor = { 1, 0, NULL, NULL };

struct section {
    uint32_t name, type;
    uint64_t flags, address, offset, size, unused[3];
};

// The code must need no relocation.
__declspec(dllexport) work *publish(const char *path)
{
    enum {
        SECTIONS_AT = 0x28,
        SECTION_COUNT_AT = 0x3c,
        IS_CODE = 4
    };
    static _Alignas(8) unsigned char image[1 << 16];
    static struct entry entry = { .image = image };
    entry.size = fread(image, 1, sizeof image, fopen(path, "rb"));
    void *code = VirtualAlloc(NULL, sizeof image, MEM_COMMIT, PAGE_EXECUTE_READWRITE);
    struct section *sections = (void *)(image + *(uint64_t *)(image + SECTIONS_AT));
    for (int i = 0; i < *(uint16_t *)(image + SECTION_COUNT_AT); i++)
        if (sections[i].flags & IS_CODE && sections[i].size)
            sections[i].address =
                (uintptr_t)memcpy(code, image + sections[i].offset, sections[i].size);
    __jit_debug_descriptor.first = __jit_debug_descriptor.relevant = &entry;
    __jit_debug_descriptor.action = 1;
    return (work *)code;
}

#else

static work *task_work;
static void *home[5];

static DWORD cpu_ms(void)
{
    FILETIME unused, user;
    GetThreadTimes(GetCurrentThread(), &unused, &unused, &unused, &user);
    return user.dwLowDateTime / 10000;
}

__attribute__((noinline)) void task_main(void)
{
    for (DWORD end = cpu_ms() + 500; cpu_ms() < end;)
        task_work(NULL, 30000000);
    __builtin_longjmp(home, 1);
}

// As Julia does, it starts a task with a return address of 0, and gives the thread its bounds.
__attribute__((noinline)) static void run_as_task(work *function)
{
    enum {
        SIZE = 1 << 20
    };
    static NT_TIB before;
    char *stack = VirtualAlloc(NULL, SIZE, MEM_COMMIT, PAGE_READWRITE);
    task_work = function;
    before = *(NT_TIB *)NtCurrentTeb();
    ((NT_TIB *)NtCurrentTeb())->StackLimit = stack;
    ((NT_TIB *)NtCurrentTeb())->StackBase = stack + SIZE;
    if (!__builtin_setjmp(home))
        __asm__ volatile("mov %0, %%rsp; jmp *%1" : : "r"(stack + SIZE - 40), "r"(task_main));
    *(NT_TIB *)NtCurrentTeb() = before;
}

int main(void)
{
    work *(*publish)(const char *) =
        (void *)GetProcAddress(LoadLibraryA("libLLVM-15jl.dll"), "publish");
    run_as_task(publish("jit.o"));
    run_as_task((void *)GetProcAddress(LoadLibraryA("sys.dll"), FUNCTION));
    return 0;
}

#endif
