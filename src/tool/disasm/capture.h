/* Stores in a profile what annotate will need once the binaries are gone. Call these after the
 * samples have been added. */
#ifndef TOOL_DISASM_CAPTURE_H
#define TOOL_DISASM_CAPTURE_H

#include "tool/symbols/symbolizer.h"
#include "tool/util/word_map.h"

/* Disassembling costs more than all else that a window needs, so a window has only the code of the
 * functions with this share of the leaves. */
enum capture_extent { CAPTURE_ALL, CAPTURE_HOT_SPOTS };
#define CAPTURE_HOT_SHARE 0.02

/* The machine code of the native functions on sampled stacks, hottest first and within a budget,
 * with its lines and the names of its targets. It also names the targets of the generated code that
 * the profile already has, and adds hints about stripped modules. */
void capture_code(struct profile *profile, struct symbolizer *symbolizer,
                  enum capture_extent extent);

/* For a profile that lacks some code of one function, because it was imported or the budget was
 * spent: adds that from the binary, if one with the right build id is at hand. */
void capture_missing_code(struct profile *profile, function_id function);

/* The size and hash of each source file that a frame names, and with `embed` its text. `hashes` has
 * those of the last profile, and spares reading the files that have not changed. Start with zeroes.
 */
void capture_sources(struct profile *profile, bool embed, struct word_map *hashes);

#endif
