// The files of ui/, which are built into the program, and the pages made of them.
#pragma once

#include "base/buffer.h"

struct asset {
    const char *name, *text;
};

// Ends with an entry that has no name.
extern const struct asset page_assets[];

// The page that the server sends, which links to the other files.
void page_add_served(buffer *out);
// A page that holds the other files, and `answers` as JSON in place of a server.
void page_add_standalone(buffer *out, const char *answers);
void page_add_base64(buffer *out, struct bytes content);
