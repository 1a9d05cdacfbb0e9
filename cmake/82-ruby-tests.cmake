# The parts of the Ruby agent that need no VM are tested on their own.
if(CHIRI_TESTS)
  target_sources(ruby_merge_test PRIVATE src/agent/ruby/merge.c)
  target_sources(ruby_instruction_test PRIVATE
    src/agent/ruby/instruction_x86_64.c src/agent/ruby/instruction_aarch64.c)
endif()
