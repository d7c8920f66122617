// Opens each library as Julia does, has it leak 12,345 bytes, and closes it.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW | RTLD_DEEPBIND);
        if (!library) {
            fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
        ((void (*)(size_t))dlsym(library, "library_leaks"))(12345);
        dlclose(library);
    }
    return 0;
}
