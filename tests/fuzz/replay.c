// Runs a fuzz target on the files named, without libFuzzer.
#include "fuzz.h"

#include "os/file.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        AUTO_VEC buffer content = { 0 };
        REQUIRE(file_read(argv[i], SIZE_MAX, &content));
        AUTO_FREE uint8_t *exact = xmemdup(content.items, content.len);
        printf("%s\n", argv[i]);
        LLVMFuzzerTestOneInput(exact, content.len);
    }
    return 0;
}
