#include "tool/disasm/text_aarch64.h"

#ifdef CHIRI_HAS_CAPSTONE

#include <capstone/capstone.h>
#include <stdio.h>

#include "tool/util/memory.h"

#if CS_API_MAJOR < 6
#define CS_ARCH_AARCH64 CS_ARCH_ARM64
#endif

struct aarch64_text {
    csh handle;
    cs_insn *decoded;
};

struct aarch64_text *aarch64_text_create(void)
{
    csh handle;
    if (cs_open(CS_ARCH_AARCH64, CS_MODE_LITTLE_ENDIAN, &handle) != CS_ERR_OK)
        return NULL;
    struct aarch64_text *text = memory_allocate(1, sizeof *text);
    *text = (struct aarch64_text){ handle, cs_malloc(handle) };
    if (!text->decoded)
        memory_exhausted();
    return text;
}

void aarch64_text_free(struct aarch64_text *text)
{
    if (text) {
        cs_free(text->decoded, 1);
        cs_close(&text->handle);
    }
    free(text);
}

static enum instruction_delay delay_of(const char *name)
{
    static const struct {
        const char *prefix;
        enum instruction_delay delay;
    } prefixes[] = {
        { "svc", DELAY_SYSTEM_CALL }, { "ldax", DELAY_ATOMIC }, { "ldadd", DELAY_ATOMIC },
        { "stlx", DELAY_ATOMIC },     { "cas", DELAY_ATOMIC },  { "swp", DELAY_ATOMIC },
        { "dmb", DELAY_ATOMIC },      { "dsb", DELAY_ATOMIC },  { "isb", DELAY_ATOMIC },
        { "ld", DELAY_LOAD },
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (strncmp(name, prefixes[i].prefix, strlen(prefixes[i].prefix)) == 0)
            return prefixes[i].delay;
    }
    if (strstr(name, "div") || strstr(name, "sqrt"))
        return strstr(name, "div") ? DELAY_DIVISION : DELAY_ROOT;
    return strstr(name, "mul") || strstr(name, "madd") ? DELAY_MULTIPLICATION : DELAY_NONE;
}

bool aarch64_text_describe(struct aarch64_text *text, uint32_t word,
                           struct instruction *instruction)
{
    const uint8_t *bytes = (const uint8_t *)&word;
    size_t size = sizeof word;
    uint64_t address = instruction->address;
    cs_insn *decoded = text->decoded;
    if (!cs_disasm_iter(text->handle, &bytes, &size, &address, decoded))
        return false;
    instruction->delay = delay_of(decoded->mnemonic);
    snprintf(instruction->text, sizeof instruction->text, "%s%s%s", decoded->mnemonic,
             *decoded->op_str ? " " : "", decoded->op_str);
    return true;
}

#else

struct aarch64_text *aarch64_text_create(void)
{
    return NULL;
}

void aarch64_text_free(struct aarch64_text *text)
{
    (void)text;
}

bool aarch64_text_describe(struct aarch64_text *text, uint32_t word,
                           struct instruction *instruction)
{
    (void)text, (void)word, (void)instruction;
    return false;
}

#endif
