#include "profile/finding.h"

#include "base/buffer.h"
#include "base/text.h"
#include "profile/profile.h"

#include <inttypes.h>

void profile_add_finding(struct profile *profile, struct finding finding)
{
    AUTO_VEC buffer text = { 0 };
    for (const char *at = finding.kind->sentence; *at; at++) {
        if (*at != '{') {
            buffer_add_byte(&text, *at);
            continue;
        }
        if (text_starts_with(at, "{subject}"))
            buffer_add_text(&text, finding.subject ?: "");
        else if (text_starts_with(at, "{detail}"))
            buffer_add_text(&text, finding.detail ?: "");
        else if (at[2] == '/')
            buffer_printf(&text, "%.*f%%", at[5] != '%',
                          100.0 * (double)finding.amounts[at[1] - '0'] /
                              (double)finding.amounts[at[3] - '0']);
        else
            buffer_printf(&text, "%" PRId64, finding.amounts[at[1] - '0']);
        at = strchr(at, '}');
    }
    profile_warn(profile, "%s", buffer_text(&text));
}
