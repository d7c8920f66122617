// The target of beside_stackwalk, for another compiler to build: tangle target DEPTH EVENT
#include "tangle.h"

int main(int count, char **words)
{
    if (count != 4)
        return 2;
    return descend((int)strtol(words[2], NULL, 10), (HANDLE)strtoull(words[3], NULL, 10));
}
