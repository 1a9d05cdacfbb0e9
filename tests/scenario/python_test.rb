# Python programs that chiri launches.
require_relative "support/python_scenario"

class PythonTest < PythonScenario
  WORK = "def work():\n  for _ in range(3_000_000): pass\nwork()".freeze

  def system_python = Pythons.all.first

  test_on(Pythons.all, "the_layout_is_that_of_the_headers") do |python|
    headers = execute!(python.path, "-c", "import sysconfig; print(sysconfig.get_path('include'))").out.chomp
    execute!("cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-I#{headers}", "-I#{ROOT}/src", "-o", "layout.so",
             "#{ROOT}/tests/programs/python_layout.c", "#{ROOT}/src/common/python/target.c")
    assert_match(/\Achecked \d\d\n\z/,
                 execute!(python.path, "-c", "import ctypes; ctypes.PyDLL('./layout.so').check_layout()").out)
  end

  test_on(Pythons.all, "functions_and_lines_have_their_shares") do |python|
    record_python(python, workload("shares"))
    assert_known_shares
    assert_equal python.minor, chiri!("info", "--json").json.dig("facts", "python")[/\d+\.\d+/]
    assert_equal workload("shares"), rows.fetch("Mill.grind")["file"]
  end

  def test_code_from_the_command_line_is_own
    record_python(system_python, "-c", WORK, flags: [])
    assert_equal "work", rows("--own").keys.first
  end

  def test_an_import_of_a_package_shows_its_folder
    write "shop/__init__.py", WORK
    record_python(system_python, write("app.py", "import shop\n"), flags: [])
    assert_match(%r{<module> shop/__init__.py}, chiri!("report", "--own").out)
  end

  test_on(Pythons.all, "each_kind_of_frame_is_in_its_place") do |python|
    record_python(python, workload("kinds"), library, flags: [])
    assert_kinds_of_frames
  end

  # Python 3.10 would overflow its native stack.
  test_on(Pythons.each_layout.reject { _1.minor == "3.10" }, "a_stack_too_deep_to_follow_is_marked") do |python|
    record_python(python, workload("abyss"), flags: [])
    assert_cut_stacks
  end

  test_on(Pythons.each_layout, "code_at_a_reused_address_has_its_own_name") do |python|
    record_python(python, workload("reuse"), 60)
    assert_names_of_freed_code 60
  end

  test_on(Pythons.with_numpy.last(1), "numpy_has_whole_stacks_and_is_a_package") do |python|
    record_python(python, write("app.py", <<~PYTHON), flags: [])
      import json, numpy
      def crunch():
          numbers = numpy.random.default_rng(1).random((400, 400))
          for _ in range(20):
              numpy.sort(numpy.sin(numbers) @ numbers)
          json.dumps(numbers[:50].tolist(), indent=1)
      crunch()
    PYTHON
    assert_whole sample_stacks("--frames", "all")
    assert_empty ["numpy", "Python standard library"] - rows("--by", "module").keys
    assert_empty rows("--by", "module").keys.grep(/multiarray/)
    categories = rows("--by", "category").keys
    sampled { assert_empty ["Python interpreted", "VM", "C extensions and libraries"] - categories }
    assert_equal [path("app.py")], rows("--own").values.filter_map { _1["file"] }.uniq - [""]
  end

  def test_the_views_show_python_lines
    summary = record_python(system_python, workload("shares")).err
    heavy = line("shares", "python_shares.py", "heavy")
    assert_match(/lines +\d+\.\d% at #{heavy}, in Mill.grind/, summary)
    assert_match(/\d%.*steps\(0.2\)/, chiri!("annotate", "Mill.grind").out)
    assert_match(/\AMill.grind\z/, rows("--frames", "python").keys.first)
    assert_empty rows("--frames", "native").keys.grep(/Mill/)
    assert_includes chiri!("report", "--peek", "grind").out, "Python lines"
    assert_order sample_stacks("--frames", "all"), "Py_BytesMain", "_PyEval_EvalFrameDefault", "Mill.grind"
  end

  def test_a_virtual_environment_and_spawned_processes
    execute!(system_python.path, "-m", "venv", "--without-pip", "env")
    write("#{Dir.glob("env/lib/*/site-packages", base: folder).first}/tool/__init__.py", WORK.delete_suffix("work()"))
    record(path("env/bin/python"), write("app.py", <<~PYTHON))
      import multiprocessing, tool
      if __name__ == "__main__":
          with multiprocessing.get_context("spawn").Pool(1) as pool:
              pool.apply(tool.work)
    PYTHON
    assert_order sample_stacks, "spawn_main", "worker", "work"
    assert_equal "tool", rows.fetch("work")["module"]
  end

  def test_embedded_python_follows_the_hosts_frames
    name = "python#{system_python.minor}"
    linked = program("programs/python_host.c", "-Wl,--no-as-needed", "-l#{name}")
    [[linked, WORK], [program("programs/python_host.c"), WORK, "lib#{name}.so.1.0"]].each do |command|
      record(*command)
      assert_order sample_stacks, "run_script", "<module>", "work"
    end
  end

  def test_a_host_that_hides_pythons_symbols_is_told_to_export_them
    host = program("programs/python_lookalike.c", "-DPyEval_EvalCode=_PyEval_EvalFrameDefault")
    assert_match(/link it with -rdynamic/, record(host).err)
  end

  test_on(Pythons.all.select { _1.minor == "3.12" }, "perf_trampolines_add_no_frames") do |python|
    run = record_python(python, "-X", "perf", "-c", "import os; print(os.getpid())\n#{WORK}")
    FileUtils.rm_f("/tmp/perf-#{run.out.to_i}.map")
    assert_order sample_stacks, "<module>", "work"
    assert_empty sample_stacks.map(&:first).select { _1.last == "work" }.flatten.grep(/py::/)
  end

  test_on(Pythons.ends, "a_program_under_stress_is_unharmed") do |python|
    assert_equal "ok\n", record_python(python, workload("stress"), 0.2, flags: %w[-m cpu,heap -F 10000]).out
  end

  test_on(Pythons.all.select { _1.minor == "3.14" }, "the_jits_code_belongs_to_its_function") do |python|
    env = { "PYTHON_JIT" => "1" }
    skip "it has no JIT" unless execute(python.path, "-c", "import sys; assert sys._jit.is_enabled()", env:).success?
    record_python(python, "-c", WORK, env:)
    assert_order sample_stacks, "<module>", "work"
    assert_includes rows("--by", "category", "--focus", "^work$").keys, "JIT code"
    sampled { assert_operator share_under(sample_stacks("--focus", "^work$"), /\Agenerated/), :<, 0.05 }
  end

  def test_modes_that_are_for_ruby_say_so
    %w[calls objects].each do |mode|
      assert_match(/-m #{mode} is for Ruby.*Python/m, record_python(system_python, "-c", "1", flags: ["-m", mode]).err)
    end
  end

  def test_other_versions_and_builds_give_native_frames_and_a_warning
    { "-DVERSION=0x030f00f0" => "layout of Python 3.15.0,", "-DVERSION=0x030e00b2" => "layout of Python 3.14.0b2,",
      "-DVERSION=0" => "layout of Python 3.9 or older,", "-DVERSION=0x030c01f0" => "modified build of Python 3.12.1,",
      "-DFREE_THREADED" => "free-threaded build", "-DDEBUG_BUILD" => "debug build" }.each do |flag, warning|
      assert_includes record(program("programs/python_lookalike.c", "-rdynamic", flag)).err.split.join(" "), warning
      assert_operator value_under(stacks, "main", "PyEval_EvalCode"), :>, 0
    end
  end
end
