#include "tool/views/svg.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/base/hash.h"
#include "tool/formats/name_tree.h"
#include "tool/formats/timeline.h"
#include "tool/model/language.h"
#include "tool/util/escape.h"
#include "tool/util/units.h"

enum { WIDTH = 1200, MARGIN = 16, HEADER = 72, FOOTER = 44, ROW = 18, TITLE_CHARACTERS = 110 };
enum { MOST_ROWS = 1000 };

#define NARROWEST 0.25
#define CHARACTER_WIDTH 6.7 /* of the monospaced font at 11 px, rounded up */

struct box {
    double left;
    double width; /* 0: not drawn */
    double filled;
};

struct painter {
    const struct profile *profile;
    struct buffer *output;
    const char *unit;
    struct name_tree tree;
    struct box *boxes;
    uint32_t rows;
    size_t undrawn;
};

/* Hue, saturation and lightness. */
static const int palette[CATEGORY_COUNT][3] = {
    [CATEGORY_NATIVE] = { 36, 88, 70 },      [CATEGORY_LIBRARY] = { 184, 48, 68 },
    [CATEGORY_KERNEL] = { 21, 95, 71 },      [CATEGORY_INTERPRETED] = { 357, 85, 80 },
    [CATEGORY_JIT_CODE] = { 135, 45, 70 },   [CATEGORY_JIT_COMPILING] = { 72, 48, 65 },
    [CATEGORY_GC_MARKING] = { 262, 78, 83 }, [CATEGORY_GC_SWEEPING] = { 302, 52, 79 },
    [CATEGORY_GC_OTHER] = { 245, 50, 83 },   [CATEGORY_ALLOCATION] = { 52, 62, 64 },
    [CATEGORY_VM] = { 211, 82, 78 },         [CATEGORY_WAITING] = { 211, 16, 79 },
    [CATEGORY_PROFILER] = { 25, 18, 76 },
};

/* `shift`, from -1 to 1, sets neighbours of one category apart. */
static void add_color(struct buffer *output, enum category category, double shift)
{
    double hue = palette[category][0] + 360 + 9 * shift;
    double lightness = (palette[category][2] + 4 * shift) / 100;
    double reach = palette[category][1] / 100.0 * fmin(lightness, 1 - lightness);
    buffer_add_byte(output, '#');
    for (int start = 12; start > 0; start -= 4) {
        double angle = fmod(start + hue / 30, 12);
        double level = lightness - reach * fmax(-1, fmin(1, fmin(angle - 3, 9 - angle)));
        buffer_format(output, "%02lx", lround(255 * level));
    }
}

/* At most `room` characters, the last an ellipsis if some are left out. */
static void add_shortened(struct buffer *output, const char *text, size_t room)
{
    struct buffer plain = { 0 };
    escape_plain(&plain, text);
    size_t cut = 0;
    size_t used = 0;
    uint32_t character;
    for (size_t at = 0; at < plain.size && used <= room;) {
        cut = used < room ? at : cut;
        at += utf8_decode(plain.bytes + at, &character);
        used += character >= 0x2e80 ? 2 : 1;
    }
    if (used > room) {
        buffer_resize(&plain, cut);
        buffer_add_string(&plain, "\u2026");
    }
    escape_markup(output, buffer_string(&plain));
    buffer_free(&plain);
}

static void lay_out(struct painter *painter)
{
    const struct name_node *nodes = painter->tree.nodes.items;
    painter->boxes[0] = (struct box){ MARGIN, WIDTH - 2 * MARGIN };
    painter->rows = 1;
    double scale = nodes[0].total > 0 ? painter->boxes[0].width / (double)nodes[0].total : 0;
    for (size_t i = 1; i < painter->tree.nodes.count; i++) {
        struct box *parent = &painter->boxes[nodes[i].parent];
        /* Negative values can make children wider than their parent. */
        double width =
            fmax(0, fmin((double)nodes[i].total * scale, parent->width - parent->filled));
        if (width >= NARROWEST && nodes[i].depth < MOST_ROWS) {
            painter->boxes[i] = (struct box){ parent->left + parent->filled, width };
            painter->rows = GREATER(painter->rows, nodes[i].depth + 1);
        } else {
            painter->undrawn++;
        }
        parent->filled += width;
    }
}

