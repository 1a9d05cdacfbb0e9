# The parts of the agent that need no session or VM are tested on their own.
if(CHIRI_TESTS)
  target_sources(cpu_accounting_test PRIVATE src/agent/cpu/accounting.c)
endif()
