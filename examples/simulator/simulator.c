/* A small register machine that counts the primes up to a limit by trial division. Built with
 * USE_PROFILER, it saves a profile of the guest's run, labelled by opcode:
 *
 *     cmake -S examples/simulator -B build/simulator -DUSE_PROFILER=ON -Dchiri_DIR=$PWD/build
 *     cmake --build build/simulator
 *     build/simulator/simulator
 *     build/chiri report --by label:op
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef USE_PROFILER
#include <chiri/chiri.h>
#endif

enum opcode {
    LOAD,
    ADD_CONSTANT,
    MULTIPLY,
    REMAINDER,
    JUMP,
    JUMP_IF_ZERO,
    JUMP_IF_LESS,
    HALT,
    OPCODE_COUNT
};
enum { LIMIT, COUNT, NUMBER, DIVISOR, SCRATCH, REGISTER_COUNT };

struct instruction {
    enum opcode opcode;
    uint8_t target;
    uint8_t left;
    uint8_t right;
    uint8_t constant; /* or where a jump goes */
};

enum { NEXT_NUMBER = 1, NEXT_DIVISOR = 4, IS_PRIME = 10, END = 12 };

static const struct instruction count_primes[] = {
    { LOAD, .target = NUMBER, .constant = 1 },
    [NEXT_NUMBER] = { ADD_CONSTANT, .target = NUMBER, .constant = 1 },
    { JUMP_IF_LESS, .left = LIMIT, .right = NUMBER, .constant = END },
    { LOAD, .target = DIVISOR, .constant = 2 },
    [NEXT_DIVISOR] = { MULTIPLY, .target = SCRATCH, .left = DIVISOR, .right = DIVISOR },
    { JUMP_IF_LESS, .left = NUMBER, .right = SCRATCH, .constant = IS_PRIME },
    { REMAINDER, .target = SCRATCH, .left = NUMBER, .right = DIVISOR },
    { JUMP_IF_ZERO, .left = SCRATCH, .constant = NEXT_NUMBER },
    { ADD_CONSTANT, .target = DIVISOR, .constant = 1 },
    { JUMP, .constant = NEXT_DIVISOR },
    [IS_PRIME] = { ADD_CONSTANT, .target = COUNT, .constant = 1 },
    { JUMP, .constant = NEXT_NUMBER },
    [END] = { HALT },
};

#ifdef USE_PROFILER
static struct chiri_slot *opcode_slot;
static const struct chiri_value *opcode_labels[OPCODE_COUNT];

static void start_profiler(void)
{
    static const char *const names[OPCODE_COUNT] = {
        "load", "add_constant", "multiply",     "remainder",
        "jump", "jump_if_zero", "jump_if_less", "halt",
    };
    opcode_slot = chiri_slot_for("op");
    for (int opcode = 0; opcode < OPCODE_COUNT; opcode++)
        opcode_labels[opcode] = chiri_intern(names[opcode]);
    if (chiri_start(NULL) != 0)
        fprintf(stderr, "simulator: %s\n", chiri_error());
}

static void stop_profiler(void)
{
    chiri_set(opcode_slot, NULL);
    if (chiri_stop() != 0)
        fprintf(stderr, "simulator: %s\n", chiri_error());
}

#define LABEL_OPCODE(opcode) chiri_set(opcode_slot, opcode_labels[opcode])
#else
#define start_profiler()
#define stop_profiler()
#define LABEL_OPCODE(opcode)
#endif

static void run(const struct instruction *program, uint64_t *registers)
{
    for (size_t next = 0;;) {
        const struct instruction *now = &program[next++];
        LABEL_OPCODE(now->opcode);
        uint64_t left = registers[now->left];
        uint64_t right = registers[now->right];
        switch (now->opcode) {
        case LOAD:
            registers[now->target] = now->constant;
            break;
        case ADD_CONSTANT:
            registers[now->target] += now->constant;
            break;
        case MULTIPLY:
            registers[now->target] = left * right;
            break;
        case REMAINDER:
            registers[now->target] = right ? left % right : left;
            break;
        case JUMP:
            next = now->constant;
            break;
        case JUMP_IF_ZERO:
            next = left == 0 ? now->constant : next;
            break;
        case JUMP_IF_LESS:
            next = left < right ? now->constant : next;
            break;
        default:
            return;
        }
    }
}

int main(int argc, char **argv)
{
    uint64_t registers[REGISTER_COUNT] = { [LIMIT] =
                                               argc > 1 ? strtoull(argv[1], NULL, 10) : 500000 };
    start_profiler();
    run(count_primes, registers);
    stop_profiler();
    printf("%" PRIu64 " primes\n", registers[COUNT]);
    return 0;
}
