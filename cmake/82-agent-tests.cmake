# The parts of the agent that need no session or VM are tested on their own.
if(CHIRI_TESTS)
  target_sources(backlog_test PRIVATE src/agent/cpu/backlog.c)
  target_sources(ruby_merge_test PRIVATE src/agent/ruby/merge.c)
  target_sources(ruby_instruction_test PRIVATE
    src/agent/ruby/instruction_x86_64.c src/agent/ruby/instruction_aarch64.c)
endif()
