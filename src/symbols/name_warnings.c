#include "symbols/name_warnings.h"

#include "base/text.h"

static const struct finding_kind kinds[PROBLEM_COUNT] = {
    [PROBLEM_DAMAGE] = { "damaged-binary", SEVERITY_WARNING,
                         "Names or lines are missing for {subject}: {detail}. Reinstall or rebuild "
                         "it to get them." },
    [PROBLEM_GONE] = { "binary-gone", SEVERITY_WARNING,
                       "Names or lines are missing for {subject}: {detail}. Run it from a readable "
                       "file that stays as it is until the recording ends." },
    [PROBLEM_STALE_FILE] = { "stale-debug-file", SEVERITY_WARNING,
                             "Names or lines are missing for {subject}: its debug file {detail} is "
                             "from another build. Replace that with this build's." },
    [PROBLEM_MISSING_FILE] = { "missing-debug-file", SEVERITY_WARNING,
                               "Lines are missing for {subject}: dwz moved part of its debug "
                               "information to {detail}, which is missing or from another build. "
                               "Put that file back." },
    [PROBLEM_MISSING_SPLIT] = { "missing-split-dwarf", SEVERITY_WARNING,
                                "Inlined functions and their lines are missing for {subject}: "
                                "{detail} is missing or from another build. Put its .dwo files or "
                                "its .dwp package beside it, or build it without -gsplit-dwarf." },
};
static const struct finding_kind damaged_jit_object = {
    "damaged-jit-names", SEVERITY_WARNING, "Names are missing for an object of JIT code: {detail}."
};
static const struct finding_kind folded_functions = {
    "folded-functions", SEVERITY_NOTE,
    "Functions of {subject} that have equal machine code share one copy of it, and one row, named "
    "\"f or g\". To part them, link without --icf and compile with GCC's -fno-ipa-icf."
};

bool name_warnings_add(struct profile *profile, const struct module *module,
                       struct name_problem problem)
{
    bool is_jit = module_is_jit(module);
    if (problem.cause)
        profile_add_finding(
            profile, (struct finding){ .kind = is_jit ? &damaged_jit_object : &kinds[problem.cause],
                                       .subject = is_jit ? NULL : module_path(module),
                                       .detail = problem.detail });
    return problem.cause;
}

static bool is_about(const struct profile *profile, size_t index, const char *path)
{
    const struct finding_record *record = &profile->attached.findings.items[index];
    for (size_t cause = PROBLEM_NONE + 1; cause < PROBLEM_COUNT; cause++)
        if (text_equal(profile_text(profile, record->code), kinds[cause].code))
            return text_equal(profile_text(profile, record->subject), path);
    return false;
}

bool name_warnings_mention(const struct profile *profile, const char *path)
{
    for (size_t i = 0; i < profile->attached.findings.len; i++)
        if (is_about(profile, i, path))
            return true;
    return false;
}

void name_warnings_remove(struct profile *profile, const char *path)
{
    for (size_t i = profile->attached.findings.len; i--;)
        if (is_about(profile, i, path))
            profile_remove_finding_at(profile, i);
}

void name_warnings_note_folding(struct profile *profile, const struct module *module)
{
    profile_add_finding(
        profile, (struct finding){ .kind = &folded_functions, .subject = module_path(module) });
}
