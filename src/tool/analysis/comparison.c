#include "tool/analysis/comparison.h"

#include <math.h>
#include <string.h>

#include "tool/analysis/metrics.h"
#include "tool/analysis/row_matching.h"
#include "tool/analysis/sampling.h"
#include "tool/analysis/tally.h"
#include "tool/model/builder.h"

#define FEWEST_DEVIATIONS 3.0
#define FALSE_ALARM_RATE 0.05

/* One profile's part. Its rows are numbered as the strings of comparison->names. */
struct side {
    const struct profile *profile;
    struct grouping grouping;
    struct cost *costs;
    struct cost *counts; /* of a metric that is proportional to the number of samples */
    double count_unit;   /* what one sample adds to that; 0 for an exact metric */
    double usual_weight; /* of one sample */
    double scale;
};

static bool shares_metric(const struct profile *const profiles[2], size_t metric)
{
    int other = profile_find_metric(profiles[1], metrics_name(profiles[0], metric));
    return other >= 0 &&
           strcmp(metrics_unit(profiles[0], metric), metrics_unit(profiles[1], other)) == 0;
}

bool comparison_check(const struct profile *const profiles[2], const char *const paths[2],
                      struct error *error)
{
    size_t first = profiles[0]->default_metric;
    size_t second = profiles[1]->default_metric;
    if (shares_metric(profiles, first) &&
        strcmp(metrics_name(profiles[0], first), metrics_name(profiles[1], second)) == 0)
        return true;
    struct buffer shared = { 0 };
    for (size_t i = 0; i < profiles[0]->metrics.count; i++) {
        if (shares_metric(profiles, i))
            buffer_format(&shared, "%s%s",
                          shared.size ? ", " : "choose one that both have, with --metric: ",
                          metrics_name(profiles[0], i));
    }
    error_set(error, "the metrics do not match: %s measures %s (%s), but %s measures %s (%s); %s",
              paths[0], metrics_name(profiles[0], first), metrics_unit(profiles[0], first),
              paths[1], metrics_name(profiles[1], second), metrics_unit(profiles[1], second),
              shared.size ? shared.bytes : "record both in the same mode");
    buffer_free(&shared);
    return false;
}

/* The ids of threads and processes differ from run to run. */
static size_t length_without_id(const char *name, enum grouping_kind kind)
{
    const char *id = kind == BY_THREAD || kind == BY_PROCESS ? strrchr(name, '(') : NULL;
    return id && id > name + 1 ? (size_t)(id - name - 1) : strlen(name);
}

/* The earlier profile's rows take the names that they have in the later one. */
static void rename_matches(struct side sides[2])
{
    struct grouping *earlier = &sides[0].grouping;
    uint32_t *matches =
        row_matching_create((const struct profile *[]){ sides[0].profile, sides[1].profile },
                            (const struct grouping *[]){ earlier, &sides[1].grouping });
    for (size_t i = 1; i < earlier->groups.count; i++) {
        const char **name = &earlier->groups.items[i].name;
        if (matches[i] == ROW_DISPLACED) {
            char *marked = memory_format("%s (before)", *name);
            *name = arena_copy(&earlier->names, marked, strlen(marked));
            free(marked);
        } else if (matches[i]) {
            *name = sides[1].grouping.groups.items[matches[i]].name;
        }
    }
    free(matches);
}

/* Renumbers the side's groups as the shared names. */
static void share_groups(struct side *side, struct profile *names)
{
    struct grouping *grouping = &side->grouping;
    uint32_t *shared = memory_allocate(grouping->groups.count, sizeof *shared);
    for (size_t i = 1; i < grouping->groups.count; i++) {
        const char *name = grouping->groups.items[i].name;
        shared[i] = builder_bytes(names, name, length_without_id(name, grouping->key.kind));
    }
    uint32_t *groups = grouping->of_frame ? grouping->of_frame : grouping->of_sample;
    size_t count = grouping->of_frame ? side->profile->frames.count : side->profile->samples.count;
    for (size_t i = 0; i < count; i++)
        groups[i] = shared[groups[i]];
    free(shared);
}

static void count_samples(struct side *side, const struct profile *source)
{
    const struct profile *profile = side->profile;
    struct sampling sampling = sampling_of(source, profile->default_metric);
    /* The same profile, with the counts as its metric's values. */
    struct profile counted = *profile;
    int64_t *values = memory_allocate(profile->sample_values.count, sizeof *values);
    for (size_t i = 0; i < profile->samples.count; i++)
        values[i * profile->metrics.count + sampling.counter] =
            sampling_count(&sampling, profile, i);
    counted.sample_values.items = values;
    side->counts = tally_groups(&counted, &side->grouping, sampling.counter);
    side->count_unit = (double)sampling.unit;
    double total = fabs((double)profile_total(&counted, sampling.counter));
    if (total > 0)
        side->usual_weight =
            fabs((double)profile_total(profile, sampling.metric)) * side->count_unit / total;
    free(values);
}

/* What one sample of a row weighs. */
static double weight_of(const struct side *side, int64_t value, int64_t count)
{
    double weight =
        count ? fabs((double)value * side->count_unit / (double)count) : side->usual_weight;
    return weight * side->scale;
}

static int64_t to_integer(double value)
{
    const double most = 0x1p61;
    return llround(fmax(-most, fmin(most, value)));
}

