# Real generators of code, as they come.
require_relative "support/jit_scenario"
require_relative "support/rubies"

class JitClientsTest < JitScenario
  extend Rubies::Tests

  SCRIPT = File.join(ROOT, "tests/programs/jit_node.js")
  JAVA = "class Fib { static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n" \
         "public static void main(String[] words) { System.out.println(fib(41)); } }".freeze

  def xbyak_loops = program("workloads/xbyak_loops.cc", "-O1", "-g0")

  def test_xbyak_with_a_map
    record xbyak_loops, "map"
    assert_xbyak_loops "jit_multiply", "jit_subtract"
  end

  def test_xbyak_without_names
    record xbyak_loops
    regions = rows.values.select { _1["name"].match?(REGION) }.sort_by { -_1["self"] }
    assert_xbyak_loops(*regions.map { _1["name"] })
  end

  def test_the_xbyak_example
    record program("../examples/xbyak_formula.cc", "-O1", "-g0", *LIBRARY),
           File.join(ROOT, "examples/formula.txt"), 30_000_000
    sampled { assert_operator share_under(stacks, "main", "formula"), :>, 0.5 }
    assert_match(/formula\.txt:4  divide 3\n.*mov.*\n.*movq.*\n.*divsd/, annotate("--asm", "formula"))
  end

  def test_node_with_a_map
    assert_javascript record("node", "--perf-basic-prof", SCRIPT)
  end

  def test_node_with_a_jitdump
    assert_javascript record("node", "--perf-prof", SCRIPT)
    found = stacks("--lines")
    sampled { assert_operator value_under(found, /sumRoots .*:\d+:\d+:6\z/), :>, 0.9 * value_under(found, /sumRoots/) }
    assert_match(%r{jit_node\.js:6 .*Math\.sqrt\(i\) / .*sqrtsd}m, annotate("--asm", "sumRoots"))
    assert_empty Dir.children(folder).grep_v(/\A(profile\.chiri|jit-\d+\.dump|isolate-.*\.log)\z/)
  end

  def test_node_without_names_gets_the_flag
    assert_match(/Node .*--perf-basic-prof.*--perf-prof/, notes(record("node", SCRIPT), "hint"))
    assert_whole stacks, at_least: 0.95
  end

  def test_the_map_of_an_earlier_process_does_not_hide_the_flag
    run = record("sh", "-c", 'touch -d 2020-01-01 /tmp/perf-$$.map; exec node "$0"', SCRIPT)
    assert_match(/Node .*--perf-basic-prof/, notes(run, "hint"))
  end

  def test_nodes_interpreter_has_whole_stacks
    record "node", "--jitless", "-e", "const o = { get a() { return 1 } }; for (let i = 0; i < 1e7; i++) o.a"
    found = stacks
    assert_whole found
    sampled { assert_operator share_under(found, /node::Start/, /Handler\z/), :>, 0.5 }
  end

  def test_the_jvm_gets_flags_that_work
    write "Fib.java", JAVA
    execute! "javac", "-J-XX:TieredStopAtLevel=1", "Fib.java"
    flags = notes(record("java", "Fib"), "hint")[/the JVM .*/].scan(/-XX:\S+/)
    refute_match(/JVM/, notes(record("java", *flags, "Fib"), "hint"))
    sampled { assert_operator share_under(stacks, "JavaMain", /Fib\.fib/), :>, 0.5 }
  end

  def test_onednn_through_the_vtune_collector
    record program("programs/jit_onednn.c", "-ldnnl"), env: { "OMP_NUM_THREADS" => "1" }
    assert_ms 400, stacks, "main", "multiply_often", "dnnl_sgemm", /gemm/
    assert_whole stacks
    assert_match(/ v(fmadd\d+|mul)ps /, annotate("--asm", hottest))
  end

  def test_llvm_through_the_gdb_interface
    execute! "clang", "-O1", "-g", "-S", "-emit-llvm", File.join(ROOT, "tests/workloads/harmonic.c")
    record "lli", "--jit-kind=orc-lazy", "harmonic.ll", 15_000, env: { "JITDUMPDIR" => folder }
    assert_empty Dir.glob(".debug/**/*.dump", base: folder)
    found = stacks("--lines")
    sampled { assert_operator value_under(found, "main:32", /\Atwo_divisions:2[23]\z/), :>, 0.3 * value_under(found) }
    assert_match(/harmonic\.c:23 .*divsd/m, annotate("--asm", "two_divisions"))
  end

  test_on(Rubies.jits, "compiled_ruby_has_instructions") do |ruby|
    write "app.rb", <<~RUBY
      def mix(n)
        i = s = 0
        while i < n
          s = (s * 31 + i) & 0xffff
          i += 1
        end
      end
      20_000.times { mix(2000) }
    RUBY
    record(*ruby.command, "--disable-gems", "app.rb")
    assert_match(/total%  instructions\n.*app\.rb:4  s = /m, annotate("--asm", "mix"))
    assert_match(/, 0x1ffff$/, annotate("--asm", "--all", "mix"), "the mask, as a tagged integer")
  end

  private

  def assert_xbyak_loops(multiply, subtract)
    found = stacks
    assert_ms 600, found, "main", /\Arun_for/, multiply
    assert_ms 300, found, "main", /\Arun_for/, subtract
    assert_includes annotate("--asm", multiply), "imul eax, eax"
    assert_includes annotate("--asm", subtract), "sub eax, 0x5"
  end

  def assert_javascript(run)
    found = stacks
    assert_empty notes(run, "warning")
    assert_ms 400, found, /node::Start/, /sumRoots #{SCRIPT}:4/o, within: 0.3
    sampled { assert_operator value_under(found, /ArrayTimSort/), :>, 100 * MS }
    assert_whole found, at_least: 0.95
    sampled { assert_operator share_under(found, REGION), :<, 0.02 }
    assert_match(/\A\w+:\*sumRoots .*sqrtsd/m, annotate("--asm", "sumRoots"))
  end
end
