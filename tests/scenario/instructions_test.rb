# record -m instructions, against callgrind itself and against counts known from the source.
require_relative "support/formats"

class InstructionsTest < Scenario
  include Formats

  OWN = %w[heavy light fib allocate].freeze

  def count(*command, **options) = chiri("record", "-q", "-m", "instructions", "--", *command, **options)

  def own_lines(file)
    selves("--by", "line", file).transform_keys { _1[/known_counts\.c:\d+/] }.except(nil)
  end

  def test_it_agrees_with_callgrind_annotate
    assert_equal 0, count(known_counts, 5000).status
    execute!("valgrind", "--tool=callgrind", "--callgrind-out-file=out", known_counts, 5000)
    whole, costs = callgrind_annotate("out")
    assert_equal costs.fetch_values(*OWN), selves.values_at(*OWN)
    # Waiting for a thread takes a few instructions more or less, by timing.
    assert_in_epsilon callgrind_annotate("out", "--inclusive=yes").last["main"], rows["main"]["total"], 0.002
    assert_in_epsilon whole, total, 0.002
    assert_equal [1, 1, 21_891, 1], selves("--metric", "calls").values_at(*OWN)
    assert_equal %w[instructions calls], metrics("profile.chiri").keys
    assert_equal own_lines("out"), own_lines("profile.chiri")
  end

  def test_counts_repeat_and_the_code_outlives_the_program
    FileUtils.cp(known_counts, path("work"))
    first, second = Array.new(2) { count("./work", 5000) && selves.values_at(*OWN) }
    assert_equal first, second
    File.delete(path("work"))
    assert_match(/^ *15,000 .*\bsink\b/, chiri!("annotate", "--asm", "heavy").out)
  end

  def test_cxx_functions_have_the_names_that_other_modes_give_them
    write("names.cc", <<~CXX)
      #include <string>
      template <class T> int measure(const T &text) { return text.size(); }
      int main() { return measure(std::string()); }
    CXX
    execute!("c++", "-g", "names.cc", "-o", "names")
    count("./names")
    assert_equal 1, selves("--metric", "calls")["measure<std::string>"]
  end

  def test_crystal_and_rust_symbols_have_the_names_that_other_modes_give_them
    symbols = { "*Array(Int32)@Array(T)#push<Int32>:Array(Int32)" => "Array(Int32)#push",
                "~proc2Proc(Nil)@/src/fiber.cr:126" => "block at fiber.cr:126",
                "_RNvCs1_3app7measure" => "app::measure" }
    functions = symbols.keys.each_with_index.map { |symbol, i| <<~C }
      static void f#{i}(void) __asm__(#{symbol.inspect.inspect});
      static void f#{i}(void) {}
    C
    write("names.c", "#{functions.join}int main(void) { f0(); f1(); f2(); }")
    execute!("cc", "-c", "names.c")
    execute!("cc", "names.o", "-o", "names")
    count("./names")
    assert_equal [1, 1, 1], selves("--metric", "calls").values_at(*symbols.values)
  end

  def test_an_instruction_that_valgrind_lacks_is_explained
    skip "the instruction is x86-64's" unless X86_64
    write("wide.c", 'int main(void) { __asm__("vpxord %zmm0, %zmm0, %zmm0"); }')
    execute!("cc", "wide.c", "-o", "wide")
    assert_equal 132, count("./wide").status
    assert_match(/valgrind does not run.*AVX-512.*Illegal opcode.*main/m, chiri!("report").err)
  end

  def test_the_cause_of_a_failure_is_picked_from_the_log
    File.chmod(0o755, write("bin/valgrind", <<~SH))
      #!/bin/sh
      for word; do case $word in --log-file=*) log=${word#*=};; esac; done
      { seq 20; echo "valgrind: Assertion 'fits' failed."; echo "host stacktrace:"; seq 20; } > ${log%??}$$
      exit 1
    SH
    run = count(known_counts, env: { "PATH" => "#{path("bin")}:#{ENV.fetch("PATH")}" })
    assert_match(/Assertion 'fits' failed.\n\z/, run.err)
  end

  def test_children_and_exec_are_counted_once_each
    count(known_counts, 5000)
    once = selves.fetch_values(*OWN)
    run = count(known_counts, 5000, "fork", "spawn", "exec")
    assert_equal [0, ""], [run.status, run.err]
    assert_equal once.map { _1 * 2 }, selves.values_at(*OWN)
    assert_equal [2, 2 * 21_891], selves("--metric", "calls").values_at("in_child", "fib")
    assert_empty chiri!("report").err
  end

  def test_the_programs_streams_and_status_are_its_own
    FileUtils.mkdir(path("100%p"))
    write(".valgrindrc", "--callgrind:collect-atstart=no\n")
    run = count("sh", "-c", "read line; echo $line; echo trouble >&2; cd /; exit 7",
                stdin: "hello\n", env: { "TMPDIR" => path("100%p") })
    assert_equal ["hello\n", "trouble\n", 7], run.to_a
    assert_operator total, :>, 0
    run = count("sh", "-c", "kill -TERM $$")
    assert_equal ["", "", 143], run.to_a
    assert_equal 127, count("./missing").status
  end

  def test_a_process_that_leaves_no_counts_is_reported
    count("sh", "-c", "mkfifo ready; (echo > ready; exec sleep 60) & read x < ready; kill -KILL $!; wait")
    assert_match(/counts are missing for 1 of the processes/, chiri!("report").err)
  end

  def test_a_missing_or_failing_valgrind_is_explained
    run = execute("env", "PATH=#{folder}", CHIRI, "record", "-m", "instructions", "--", known_counts)
    assert_equal 1, run.status
    assert_match(/needs valgrind.*install/, run.err)
    File.chmod(0o755, write("valgrind", "#!/bin/sh\nexit 1\n"))
    run = execute("env", "PATH=#{folder}", CHIRI, "record", "-m", "instructions", "--", known_counts)
    assert_match(/valgrind counted nothing/, run.err)
    refute_path_exists path("profile.chiri")
  end
end
