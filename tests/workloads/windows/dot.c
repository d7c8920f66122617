// Stands in for Graphviz: saves its input as `asked`, and prints the file `answer`.
#include <stdio.h>
#include <string.h>

static void copy(FILE *from, FILE *to)
{
    for (int byte; (byte = getc(from)) != EOF;)
        putc(byte, to);
}

int main(int argc, char **argv)
{
    if (argc != 2 || strcmp(argv[1], "-Tplain") != 0)
        return 1;
    copy(stdin, fopen("asked", "wb"));
    copy(fopen("answer", "rb"), stdout); // with CRLF, since the stream is in text mode
    return 0;
}
