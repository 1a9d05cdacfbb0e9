/* x86-64 through Zydis, in Intel's syntax. */
#include "tool/disasm/decoders.h"
#include "tool/util/memory.h"

#ifdef CHIRI_HAS_ZYDIS

#include <Zydis/Zydis.h>

struct state {
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    bool wants_text;
};

static void *create(bool wants_text)
{
    struct state *state = memory_allocate(1, sizeof *state);
    state->wants_text = wants_text;
    ZydisDecoderInit(&state->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisFormatterInit(&state->formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&state->formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    static const ZydisFormatterProperty paddings[] = {
        ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
        ZYDIS_FORMATTER_PROP_DISP_PADDING,
        ZYDIS_FORMATTER_PROP_IMM_PADDING,
    };
    for (size_t i = 0; i < COUNT_OF(paddings); i++)
        ZydisFormatterSetProperty(&state->formatter, paddings[i], ZYDIS_PADDING_DISABLED);
    return state;
}

static enum instruction_flow flow_of(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_BRANCH;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return FLOW_JUMP;
    case ZYDIS_CATEGORY_CALL:
        return FLOW_CALL;
    case ZYDIS_CATEGORY_RET:
        return FLOW_STOP;
    default:
        return decoded->mnemonic == ZYDIS_MNEMONIC_UD2 || decoded->mnemonic == ZYDIS_MNEMONIC_INT3
                   ? FLOW_STOP
                   : FLOW_ONWARD;
    }
}

static enum instruction_delay delay_of(const ZydisDecodedInstruction *decoded, bool reads_memory)
{
    const char *name = ZydisMnemonicGetString(decoded->mnemonic);
    if (decoded->meta.category == ZYDIS_CATEGORY_SYSCALL)
        return DELAY_SYSTEM_CALL;
    if (strstr(name, "div") || strstr(name, "sqrt"))
        return strstr(name, "div") ? DELAY_DIVISION : DELAY_ROOT;
    if ((decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK) || strstr(name, "fence") ||
        (decoded->mnemonic == ZYDIS_MNEMONIC_XCHG && reads_memory))
        return DELAY_ATOMIC;
    if (strstr(name, "rdtsc") || !strcmp(name, "pause") || !strcmp(name, "cpuid") ||
        !strcmp(name, "rdrand"))
        return DELAY_MICROCODE;
    if (reads_memory)
        return DELAY_LOAD;
    return strstr(name, "mul") || strstr(name, "madd") ? DELAY_MULTIPLICATION : DELAY_NONE;
}

/* Zydis says jnle where compilers and other tools say jg. */
static void use_usual_condition(char *text)
{
    static const char *const stems[] = { "j", "set", "cmov" };
    static const char *const conditions[][2] = { { "nle ", "g " }, { "nl ", "ge " },
                                                 { "nbe ", "a " }, { "nb ", "ae " },
                                                 { "nz ", "ne " }, { "z ", "e " } };
    for (size_t i = 0; i < COUNT_OF(stems); i++) {
        char *condition =
            strncmp(text, stems[i], strlen(stems[i])) == 0 ? text + strlen(stems[i]) : NULL;
        for (size_t j = 0; condition && j < COUNT_OF(conditions); j++) {
            size_t old_length = strlen(conditions[j][0]);
            size_t new_length = strlen(conditions[j][1]);
            if (strncmp(condition, conditions[j][0], old_length) != 0)
                continue;
            memcpy(condition, conditions[j][1], new_length);
            memmove(condition + new_length, condition + old_length,
                    strlen(condition + old_length) + 1);
        }
    }
}

static bool decode(void *context, const uint8_t *bytes, size_t size,
                   struct instruction *instruction)
{
    const struct state *state = context;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&state->decoder, bytes, size, &decoded, operands)))
        return false;
    bool reads_memory = false;
    for (size_t i = 0; i < decoded.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &operands[i];
        bool is_memory = operand->type == ZYDIS_OPERAND_TYPE_MEMORY;
        reads_memory |= is_memory && operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN &&
                        (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ) &&
                        decoded.mnemonic != ZYDIS_MNEMONIC_NOP;
        ZyanU64 target;
        if ((is_memory ? operand->mem.base == ZYDIS_REGISTER_RIP
                       : operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) &&
            ZYAN_SUCCESS(
                ZydisCalcAbsoluteAddress(&decoded, operand, instruction->address, &target)))
            instruction->target = target;
    }
    instruction->size = decoded.length;
    instruction->flow = flow_of(&decoded);
    if (state->wants_text) {
        instruction->delay = delay_of(&decoded, reads_memory);
        ZydisFormatterFormatInstruction(&state->formatter, &decoded, operands,
                                        decoded.operand_count_visible, instruction->text,
                                        sizeof instruction->text, instruction->address, NULL);
        use_usual_condition(instruction->text);
    }
    return true;
}

const struct decoder x86_64_decoder = {
    .alignment = 1, .create = create, .destroy = free, .decode = decode
};

#else

static void *create(bool wants_text)
{
    return wants_text ? NULL : memory_allocate(1, 1);
}

const struct decoder x86_64_decoder = {
    .alignment = 1,
    .lack = "this chiri was built without Zydis 4 or newer, so it cannot show x86-64 "
            "instructions; install libzydis-dev and build it again, or use a precompiled chiri",
    .create = create,
    .destroy = free,
    .decode = outline_x86_64,
};

#endif