static void add_box(const struct painter *painter, size_t index)
{
    struct buffer *output = painter->output;
    const struct name_node *node = &painter->tree.nodes.items[index];
    const struct box *box = &painter->boxes[index];
    char *name = node->line ? memory_format("%s:%" PRIu32, node->name, node->line)
                            : memory_copy_string(node->name);
    uint32_t top = HEADER + (painter->rows - 1 - node->depth) * ROW;
    buffer_add_string(output, "<g><title>");
    escape_markup(output, name);
    buffer_format(output, " (%s, %.2f%%)</title>", units_value(node->total, painter->unit).text,
                  units_percent(node->total, painter->tree.nodes.items[0].total));
    buffer_format(
        output, "<rect x=\"%.2f\" y=\"%" PRIu32 "\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"",
        box->left, top, box->width - fmin(1, box->width / 3), ROW - 1);
    add_color(output, index ? node->category : CATEGORY_WAITING,
              (double)(hash_bytes(node->name, strlen(node->name)) % 201) / 100 - 1);
    buffer_add_string(output, "\"/>");
    double room = (box->width - 7) / CHARACTER_WIDTH;
    if (room >= 3) {
        buffer_format(output, "<text x=\"%.1f\" y=\"%" PRIu32 ".5\">", box->left + 4, top + 12);
        add_shortened(output, name, (size_t)room);
        buffer_add_string(output, "</text>");
    }
    buffer_add_string(output, "</g>\n");
    free(name);
}

static void add_legend(const struct painter *painter, uint32_t top)
{
    int64_t shares[CATEGORY_COUNT] = { 0 };
    VECTOR_EACH(&painter->tree.nodes, node)
        shares[node->category] += node->self;
    int64_t total = painter->tree.nodes.items[0].total;
    double left = MARGIN;
    for (enum category category = 0; category < CATEGORY_COUNT; category++) {
        if (shares[category] <= 0 || shares[category] == total)
            continue;
        char *label = memory_format("%s %.1f%%", language_category_name(painter->profile, category),
                                    units_percent(shares[category], total));
        double width = 30 + 6.8 * (double)strlen(label);
        if (left + width > WIDTH) {
            left = MARGIN;
            top += 16;
        }
        buffer_format(painter->output,
                      "<text class=\"note\" x=\"%.0f\" y=\"%" PRIu32 "\">%s</text>"
                      "<circle cx=\"%.0f\" cy=\"%" PRIu32 "\" r=\"5\" fill=\"",
                      left + 15, top, label, left + 5, top - 4);
        add_color(painter->output, category, 0);
        buffer_add_string(painter->output, "\"/>\n");
        left += width;
        free(label);
    }
}

static void add_heading(const struct painter *painter, uint32_t metric)
{
    const struct profile *profile = painter->profile;
    struct buffer *output = painter->output;
    uint32_t height = HEADER + painter->rows * ROW + FOOTER;
    buffer_format(
        output,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<svg xmlns=\"http://www.w3.org/2000/svg\" "
        "width=\"%d\" height=\"%" PRIu32 "\" viewBox=\"0 0 %d %" PRIu32 "\">\n",
        WIDTH, height, WIDTH, height);
    buffer_add_string(
        output,
        "<style>\n"
        "text { font: 11px ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace; "
        "fill: #1c1917; pointer-events: none }\n"
        ".heading { font: 600 17px system-ui, sans-serif }\n"
        ".note { font: 12px system-ui, sans-serif; fill: #6b6560 }\n"
        "g:hover rect { stroke: #1c1917 }\n"
        "@media (prefers-color-scheme: dark) { .page { fill: #18181b } .heading { fill: #f4f4f5 } "
        ".note { fill: #a1a1aa } g:hover rect { stroke: #fff } }\n"
        "</style>\n<rect class=\"page\" width=\"100%\" height=\"100%\" fill=\"#fcfbf9\"/>\n");
    buffer_format(output, "<text class=\"heading\" x=\"%d\" y=\"30\">", MARGIN);
    add_shortened(output, timeline_title(profile), TITLE_CHARACTERS);
    buffer_format(output, "</text>\n<text class=\"note\" x=\"%d\" y=\"50\">", MARGIN);
    escape_markup(output, profile_string(profile, profile->metrics.items[metric].name));
    buffer_format(output, ": %s. %s",
                  units_value(painter->tree.nodes.items[0].total, painter->unit).text,
                  profile->has_edges_only ? "This profile has no stacks: widths are own costs."
                                          : "Each box is a function, above its caller.");
    if (painter->undrawn)
        buffer_format(output, " Too narrow or too deep to draw: %s.",
                      units_count((int64_t)painter->undrawn).text);
    buffer_add_string(output, "</text>\n");
}

void svg_write(const struct profile *profile, const struct export_options *options,
               struct buffer *output)
{
    struct painter painter = {
        .profile = profile,
        .output = output,
        .unit = profile_string(profile, profile->metrics.items[options->metric].unit),
        .tree = name_tree_build(profile, options),
    };
    painter.boxes = memory_allocate(painter.tree.nodes.count, sizeof *painter.boxes);
    lay_out(&painter);
    add_heading(&painter, options->metric);
    for (size_t i = 0; i < painter.tree.nodes.count; i++) {
        if (painter.boxes[i].width > 0)
            add_box(&painter, i);
    }
    add_legend(&painter, HEADER + painter.rows * ROW + 22);
    buffer_add_string(output, "</svg>\n");
    free(painter.boxes);
    name_tree_free(&painter.tree);
}