static struct change compare(const struct side sides[2], const int64_t values[2],
                             const double weights[2], double deviations)
{
    double before = (double)values[0] * sides[0].scale;
    double after = (double)values[1];
    double variance = fabs(before) * weights[1] + fabs(after) * weights[0];
    /* Samples of unequal weights skew the difference: this is Cornish and Fisher's term for that.
     */
    double skew = (deviations * deviations - 1) / 6 * fabs(weights[1] - weights[0]);
    return (struct change){ sides[0].scale == 1 ? values[0] : to_integer(before), values[1],
                            to_integer(floor(deviations * sqrt(variance) + skew)) };
}

static struct change compare_row(const struct side sides[2], size_t row, bool is_total,
                                 double deviations)
{
    int64_t values[2];
    double weights[2];
    for (size_t i = 0; i < 2; i++) {
        struct cost cost = sides[i].costs[row];
        struct cost count = sides[i].counts[row];
        values[i] = is_total ? cost.total : cost.self;
        weights[i] = weight_of(&sides[i], values[i], is_total ? count.total : count.self);
    }
    return compare(sides, values, weights, deviations);
}

/* Bonferroni's correction, over the rows that have enough samples to reach significance at all. */
static double deviations_needed(const struct side sides[2], size_t count)
{
    double tests = 0;
    for (size_t row = 0; row < count; row++) {
        struct change change = compare_row(sides, row, true, FEWEST_DEVIATIONS);
        tests += llabs(change.before) + llabs(change.after) > change.noise;
    }
    double deviations = FEWEST_DEVIATIONS;
    while (erfc(deviations / M_SQRT2) * tests > FALSE_ALARM_RATE)
        deviations += 0.01;
    return deviations;
}

static int compare_rows(const void *left_item, const void *right_item)
{
    const struct changed_row *rows[] = { left_item, right_item };
    int ranks[2];
    int64_t sizes[2];
    for (size_t i = 0; i < 2; i++) {
        ranks[i] = change_is_significant(rows[i]->self)    ? 0
                   : change_is_significant(rows[i]->total) ? 1
                                                           : 2;
        sizes[i] = llabs(change_size(ranks[i] == 1 ? rows[i]->total : rows[i]->self));
    }
    if (ranks[0] != ranks[1])
        return COMPARE(ranks[0], ranks[1]);
    if (sizes[0] != sizes[1])
        return COMPARE(sizes[1], sizes[0]);
    int by_size = COMPARE(rows[1]->self.after, rows[0]->self.after);
    return by_size ? by_size : strcmp(rows[0]->name, rows[1]->name);
}

static void add_rows(struct comparison *comparison, const struct side sides[2])
{
    size_t count = comparison->names->strings.count;
    double deviations = deviations_needed(sides, count);
    /* What waited for no lock has no holder. */
    for (size_t i = sides[0].grouping.key.kind == BY_HOLDER; i < count; i++) {
        struct changed_row row = {
            .name =
                i ? profile_string(comparison->names, i) : sides[0].grouping.groups.items[0].name,
            .self = compare_row(sides, i, false, deviations),
            .total = compare_row(sides, i, true, deviations),
        };
        if (row.self.before || row.self.after || row.total.before || row.total.after)
            VECTOR_PUSH(&comparison->rows, row);
    }
    VECTOR_SORT(&comparison->rows, compare_rows);
}

struct comparison comparison_create(const struct profile *const profiles[2],
                                    const struct profile *const sources[2], struct grouping_key key,
                                    bool normalize)
{
    struct comparison comparison = {
        .metric = metrics_name(profiles[1], profiles[1]->default_metric),
        .unit = metrics_unit(profiles[1], profiles[1]->default_metric),
        .key = key,
        .is_normalized = normalize,
        .names = builder_create(),
    };
    struct side sides[2];
    int64_t wholes[2];
    for (size_t i = 0; i < 2; i++) {
        sides[i] = (struct side){ profiles[i], grouping_create(profiles[i], key), .scale = 1 };
        wholes[i] = profile_total(profiles[i], profiles[i]->default_metric);
    }
    rename_matches(sides);
    for (size_t i = 0; i < 2; i++)
        share_groups(&sides[i], comparison.names);
    if (normalize && wholes[0] > 0 && wholes[1] > 0)
        sides[0].scale = (double)wholes[1] / (double)wholes[0];
    double weights[2];
    for (size_t i = 0; i < 2; i++) {
        VECTOR_EXTEND(&sides[i].grouping.groups, comparison.names->strings.count);
        sides[i].costs = tally_groups(profiles[i], &sides[i].grouping, profiles[i]->default_metric);
        count_samples(&sides[i], sources[i]);
        weights[i] = weight_of(&sides[i], 0, 0);
    }
    comparison.has_totals = sides[1].grouping.of_frame != NULL;
    comparison.whole = compare(sides, wholes, weights, FEWEST_DEVIATIONS);
    add_rows(&comparison, sides);
    for (size_t i = 0; i < 2; i++) {
        grouping_free(&sides[i].grouping);
        free(sides[i].costs);
        free(sides[i].counts);
    }
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    VECTOR_FREE(&comparison->rows);
    profile_free(comparison->names);
}

static bool is_regression(const struct comparison *comparison, struct change change, double percent)
{
    return change_is_significant(change) &&
           100 * (double)change_size(change) > percent * fabs((double)comparison->whole.before);
}

bool comparison_find_regression(const struct comparison *comparison, double percent,
                                struct changed_row *regression)
{
    VECTOR_EACH(&comparison->rows, row) {
        if (is_regression(comparison, row->self, percent)) {
            *regression = *row;
            return true;
        }
    }
    *regression = (struct changed_row){ .self = comparison->whole, .total = comparison->whole };
    return is_regression(comparison, comparison->whole, percent);
}
