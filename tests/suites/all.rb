# ./dev suites: CPython's tests of what a profiler can disturb, and the stressors of stress-ng that
# stay inside their own processes. None uses the network.
require_relative "suite"

class AllSuites < Suite
  %w[signal threadsignals thread threading threading_local subprocess fork1 wait3 wait4 posix faulthandler fcntl
     resource mmap].each { python(_1) }

  %w[affinity aio alarm atomic bad-altstack context dup dynlib eventfd exec exit-group far-branch fault fp-error fsize
     funccall futex get hrtimers itimer landlock longjmp madvise malloc membarrier mincore misaligned mlock mmap
     mmapaddr mprotect mremap msync munmap mutex nanosleep nice pageswap personality pidfd pipe pkey poll prctl
     priv-instr pthread ptrace remap rseq seal seccomp sem session set sigabrt sigchld sigfd sigfpe sigio
     signal signest sigpending sigpipe sigq sigrt sigsegv sigsuspend sigtrap sleep spawn stackmmap switch timer
     timerfd tsc usersyscall vdso vfork vm vm-rw vm-segv wait x86syscall yield].each { stressor(_1) }
  # It limits itself to a second of CPU time, so a run of a whole second ends in SIGKILL by chance.
  stressor "rlimit", operations: 2000
end
