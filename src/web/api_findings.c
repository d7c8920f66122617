// The route about what stands out, as `auger explain` finds it. In a comparison, of the new
// profile.
#include "findings/explain.h"
#include "web/api.h"

static json_t *finding_json(const struct profile *profile, const struct diagnosis *finding)
{
    const struct evidence *evidence = &finding->evidence;
    struct key_text key = { "" };
    if (finding->function_id)
        key = frame_key_text(frame_key_of_function(profile, finding->function_id));
    return json_pack("{ss so sI so ss sI so sf so so so s{ss so so sI sI}}", "code", finding->code,
                     "file", api_text(finding->file), "line", json_int(finding->line), "function",
                     api_text(finding->function), "key", key.text, "value",
                     json_int(finding->value), "unit", api_text(finding->unit), "share",
                     finding->share, "whole", api_text(finding->whole), "text",
                     api_text(finding->text), "advice", api_text(finding->advice), "evidence",
                     "kind", evidence_names[evidence->kind], "metric", api_text(evidence->metric),
                     "by", api_text(evidence->by), "from_ns", json_int(evidence->from_ns), "to_ns",
                     json_int(evidence->to_ns));
}

json_t *api_findings(const struct question *question, struct error *error)
{
    const struct profile *profile = question->workspace->profile;
    AUTO_QUERY struct query query = QUERY_DEFAULTS;
    if (!query_from_parameters(question->parameters, &query, error))
        return NULL;
    AUTO_EXPLANATION struct explanation explanation;
    // A profile that no rule can judge under these filters is no fault of the request.
    struct error problem;
    bool explained =
        explain(&explanation, profile, &query, &(struct explain_options){ 0 }, &problem);
    json_t *findings = json_array(), *notes = json_array(), *unchecked = json_array();
    if (!explained)
        json_array_append_new(notes, api_text(problem.message));
    vec_for_each (finding, &explanation.findings)
        json_array_append_new(findings, finding_json(profile, finding));
    vec_for_each (note, &explanation.notes)
        json_array_append_new(notes, api_text(*note));
    vec_for_each (rule, &explanation.unchecked)
        json_array_append_new(
            unchecked, json_pack("{ss so}", "code", rule->code, "remedy", api_text(rule->remedy)));
    return json_pack("{so so so sb}", "findings", findings, "notes", notes, "unchecked", unchecked,
                     "is_empty", !explained || explanation.is_empty);
}
