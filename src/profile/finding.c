#include "profile/finding.h"

#include "base/text.h"
#include "profile/profile.h"
#include "profile/sentence.h"

static struct id_probe probe_for(const struct attachments *attached,
                                 const struct finding_record *record)
{
    return id_table_probe(&attached->finding_index,
                          hash_mix(record->code, (uint64_t)record->subject << 32 | record->detail));
}

// The profile's record with the same code, subject and detail. Adds `record` if there is none.
static struct finding_record *like_record(struct attachments *attached,
                                          const struct finding_record *record)
{
    struct id_probe probe = probe_for(attached, record);
    for (uint32_t id; id_probe_next(&probe, &id);) {
        struct finding_record *known = &attached->findings.items[id];
        if (known->code == record->code && known->subject == record->subject &&
            known->detail == record->detail)
            return known;
    }
    id_table_insert(&attached->finding_index, &probe, (uint32_t)attached->findings.len);
    vec_push(&attached->findings, *record);
    return &vec_last(&attached->findings);
}

static void rebuild_index(struct profile *profile)
{
    struct attachments *attached = &profile->attached;
    id_table_deinit(&attached->finding_index);
    for (uint32_t id = 0; id < attached->findings.len; id++) {
        struct id_probe probe = probe_for(attached, &attached->findings.items[id]);
        id_table_insert(&attached->finding_index, &probe, id);
    }
}

void profile_add_finding_record(struct profile *profile, struct finding_record record)
{
    *like_record(&profile->attached, &record) = record;
}

void profile_add_finding(struct profile *profile, struct finding finding)
{
    struct finding_record record = { .severity = finding.kind->severity };
    record.code = profile_string(profile, finding.kind->code);
    record.sentence = profile_string(profile, finding.kind->sentence);
    record.subject = profile_string(profile, finding.subject);
    record.detail = profile_string(profile, finding.detail);
    memcpy(record.amounts, finding.amounts, sizeof record.amounts);
    profile_add_finding_record(profile, record);
}

static double first_figure(const struct profile *profile, const struct finding_record *record)
{
    return sentence_first_figure(profile_text(profile, record->sentence), record->amounts);
}

// Each rank of a job has the same findings, with amounts of its own.
void profile_merge_findings(struct profile *into, const struct profile *from)
{
    vec_for_each (original, &from->attached.findings) {
        struct finding_record record = *original;
        record.code = profile_string(into, profile_text(from, record.code));
        record.sentence = profile_string(into, profile_text(from, record.sentence));
        record.subject = profile_string(into, profile_text(from, record.subject));
        record.detail = profile_string(into, profile_text(from, record.detail));
        struct finding_record *kept = like_record(&into->attached, &record);
        bool several = kept->is_worst_of_several || record.is_worst_of_several ||
                       memcmp(kept->amounts, record.amounts, sizeof record.amounts) != 0;
        if (first_figure(into, &record) > first_figure(into, kept))
            *kept = record;
        kept->is_worst_of_several = several;
    }
}

const struct finding_record *profile_find_finding(const struct profile *profile, const char *code)
{
    str_id id = strtab_find(&profile->strings, code);
    vec_for_each (record, &profile->attached.findings)
        if (record->code == id)
            return record;
    return NULL;
}

const struct finding_record *profile_first_warning(const struct profile *profile)
{
    vec_for_each (record, &profile->attached.findings)
        if (record->severity == SEVERITY_WARNING)
            return record;
    return NULL;
}

void profile_remove_findings(struct profile *profile, const struct finding_kind *kind)
{
    str_id code = strtab_find(&profile->strings, kind->code);
    size_t kept = 0;
    vec_for_each (record, &profile->attached.findings)
        if (record->code != code)
            profile->attached.findings.items[kept++] = *record;
    profile->attached.findings.len = kept;
    rebuild_index(profile);
}

void profile_remove_finding_at(struct profile *profile, size_t index)
{
    vec_splice(&profile->attached.findings, index, 1, 0);
    rebuild_index(profile);
}

void profile_clear_findings(struct profile *profile)
{
    profile->attached.findings.len = 0;
    rebuild_index(profile);
}

char *finding_sentence(const struct profile *profile, const struct finding_record *record)
{
    const char *template = profile_text(profile, record->sentence);
    buffer text = { 0 };
    if (record->is_worst_of_several)
        buffer_add_text(&text, sentence_starts_with_figure(template)
                                   ? "In several of the files, up to "
                                   : "In several of the files, as in this one: ");
    sentence_fill(template, profile_text(profile, record->subject),
                  profile_text(profile, record->detail), record->amounts, &text);
    return buffer_text(&text);
}

void profile_drop_repeated_findings(struct profile *profile)
{
    struct strtab said;
    strtab_init(&said);
    size_t kept = 0;
    vec_for_each (record, &profile->attached.findings) {
        AUTO_FREE char *sentence = finding_sentence(profile, record);
        size_t known = said.texts.len;
        str_id id = strtab_add(&said, sentence);
        // Ids count from 1, in the order of the records that are kept.
        if (said.texts.len > known)
            profile->attached.findings.items[kept++] = *record;
        else if (id && !text_equal(profile_text(profile, record->code), FINDING_UNCLASSIFIED))
            profile->attached.findings.items[id - 1] = *record;
    }
    profile->attached.findings.len = kept;
    rebuild_index(profile);
    strtab_deinit(&said);
}

string_vec profile_warnings(const struct profile *profile)
{
    string_vec sentences = { 0 };
    vec_for_each (record, &profile->attached.findings)
        if (record->severity == SEVERITY_WARNING)
            vec_push(&sentences, finding_sentence(profile, record));
    return sentences;
}

bool finding_code_is_valid(const char *code)
{
    return *code && !code[strspn(code, "abcdefghijklmnopqrstuvwxyz0123456789-")];
}
