#include "symbols/elf/compressed.h"

#include "base/cursor.h"
#include "base/text.h"
#include "os/large_table.h"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

enum {
    METHOD_ZSTD = 2, // ELFCOMPRESS_ZSTD, which older headers lack
    // Deflate cannot do better, and zstd does not on real sections. A larger claim is damage.
    MAX_RATIO = 1032,
    MAX_EMBEDDED_BYTES = 256 << 20,
    XZ_CHUNK_BYTES = 64 << 10,
};

static bool unpack(uint32_t method, struct bytes packed, uint8_t *out, size_t size)
{
    if (method == METHOD_ZSTD)
        return ZSTD_decompress(out, size, packed.data, packed.size) == size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool is_whole = method == ELFCOMPRESS_ZLIB && inflater &&
                    libdeflate_zlib_decompress(inflater, packed.data, packed.size, out, size,
                                               NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return is_whole;
}

struct bytes elf_section_content(const struct elf_file *elf, const Elf64_Shdr *section,
                                 buffer *storage)
{
    struct bytes stored = elf_section_bytes(elf, section);
    struct cursor in = cursor_over(stored);
    uint32_t method = ELFCOMPRESS_ZLIB;
    uint64_t size;
    if (stored.size && section->sh_flags & SHF_COMPRESSED) {
        method = cursor_u32(&in);
        cursor_skip(&in, 4);
        size = cursor_u64(&in);
        cursor_skip(&in, 8);
    } else if (stored.size && text_starts_with(elf_section_name(elf, section), ".zdebug_")) {
        cursor_skip(&in, strlen("ZLIB"));
        size = __builtin_bswap64(cursor_u64(&in));
    } else {
        return stored;
    }
    if (in.bad || size / MAX_RATIO > in.left)
        return (struct bytes){ 0 };
    table_reserve(storage, size + 1);
    storage->items[size] = 0;
    storage->len =
        unpack(method, (struct bytes){ in.at, in.left }, storage->items, size) ? size : 0;
    return buffer_bytes(storage);
}

static bool unpack_xz(struct bytes packed, buffer *out)
{
    lzma_stream stream = { .next_in = packed.data, .avail_in = packed.size };
    lzma_ret status = lzma_stream_decoder(&stream, MAX_EMBEDDED_BYTES, 0);
    while (status == LZMA_OK && out->len < MAX_EMBEDDED_BYTES) {
        vec_reserve(out, out->len + XZ_CHUNK_BYTES);
        stream.next_out = out->items + out->len;
        stream.avail_out = XZ_CHUNK_BYTES;
        status = lzma_code(&stream, LZMA_FINISH);
        out->len = stream.total_out;
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

bool elf_open_embedded(const struct elf_file *elf, struct elf_file *embedded)
{
    *embedded = (struct elf_file){ 0 };
    AUTO_VEC buffer image = { 0 };
    struct bytes packed = elf_section_bytes(elf, elf_section_named(elf, ".gnu_debugdata"));
    if (!packed.size || !unpack_xz(packed, &image))
        return false;
    mapped_file_init_copy(&embedded->file, buffer_bytes(&image));
    if (!elf_parse(embedded))
        return true;
    elf_deinit(embedded);
    return false;
}
