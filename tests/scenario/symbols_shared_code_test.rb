# Identical code folding never charges a function that did not run.
require_relative "support/scenario"

class SymbolsSharedCodeTest < Scenario
  FOLDED = "programs/symbols_folded.c".freeze
  LINKER_FOLDS = %w[-ffunction-sections -fno-ipa-icf -Wl,--icf=all].freeze

  def assert_shared
    assert_operator value_under(stacks, "main", "checksum or idle (shared code)"), :>, 0
    assert_empty rows.keys & %w[idle idle_step checksum]
  end

  %w[lld gold].product(%w[-g -g0]).each do |linker, debug|
    define_method("test_functions_folded_by_#{linker}_with_#{debug[1..]}") do
      record program(FOLDED, "-fuse-ld=#{linker}", debug, *LINKER_FOLDS, compiler: "gcc")
      assert_shared
    end
  end

  def test_functions_folded_by_the_compiler_differ_from_aliases
    record program(FOLDED, "-DLINKAGE=static", compiler: "gcc")
    assert_shared
    assert_operator value_under(stacks, "main", "aliased"), :>, 0
    assert_equal 1, rows.keys.grep(/shared code/).size
  end

  def test_the_instances_of_a_template_keep_their_lines
    write("count.cc", <<~CXX)
      template <int N> __attribute__((noinline)) void count() { for (volatile int i = 0; i < 30000000; i = i + 1); }
      int main(int n, char **) { if (n > 5) { count<1>(); count<2>(); count<3>(); count<4>(); } count<5>(); }
    CXX
    execute!("g++", "-O1", "-g", "-fuse-ld=lld", *LINKER_FOLDS, "count.cc", "-o", "count")
    record "./count"
    assert_operator value_under(stacks("--lines"), "count<1> or count<2> or count<3> or 2 more (shared code):1"), :>, 0
  end
end
