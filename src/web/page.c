#include "web/page.h"

#include "base/text.h"

#define PLACEHOLDER "<!-- assets -->\n"
// In an exported page each module is a data: URL, from which a relative import cannot be resolved.
// So imports are rewritten to these names, which an import map defines.
#define MODULE_PREFIX "auger/"

static const char *template_text(void)
{
    const struct asset *asset = page_assets;
    while (!text_equal(asset->name, "index.html"))
        asset++;
    return asset->text;
}

static void add_replacing(buffer *out, const char *text, const char *old, const char *new)
{
    for (const char *found; (found = strstr(text, old)); text = found + strlen(old)) {
        buffer_add(out, text, (size_t)(found - text));
        buffer_add_text(out, new);
    }
    buffer_add_text(out, text);
}

void page_add_served(buffer *out)
{
    AUTO_VEC buffer head = { 0 };
    for (const struct asset *asset = page_assets; asset->name; asset++) {
        if (text_ends_with(asset->name, ".css"))
            buffer_printf(&head, "<link rel=\"stylesheet\" href=\"%s\">\n", asset->name);
        else if (text_ends_with(asset->name, ".js"))
            buffer_printf(&head, "<link rel=\"modulepreload\" href=\"%s\">\n", asset->name);
    }
    buffer_add_text(&head, "<script type=\"module\" src=\"main.js\"></script>\n");
    add_replacing(out, template_text(), PLACEHOLDER, buffer_text(&head));
}

void page_add_base64(buffer *out, struct bytes content)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < content.size; at += 3) {
        size_t count = MIN(content.size - at, 3);
        uint32_t bits = 0;
        for (size_t i = 0; i < count; i++)
            bits |= (uint32_t)content.data[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            buffer_add_byte(out, i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=');
    }
}

static void add_import_map(buffer *out)
{
    const char *separator = "";
    buffer_add_text(out, "<script type=\"importmap\">{\"imports\":{");
    for (const struct asset *asset = page_assets; asset->name; asset++) {
        if (!text_ends_with(asset->name, ".js"))
            continue;
        AUTO_VEC buffer module = { 0 };
        add_replacing(&module, asset->text, "from \"./", "from \"" MODULE_PREFIX);
        buffer_printf(out, "%s\n\"" MODULE_PREFIX "%s\":", separator, asset->name);
        buffer_add_text(out, "\"data:text/javascript;charset=utf-8;base64,");
        page_add_base64(out, buffer_bytes(&module));
        buffer_add_byte(out, '"');
        separator = ",";
    }
    buffer_add_text(out, "}}</script>\n");
}

void page_add_standalone(buffer *out, const char *answers)
{
    AUTO_VEC buffer head = { 0 };
    buffer_add_text(&head, "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src "
                           "'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; "
                           "img-src data:; base-uri 'none'; form-action 'none'\">\n");
    for (const struct asset *asset = page_assets; asset->name; asset++)
        if (text_ends_with(asset->name, ".css"))
            buffer_printf(&head, "<style>\n%s</style>\n", asset->text);
    // Each '<' is escaped, so that no name in a profile can close the <script> element.
    buffer_add_text(&head, "<script type=\"application/json\" id=\"snapshot\">");
    add_replacing(&head, answers, "<", "\\u003c");
    buffer_add_text(&head, "</script>\n");
    add_import_map(&head);
    buffer_add_text(&head,
                    "<script type=\"module\">import \"" MODULE_PREFIX "main.js\";</script>\n");
    add_replacing(out, template_text(), PLACEHOLDER, buffer_text(&head));
}
