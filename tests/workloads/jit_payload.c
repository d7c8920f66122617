// The code that gdb_jit.c loads. Built with -DNAME=..., it needs no relocation.
static inline __attribute__((always_inline)) unsigned long step(unsigned long x, unsigned long by)
{
    return ~x % by;
}

unsigned long NAME(unsigned long by)
{
    unsigned long x = 1;
    for (int i = 0; i < 100000; i++)
        x = step(x, by);
    return x;
}

#ifdef WITH_MAIN
int main(int count, char **arguments __attribute__((unused)))
{
    unsigned long (*volatile call)(unsigned long) = NAME;
    for (int i = 0; i < 400; i++)
        call(1000 + (unsigned long)count);
    return 0;
}
#endif
