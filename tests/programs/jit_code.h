/* Pieces of x86-64 code for test JITs to copy. Each counts its argument down. */
#ifndef JIT_CODE_H
#define JIT_CODE_H

#include "gauntlet.h"
#include <sys/mman.h>

/* Fixed, so that tests can write files that name it. */
#define CODE_ADDRESS ((char *)0x200000000000)
enum { CODE_ROOM = 1 << 16 };

#define DEFINE_CODE(name, instructions)                                                    \
    extern const char name##_code[], name##_end[];                                         \
    __asm__(".pushsection .rodata\n.intel_syntax noprefix\n" #name "_code:\n" instructions \
            "\n" #name "_end:\n.att_syntax\n.popsection")
#define CODE_SIZE(name) ((size_t)(name##_end - name##_code))

/* Two of one size, without frames. Their loops begin at LOOP_OFFSET and end at RETURN_OFFSET. */
enum { LOOP_OFFSET = 2, RETURN_OFFSET = 11 };
DEFINE_CODE(multiply, "xor eax, eax; 1: imul rax, rax; dec rdi; jnz 1b; ret");
DEFINE_CODE(rotate, "mov edx, edi; 1: rol rdx, 5; dec rdi; jnz 1b; ret");

/* Neither its instructions nor rbp tell where it returns to. From OPAQUE_BODY_OFFSET on, its frame
 * has OPAQUE_FRAME_BYTES. */
enum { OPAQUE_BODY_OFFSET = 11, OPAQUE_FRAME_BYTES = 80 };
DEFINE_CODE(opaque, "push rbp; xor ebp, ebp; mov ecx, 64; sub rsp, rcx;"
                    "1: dec rdi; jnz 1b; add rsp, rcx; pop rbp; ret");

/* As numeric kernels are: long, on a realigned stack, and with rbp as data. */
#define KERNEL_BODY                                                 \
    "sub rsp, 256; and rsp, -64; mov [rsp + 8], rbx; xor ebp, ebp;" \
    "1: dec rdi; jnz 1b; .rept 3000; inc rax; .endr;"
DEFINE_CODE(slot, "push rbp; push rbx; mov rbx, rsp;" KERNEL_BODY
                  "mov rsp, [rsp + 8]; pop rbx; pop rbp; ret");
DEFINE_CODE(register,
            "push rbp; push rbx; mov rbx, rsp;" KERNEL_BODY "mov rsp, rbx; pop rbx; pop rbp; ret");

static inline void map_code_room(void)
{
    CHECK(mmap(CODE_ADDRESS, CODE_ROOM, PROT_READ | PROT_WRITE | PROT_EXEC,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == CODE_ADDRESS,
          "mmap: %s", strerror(errno));
}

PROFILED static void run_code(const void *code, int milliseconds)
{
    for (int64_t end = thread_cpu_us() + milliseconds * 1000; thread_cpu_us() < end;)
        ((void (*)(uint64_t))code)(1000000);
}

#endif
