# Each mode and each source, by its stacks and exact counts.
require_relative "machine_scenario"

class MachineModesTest < MachineScenario
  WORKLOADS = File.join(ROOT, "tests/workloads")
  RUBY_COMMAND = "ruby --disable-gems".freeze
  AS_NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups".freeze

  def checks(before = "") = inside("#{before} chiri doctor --json").json["checks"].to_h { [_1["name"], _1] }
  def need_counters = KIND.arm? || skip("this processor is emulated without counters")

  def test_heap_counts_every_allocation
    assert_equal "ok\n", launched(gauntlet("malloc_counts"), "-m heap --exact").out
    found = assert_whole("--metric", "alloc_count")
    assert_equal [10_000, 20_000], [/via_malloc\b/, /via_realloc\b/].map { value_under(found, /main/, _1) }
    assert_equal 123_000, value_under(stacks("--metric", "live_bytes"), /leak_known_blocks/)
  end

  def test_ruby_calls_are_counted
    launched("#{RUBY_COMMAND} #{WORKLOADS}/fib.rb", "-m calls")
    assert_equal [21_891, 10_945], rows.values_at("Object#fib", "Integer#+").map { _1["calls"] }
  end

  def test_ruby_objects_are_counted
    launched("#{RUBY_COMMAND} -e 'class Point; end; 5000.times { Point.new }'", "-m objects --exact")
    assert_equal 5000, rows["Point"]["self"]
  end

  def test_native_calls_are_counted
    launched("#{RUBY_COMMAND} -e 'def turn = 100.times { [1, 2].reverse! }; turn'", "-e call:rb_ary_reverse")
    assert_equal 100, value_under(assert_whole, "Object#turn", "Array#reverse!")
  end

  def test_waits_have_their_states
    launched(gauntlet_command("threads_gvl"), "-m wall")
    found = assert_whole
    assert_operator value_under(found, /heavy_work|light_work/, "[waiting for GVL]"), :>, 400 * MS
    assert_operator value_under(found, "Object#wait_for_stop", /\A\[/), :>, 800 * MS
    assert_operator value_under(found, /epoll|poll/, "[idle]"), :>, 800 * MS, "Ruby's timer thread"
  end

  def test_a_wait_for_a_mutex_has_its_holder
    launched("#{locks} sleeping", "-m wall")
    assert_operator value_under(assert_whole, /pthread_mutex_lock/, "[waiting for lock]"), :>, 0
    assert_equal %w[hold_long hold_short], rows("--by", "holder").keys.first(2)
  end

  def test_a_static_program_is_sampled_from_outside
    assert_equal "ok\n", launched(static_work).out
    assert_operator value_under(assert_whole, "_start", "main", "user_work"), :>, 200 * MS
  end

  def test_ruby_is_woven_without_bpf
    assert_equal "ok\n", attached(gauntlet_command("fibers"), before: without_bpf).out
    assert_operator share_under(assert_whole, "Object#fiber_work"), :>, 0.3
  end

  def test_stacks_shows_a_blocked_ruby
    threads = inside(<<~SH).json["threads"]
      mkfifo ready
      #{RUBY_COMMAND} -e 'def stuck = (File.write("ready", ""); sleep); stuck' &
      cat ready
      sleep 0.2
      chiri stacks --json -p $!
      kill $!
    SH
    names = threads.first["frames"].map { _1["name"] }
    assert_equal ["Kernel#sleep", "Object#stuck", "<main>"], names & ["Kernel#sleep", "Object#stuck", "<main>"]
  end

  # Debian's kernels give an ordinary user no perf events.
  def test_an_ordinary_user_records_on_timers
    %w[cpu wall].each do |mode|
      assert_equal "ok\n", launched(gauntlet_command("threads_gvl"), "-m #{mode}", before: AS_NOBODY).out
      assert_operator value_under(assert_whole, "Object#heavy_work"), :>, 400 * MS
    end
  end

  def test_doctor_says_what_works
    assert_equal %w[ok ok ok], checks.values_at("CPU timers", "kernel source", "Ruby").map { _1["status"] }
    assert_equal "ok", checks(AS_NOBODY)["CPU timers"]["status"]
  end

  def test_stat_reads_hardware_counters
    need_counters
    figures = inside("chiri stat --json -- #{work} calls").json["metrics"].to_h { [_1["name"], _1["median"]] }
    # The emulated clock is 4 ns an instruction, and 1 ns a cycle.
    assert_in_epsilon figures["cpu"] / 4, figures["instructions"], 0.1
    assert_in_epsilon figures["cpu"], figures["cycles"], 0.1
  end

  def test_cycles_are_sampled
    need_counters
    launched(gauntlet("dlopen_reuse"), "-e cycles")
    assert_in_delta 0.75, share_under(assert_whole, "main", "alpha_work"), 0.1
  end

  def test_yjit_gives_lines
    ruby = "/opt/yjit/bin/ruby"
    skip "./dev system builds a Ruby with YJIT, for AArch64" unless machine.run("#{ruby} --version").success?
    source = File.readlines("#{WORKLOADS}/two_lines.rb")
    %i[launched attached].each do |way|
      send(way, "#{ruby} --disable-gems --yjit #{WORKLOADS}/two_lines.rb 3000000")
      assert_whole
      assert_operator rows("--by", "category")["JIT code"]["self"], :>, value_under(stacks) / 2
      lines = rows("--by", "line", "--frames", "ruby")
      heavy, light = %w[heavy light].map do |mark|
        lines["#{WORKLOADS}/two_lines.rb:#{source.index { _1.end_with?("# #{mark}\n") } + 1}"]["self"]
      end
      assert_in_delta 0.75, heavy.fdiv(heavy + light), 0.1, way
    end
  end
end
