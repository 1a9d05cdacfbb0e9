#include "tool/views/report.h"

#include <string.h>

#include "tool/analysis/holders.h"
#include "tool/analysis/inlining.h"
#include "tool/analysis/labels.h"
#include "tool/analysis/metrics.h"
#include "tool/views/report_parts.h"
#include "tool/views/spans.h"

static struct grouping_key default_key(const struct profile *profile, enum report_shape shape)
{
    const char *metric = metrics_name(profile, profile->default_metric);
    bool counts_objects = strcmp(metric, "objects") == 0 || strncmp(metric, "retained_", 9) == 0;
    bool is_by_class = shape == REPORT_FLAT && counts_objects && labels_exist(profile, LABEL_CLASS);
    return (struct grouping_key){ is_by_class ? BY_CLASS : BY_FUNCTION };
}

static bool check_key(const struct profile *profile, const struct report_options *options,
                      struct error *error)
{
    enum grouping_kind kind = options->key.kind;
    if (options->shape == REPORT_PEEK && kind != BY_FUNCTION)
        return error_set_usage(error,
                               "--peek shows functions; leave --by out, or use --focus with it");
    if (profile->has_edges_only && options->shape != REPORT_FLAT && kind != BY_FUNCTION)
        return error_set(error,
                         "this profile has calls between functions but no stacks, so it has "
                         "no tree by %s; leave --by out",
                         grouping_title(options->key));
    if (kind == BY_HOLDER)
        return holders_require(profile, error);
    return kind != BY_LABEL || labels_require(profile, options->key.label, error);
}

bool report_print(const struct terminal *terminal, const struct profile *profile,
                  const struct report_options *options, struct error *error)
{
    if (options->shape == REPORT_SPANS)
        return spans_view_print(terminal, profile, options, error);
    uint32_t metric;
    if (!metrics_choose(profile, NULL, &metric, error))
        return false;
    struct report report = {
        .terminal = terminal,
        .profile = profile,
        .options = *options,
        .unit = metrics_unit(profile, metric),
        .whole = profile_total(profile, metric),
        .has_calls = tally_counts_calls(profile),
    };
    if (!options->limit_hint)
        report.options.limit_hint = "--limit 0";
    if (!options->has_key)
        report.options.key = default_key(profile, options->shape);
    if (!check_key(profile, &report.options, error))
        return false;
    if (report.options.key.kind == BY_HOLDER && options->shape == REPORT_FLAT)
        report.whole = holders_total(profile);
    uint8_t *inlining = inlining_of_functions(profile);
    report.inlining = inlining;
    bool is_printed = true;
    if (options->shape == REPORT_PEEK)
        is_printed = report_peek(&report, error);
    else
        (options->shape == REPORT_FLAT ? report_flat : report_tree)(&report);
    free(inlining);
    return is_printed;
}
