# Each way of naming generated code, and of getting out of it, with small JITs whose times are known.
require_relative "support/jit_scenario"
require_relative "support/perf_events"

class JitTest < JitScenario
  include PerfEvents

  def interfaces = program("programs/jit_interfaces.c", *LIBRARY)
  def api = program("programs/jit_api.c", *LIBRARY)

  %w[map jitdump gdb vtune codeanalyst api].each do |interface|
    define_method("test_#{interface}_names_replaced_code_for_its_own_time") do
      assert_empty notes(record(interfaces, interface), "warning")
      assert_first_and_second "jit_first", "jit_second"
    end
  end

  %w[jitdump vtune api].each do |interface|
    define_method("test_#{interface}_gives_lines") do
      write "toy.src", (1..30).map { "statement #{_1}\n" }.join
      record interfaces, interface
      found = stacks("--lines")
      assert_ms 200, found, "jit_first:12"
      assert_ms 100, found, "jit_second:22"
      assert_match(/src:11 .*xor.*src:12  statement 12\n[^\n]*imul.*src:13 .*ret/m,
                   annotate("--asm", "jit_first"))
    end
  end

  def test_vtune_gives_inlined_methods
    record interfaces, "vtune"
    assert_ms 100, stacks, "jit_second", "jit_inlined"
    assert_match(/inlined in jit_second\n.*rol /m, annotate("--asm", "jit_inlined"))
  end

  def test_a_map_that_is_begun_anew_gets_a_warning
    assert_match(/begun anew/, notes(record(interfaces, "new_map"), "warning"))
  end

  def test_code_without_names_is_told_apart_by_its_bytes
    assert_match(/perf map, jitdump or chiri.jit\.h/, notes(record(interfaces, "none"), "hint"))
    assert_first_and_second "generated+0x200000000000", "generated+0x200000000000#2"
  end

  %w[map jitdump].each do |interface|
    define_method("test_#{interface}_through_the_kernel_source") do
      need_perf_events
      record interfaces, interface, flags: %w[--source kernel]
      assert_first_and_second "jit_first", "jit_second"
    end
  end

  def test_the_gauntlets_generated_code
    record gauntlet("generated_code")
    found = stacks
    assert_ms 600, found, "main", "generate_and_run", "jit_first"
    assert_ms 200, found, "main", "generate_and_run", "jit_second"
  end

  %w[slot register].each do |place|
    define_method("test_a_long_kernel_that_keeps_sp_in_a_#{place}_has_its_callers") do
      record program("programs/jit_files.c"), place
      assert_ms 100, stacks, "main", "run_code", REGION
    end
  end

  def test_a_second_mapping_of_the_program_has_its_names
    record program("programs/jit_mirror.c")
    assert_ms 100, stacks, "main", "run_code", "count_down"
    record program("programs/jit_mirror.c"), "after main"
    assert_ms 100, stacks, "outlive_main", "run_code", "count_down"
  end

  def test_moved_and_unregistered_code
    record api, "move"
    found = stacks
    assert_ms 200, found, "mover"
    assert_ms 100, found, REGION
  end

  def test_threads_register_at_once
    record api, "threads"
    found = stacks
    4.times { assert_ms 60, found, "churn", "worker#{_1}" }
    assert_equal 0, value_under(found, "passing")
  end

  def test_a_child_inherits_names_and_keeps_its_own_to_itself
    record api, "fork"
    found = stacks
    assert_ms 100, found, "inherited"
    assert_ms 100, found, "childs_own"
  end

  def test_names_given_before_a_profile_starts
    execute! api, "early", env: { "CHIRI" => CHIRI }
    assert_ms 100, stacks, "main", "größe_😀"
  end

  def test_wrong_arguments_are_refused
    assert_equal "ok\n", execute!(api, "refusals").out
  end

  def test_the_calls_work_without_a_profile_and_without_the_library
    [interfaces, program("programs/jit_interfaces.c", "-DCHIRI_DISABLE")].each do |built|
      assert_equal "ok\n", execute!(built, "codeanalyst").out
    end
    assert_empty Dir.children(folder)
  end

  %w[api map].each do |interface|
    define_method("test_few_places_used_by_many_functions_through_#{interface}") do
      record program("programs/jit_many.c", *LIBRARY), interface, 100_000, 50
      found = stacks
      assert_operator found.flat_map(&:first).grep(/\Afunction\d+\z/).uniq.size, :>, 40
      assert_equal 0, value_under(found, "never_run") + value_under(found, REGION)
    end
  end

  private

  # The code is gone by the time that the program ends.
  def assert_first_and_second(first, second)
    found = stacks
    assert_ms 200, found, "main", "run_code", first
    assert_ms 100, found, "main", "run_code", second
    assert_whole found
    assert_equal [%w[imul], %w[rol]], [first, second].map {
                                        annotate("--asm", _1).scan(/ (imul|rol) /).flatten
                                      }
  end
end
