// Assembly with no types or sizes, which has the assembler's marks for code and data beside its labels.
    .text
    .globl caller
caller:
    bl elsewhere
    b 1f
    .word 0xffffffff
1:  retaa
local_kernel:
    ldaddal w0, w1, [x2]
    ret
