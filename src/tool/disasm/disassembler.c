#include "tool/disasm/disassembler.h"

#include <stdio.h>

#include "tool/disasm/decoders.h"
#include "tool/util/memory.h"

struct disassembler {
    const struct decoder *decoder;
    void *state;
};

static const struct decoder *decoder_of(enum architecture architecture)
{
    return architecture == ARCHITECTURE_X86_64    ? &x86_64_decoder
           : architecture == ARCHITECTURE_AARCH64 ? &aarch64_decoder
                                                  : NULL;
}

struct disassembler *disassembler_create(enum architecture architecture, bool wants_text)
{
    const struct decoder *decoder = decoder_of(architecture);
    void *state = decoder ? decoder->create(wants_text) : NULL;
    if (!state)
        return NULL;
    struct disassembler *disassembler = memory_allocate(1, sizeof *disassembler);
    *disassembler = (struct disassembler){ decoder, state };
    return disassembler;
}

void disassembler_free(struct disassembler *disassembler)
{
    if (disassembler)
        disassembler->decoder->destroy(disassembler->state);
    free(disassembler);
}

const char *disassembler_lack(enum architecture architecture)
{
    const struct decoder *decoder = decoder_of(architecture);
    struct disassembler *trial = disassembler_create(architecture, true);
    const char *lack = decoder && !trial ? decoder->lack : NULL;
    disassembler_free(trial);
    return lack;
}

bool disassembler_next(struct disassembler *disassembler, struct cursor *code, uint64_t start,
                       struct instruction *instruction)
{
    size_t left = cursor_left(code);
    if (left == 0)
        return false;
    *instruction = (struct instruction){ .address = start + cursor_offset(code) };
    if (disassembler->decoder->decode(disassembler->state, code->next, left, instruction))
        return cursor_bytes(code, instruction->size) != NULL;
    instruction->size =
        left >= disassembler->decoder->alignment ? disassembler->decoder->alignment : 1;
    instruction->flow = FLOW_STOP;
    snprintf(instruction->text, sizeof instruction->text,
             instruction->size == 1 ? ".byte 0x%02x" : ".inst 0x%08x",
             (unsigned)cursor_unsigned(code, instruction->size));
    return true;
}
