#include "tool/analysis/ranking.h"

#include <string.h>

#include "tool/analysis/own.h"

static int compare_rows(const struct row *left, const struct row *right, enum ranking_order order)
{
    int by_self = COMPARE(llabs(right->cost.self), llabs(left->cost.self));
    int by_total = COMPARE(llabs(right->cost.total), llabs(left->cost.total));
    if (by_self || by_total)
        return by_self && (order == RANK_BY_SELF || !by_total) ? by_self : by_total;
    int by_name = strcmp(left->name, right->name);
    return by_name ? by_name : COMPARE(left->group, right->group);
}

static int compare_selves(const void *left, const void *right)
{
    return compare_rows(left, right, RANK_BY_SELF);
}

int ranking_compare_totals(const void *left, const void *right)
{
    return compare_rows(left, right, RANK_BY_TOTAL);
}

struct ranking ranking_of_costs(struct grouping grouping, const struct cost *costs,
                                enum ranking_order order)
{
    struct ranking ranking = { .grouping = grouping };
    bool calls_matter = grouping.key.kind == BY_FUNCTION;
    for (uint32_t i = 0; i < ranking.grouping.groups.count; i++) {
        const struct group *group = &ranking.grouping.groups.items[i];
        if (costs[i].self || costs[i].total || (calls_matter && costs[i].calls))
            VECTOR_PUSH(&ranking.rows, (struct row){ group->name, group->function, i, costs[i] });
        ranking.whole += costs[i].self;
    }
    VECTOR_SORT(&ranking.rows, order == RANK_BY_SELF ? compare_selves : ranking_compare_totals);
    for (size_t i = 0; i < ranking.rows.count; i++) {
        struct row row = ranking.rows.items[i];
        if (strcmp(row.name, FRAME_NAME_NOT_OWN) == 0) {
            memmove(&ranking.rows.items[i], &ranking.rows.items[i + 1],
                    (ranking.rows.count - i - 1) * sizeof row);
            ranking.rows.items[ranking.rows.count - 1] = row;
            break;
        }
    }
    return ranking;
}

struct ranking ranking_create(const struct profile *profile, struct grouping_key key,
                              enum ranking_order order)
{
    struct grouping grouping = grouping_create(profile, key);
    struct cost *costs = tally_groups(profile, &grouping, profile->default_metric);
    struct ranking ranking = ranking_of_costs(grouping, costs, order);
    free(costs);
    return ranking;
}

void ranking_free(struct ranking *ranking)
{
    grouping_free(&ranking->grouping);
    VECTOR_FREE(&ranking->rows);
}
