// Between the two halves of a listing: lines and instructions.
#pragma once

#include "report/listing.h"

struct source_file;

// A copy that lives as long as the listing, or NULL.
const char *listing_source_line(struct listing *listing, const struct source_file *file,
                                uint32_t number);

// `function_of_frame` has each frame's index in the listing plus one, or 0.
void listing_add_instructions(struct listing *listing, const struct listing_request *request,
                              struct disassembler *disassembler, const uint32_t *function_of_frame);
void listing_add_loops(struct listing *listing, struct disassembler *disassembler,
                       const uint32_t *function_of_frame);
