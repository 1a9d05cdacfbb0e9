/* The processors whose code chiri unwinds and disassembles. Profiles store these numbers. */
#ifndef COMMON_BASE_ARCHITECTURE_H
#define COMMON_BASE_ARCHITECTURE_H

enum architecture { ARCHITECTURE_UNKNOWN, ARCHITECTURE_X86_64, ARCHITECTURE_AARCH64 };

#if defined(__x86_64__)
#define ARCHITECTURE_NATIVE ARCHITECTURE_X86_64
#define RUNS_ON_X86_64 1
#elif defined(__aarch64__)
#define ARCHITECTURE_NATIVE ARCHITECTURE_AARCH64
#define RUNS_ON_X86_64 0
#else
#error "chiri runs on x86-64 and AArch64"
#endif

#endif
