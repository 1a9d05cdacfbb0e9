# -e call:FUNCTION. Where the tests run as root, an ordinary user gets the same counts without BPF.
require "etc"
require_relative "support/scenario"
require_relative "support/perf_events"
require_relative "support/rubies"
require_relative "support/users"

class CallCountsTest < Scenario
  include PerfEvents
  include Users

  SOURCE = File.join(ROOT, "tests/programs/counted_calls.c")
  CALLERS = { "often" => 300, "seldom" => 100, "in_thread" => 20 }.freeze

  def setup
    skip "there are no execution breakpoints here" unless execute(counted, "has-breakpoints").success?
  end

  def counted(*flags) = program(SOURCE, *flags)
  def reachable(file) = copy_for_user(file, [File.basename(file)])
  def counts = rows.transform_values { _1["self"] }.select { |_, count| count.positive? }
  def yama_scope = Dir["/proc/sys/kernel/yama/ptrace_scope"].sum { Integer(File.read(_1)) }

  def as_each_user
    skip "Yama forbids ptrace here" if yama_scope > 1
    [[CHIRI], chiri_as_user].uniq.each do |command|
      FileUtils.rm_f(Dir[path("profile.chiri*")])
      yield command
    end
  end

  def assert_callers(times = 1)
    found = stacks
    assert_equal(CALLERS.transform_values { _1 * times },
                 CALLERS.to_h { |name, _| [name, value_under(found, name, "counted")] })
    assert_equal({ "counted" => 420 * times }, counts)
  end

  def test_a_setuid_program_runs_under_another_root
    jailed = program("programs/jailed.c", "-static")
    FileUtils.install(jailed, path("jailed"), mode: 0o4755)
    skip "this user may not change its root" unless execute(jailed, folder).success?
    assert_equal "ok\n", record(jailed, folder, flags: %w[-e call:main]).out
  end

  def test_each_call_is_charged_to_its_caller_in_every_thread
    as_each_user do |command|
      [counted, counted("-static")].each do |built|
        execute!(*command, "record", "-e", "call:counted", "--", reachable(built), "callers")
        assert_equal "calls", chiri!("report", "--json").json["metric"]
        assert_callers
        assert_equal 400, value_under(stacks, "_start", "main", "callers", "counted")
      end
    end
  end

  def test_counts_equal_callgrinds_across_forks_and_execs
    skip "valgrind is not installed" unless execute("valgrind", "--version").success?
    names = %w[fib heavy light in_child]
    words = [reachable(program("workloads/known_counts.c")), "10", "fork", "spawn", "exec"]
    record(*words, flags: %w[-m instructions])
    expected = rows("--metric", "calls").slice(*names).transform_values { _1["self"] }
    assert_equal({ "fib" => 43_782, "heavy" => 2, "light" => 2, "in_child" => 2 }, expected)
    as_each_user do |command|
      execute!(*command, "record", "-e", "call:fib,call:heavy", "-e", "call:light,in_child", "--interval", "101",
               "--", *words)
      assert_equal expected, counts
    end
  end

  def test_an_interval_keeps_the_total_exact
    record(counted, "callers", flags: %w[-e call:counted --interval 7])
    assert_equal({ "counted" => 420 }, counts)
    assert_operator value_under(stacks, "[unsampled]", "counted"), :>, 0
    assert_in_delta 300, value_under(stacks, "often", "counted"), 7 * Etc.nprocessors
  end

  def test_a_thread_with_many_calls_changes_to_a_uprobe_and_misses_none
    need_bpf
    skip "uprobes need root, and are cheaper only on x86-64" unless Process.uid.zero? && X86_64
    skip "this kernel has no uprobes" unless File.exist?("/sys/bus/event_source/devices/uprobe")
    skip "this root may not make uprobes" unless execute("unshare", "--mount", "true").success?
    %w[none branch].each do |protection|
      assert_equal "1\n", record(counted("-fcf-protection=#{protection}"), "hot", flags: %w[-e call:saving]).out
      assert_equal({ "saving" => 22_000 }, counts)
      assert_equal 11_000, value_under(stacks, "main", "hot_thread", "saving")
      assert_equal 22_000, value_under(stacks, "hot_thread", "saving")
    end
  end

  def test_a_library_is_counted_from_its_constructor_each_time_that_it_is_loaded
    plugin = reachable(counted("-DPLUGIN", "-shared", "-fPIC"))
    as_each_user do |command|
      run = execute!(*command, "record", "-e", "call:in_plugin", "--", reachable(counted), "load", plugin)
      assert_equal({ "in_plugin" => 50 }, counts)
      assert_equal 10, value_under(stacks, /dlopen/, "start", "in_plugin")
      refute_match(/warning/, run.err)
    end
  end

  def test_a_thread_that_takes_all_signals_gets_none_of_chiris
    as_each_user do |command|
      %w[sigwait signalfd].each do |way|
        assert_equal "0\n", execute!(*command, "record", "-e", "call:counted", "--", reachable(counted), way).out, way
        assert_equal({ "counted" => 3000 }, counts)
      end
    end
  end

  # chiri tells of a function that is absent once it is counting the others.
  def while_attached(command, *flags)
    Open3.popen2(*command[..-2].grep_v(/counted_calls|no-ptrace/), reachable(counted), "obey") do |orders, done, target|
      done.read(1)
      Open3.popen2e(*command, "record", *flags, "-e", "call:absent", "-p", target.pid.to_s,
                    chdir: folder) do |_, messages, recorder|
        assert_match(/no function absent/, messages.gets)
        yield ->(order) { orders.write(order) && done.read(1) }, recorder.pid
        orders.close
        messages.read.tap { assert_predicate recorder.value, :success?, _1 }
      end
    end
  end

  def test_a_running_process_and_the_programs_that_it_starts_are_counted
    skip "Yama forbids attaching here" if yama_scope.positive?
    as_each_user do |command|
      while_attached(command, "-e", "call:counted") { |order| "cxc".each_char(&order) }
      assert_callers 3
    end
  end

  def test_without_ptrace_new_threads_inherit_their_breakpoints
    as_each_user do |command|
      while_attached([*command[..-2], reachable(counted), "no-ptrace", command.last], "-e", "call:counted") do |order|
        order.call("c")
      end
      found = stacks
      assert_equal 420, value_under(found)
      assert_operator value_under(found, "in_thread", "counted") + value_under(found, "[unsampled]"), :>=, 20
    end
  end

  def test_a_stopped_chiri_does_not_hold_the_program
    skip "Yama forbids attaching here" if yama_scope.positive?
    messages = while_attached([CHIRI], "-e", "call:counted") do |order, recorder|
      Process.kill("STOP", recorder)
      assert_equal "x", order.call("x")
    ensure
      Process.kill("CONT", recorder)
    end
    assert_match(/ran on while chiri.*was stopped/, messages)
  end

  # A new thread is held until chiri has caught up, so all names are read before Ruby ends.
  def test_ruby_lines_get_their_counts
    ruby = Rubies.jits.find { _1.jit == "yjit" && _1.version.start_with?("3.3") } or skip "Ruby 3.3 is not here"
    script = reachable(File.join(ROOT, "tests/workloads/boxed_vm.rb"))
    line = File.readlines(script).index { _1.include?("frame.pc += 1\n") } + 1
    as_each_user do |command|
      next unless execute(*command[..-2], ruby.path, "-v").success?

      execute!(*command, "record", "-e", "call:rb_vm_set_ivar_id", "--", *ruby.command, "--disable-gems",
               "-e", "load ARGV.shift; Thread.new {}.join", script, "100")
      found = rows("--by", "line", "--frames", "ruby").select { |_, row| row["self"].positive? }
      # YJIT compiles a method at its 30th call.
      assert_equal 800 - 29, found.find { |name, _| name.end_with?("boxed_vm.rb:#{line}") }.last["self"]
      assert_empty found.keys.grep_v(/boxed_vm.rb:\d+\z/)
    end
  end

  # exit! leaves chiri no time to read names afterwards.
  def test_the_last_calls_of_a_ruby_program_have_their_names
    as_each_user do |command|
      execute!(*command, "record", "-e", "call:rb_ary_reverse", "--", "ruby", "--disable-gems",
               "-e", "def turn = 3.times { [1, 2].reverse! }; turn; exit!(0)")
      assert_equal 3, value_under(stacks, "<main>", "Object#turn", "block in Object#turn", "Array#reverse!")
    end
  end

  def test_inlined_calls_are_said_to_be_unseen
    run = record(counted, "callers", flags: %w[-e call:sometimes_inlined])
    assert_equal({ "sometimes_inlined" => 7 }, counts)
    assert_match(/sometimes_inlined is also inlined at 1 place, in main, and those calls are not seen/, run.err)
    run = chiri("record", "-e", "call:only_inlined", "--", counted, "callers")
    assert_equal 1, run.status
    assert_match(/only_inlined is only inlined, at 1 place, in counted/, run.err)
  end

  def test_an_unknown_name_gets_similar_ones
    run = chiri("record", "-e", "call:count", "--", counted, "callers")
    assert_equal 1, run.status
    assert_match(/no function count was found.*similar names: .*counted/, run.err)
    refute_path_exists path("profile.chiri")
    assert_match(/up to 4 functions/, chiri("record", "-e", "call:a,b,c,d,e", "--", "true").err)
    assert_match(/needs a function's name/, chiri("record", "-e", "call:", "--", "true").err)
    assert_match(/other events/, chiri("record", "-e", "call:a", "-e", "page-faults", "--", "true").err)
  end

  def test_private_functions_of_one_name_are_told_apart_by_their_files
    write("other.c", File.read(SOURCE))
    execute!("cc", "-g", "-c", "-DOTHER_UNIT", "other.c")
    execute!("cc", *FLAGS, SOURCE, "other.o", "-o", "twins")
    run = chiri("record", "-e", "call:twin", "--", "./twins")
    assert_equal 2, run.status
    assert_equal %w[counted_calls.c:twin other.c:twin], run.err.scan(/-e 'call:(.*)'/).flatten.sort
    record("./twins", flags: %w[-e call:counted_calls.c:twin])
    assert_equal [3], counts.values
  end

  def test_overloads_are_told_apart_by_their_parameters
    overloads = program("programs/counted_overloads.cc")
    choices = chiri("record", "-e", "call:shapes::Box::grow", "--", overloads).err.scan(/-e '(.*)'/).flatten
    assert_equal ["call:shapes::Box::grow(double)", "call:shapes::Box::grow(int, int)"], choices.sort
    record(overloads, flags: ["-e", [*choices, "shapes::Box::operator<"].join(",")])
    assert_equal [4, 6, 9], counts.values.sort
  end
end
