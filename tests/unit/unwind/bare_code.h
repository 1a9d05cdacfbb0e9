/* Functions without unwind tables. Each calls its argument. */
#ifndef TESTS_UNIT_UNWIND_BARE_CODE_H
#define TESTS_UNIT_UNWIND_BARE_CODE_H

typedef void callback(void);

#pragma GCC visibility push(hidden)

/* It keeps no frame pointer, uses that register for something else, and loops. */
void bare_frameless(callback *function);
extern const char bare_frameless_return[];
extern const char bare_frameless_end[];
/* It keeps a frame pointer, and leaves by a computed jump that hides its epilogue. */
void bare_framed(callback *function);
extern const char bare_framed_return[];
/* It has neither a frame pointer nor an epilogue to be found. */
void bare_hopeless(callback *function);
extern const char bare_hopeless_return[];
/* Three frames with frame pointers. The second calls the third by a jump, as interpreters do. */
void bare_interpreter(callback *function);
extern const char bare_interpreter_end[];
#pragma GCC visibility pop

#if defined(__x86_64__)
__asm__(".pushsection .text\n"
        "bare_frameless: push %rbp; push %rbx; sub $40, %rsp; mov $2, %ebx; mov %rdi, %rbp\n"
        "1: dec %ebx; jz 2f; call *%rbp\n"
        "bare_frameless_return: jmp 1b\n"
        "2: add $40, %rsp; pop %rbx; pop %rbp; ret\n"
        "bare_frameless_end: int3\n"
        "bare_framed: push %rbp; mov %rsp, %rbp; sub $64, %rsp; call *%rdi\n"
        "bare_framed_return: lea 1f(%rip), %rax; jmp *%rax; ud2\n"
        "1: leave; ret\n"
        "bare_hopeless: push %rbp; mov $1, %ebp; call *%rdi\n"
        "bare_hopeless_return: lea 1f(%rip), %rax; jmp *%rax; ud2\n"
        "1: pop %rbp; ret\n"
        "bare_interpreter: push %rbp; mov %rsp, %rbp; call 1f; leave; ret\n"
        "1: push %rbp; mov %rsp, %rbp; lea 2f(%rip), %rax; push %rax; jmp 3f; .skip 8, 0xcc\n"
        "2: leave; ret\n"
        "3: push %rbp; mov %rsp, %rbp; call *%rdi; leave; ret\n"
        "bare_interpreter_end: int3\n"
        ".popsection");
#else
__asm__(".pushsection .text\n.p2align 2\n"
        "bare_frameless: sub sp, sp, #64; stp x19, x30, [sp, #16]; str x29, [sp, #40]\n"
        "mov x19, #2; mov x29, x0\n"
        "1: sub x19, x19, #1; cbz x19, 2f; blr x29\n"
        "bare_frameless_return: b 1b\n"
        "2: ldp x19, x30, [sp, #16]; ldr x29, [sp, #40]; add sp, sp, #64; ret\n"
        "bare_frameless_end: brk #0\n"
        "bare_framed: stp x29, x30, [sp, #-64]!; mov x29, sp; blr x0\n"
        "bare_framed_return: adr x1, 1f; br x1; brk #0\n"
        "1: ldp x29, x30, [sp], #64; ret\n"
        "bare_hopeless: stp x29, x30, [sp, #-16]!; mov x29, #1; blr x0\n"
        "bare_hopeless_return: adr x1, 1f; br x1; brk #0\n"
        "1: ldp x29, x30, [sp], #16; ret\n"
        "bare_interpreter: stp x29, x30, [sp, #-16]!; mov x29, sp; bl 1f; b 2f\n"
        "1: stp x29, x30, [sp, #-16]!; mov x29, sp; adr x30, 2f; b 3f\n"
        "2: ldp x29, x30, [sp], #16; ret\n"
        "3: stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; b 2b\n"
        "bare_interpreter_end: brk #0\n"
        ".popsection");
#endif

#endif
