# Every program of the gauntlet runs unharmed and has whole stacks, launched and attached.
require_relative "machine_scenario"

class MachineGauntletTest < MachineScenario
  # A function that each has much of its time in.
  WORK = {
    "alternate_stack" => /work_in_handler/, "close_all_fds" => /work_after_closing/, "coroutines" => /coroutine_work/,
    "deep_recursion" => /work_at_bottom/, "dlopen_reuse" => /beta_work/, "dlopen_runpath" => /alpha_work/,
    "eintr_waits" => /background_work/, "exec_chain" => /work_between_execs/, "fork_threads" => /child_work/,
    "generated_code" => /jit_second/, "kernel_time" => /user_work/, "malloc_counts" => /main/,
    "own_sigprof" => /work_with_own_timer/, "signals_blocked" => /work_with_signals_blocked/,
    "small_stacks" => /work_near_stack_limit/, "sudden_death" => /work_before_death/,
    "thread_churn" => /long_lived_work/, "dynamic_methods" => /Service#slow_generated/,
    "eval_collected" => /Scratch#late_\d/, "fibers" => /Object#fiber_work/, "fork_workers" => /Object#worker_work/,
    "gc_compact" => /Ledger#work_between/, "odd_names" => /Object#emoji_/, "ractors" => /Object#ractor_work/,
    "threads_gvl" => /Object#light_work/
  }.freeze

  # perf's own copy has one stack, and at most 64 KiB of it.
  BEYOND_A_COPY = %w[alternate_stack deep_recursion].freeze

  (NATIVE + RUBY).product(%w[cpu wall], %w[launched attached]).each do |name, mode, way|
    define_method("test_#{name}_#{mode}_#{way}") do
      assert_equal "ok\n", send(way, gauntlet_command(name), "-m #{mode}").out
      next assert_marked_as_cut(name) if way == "attached" && !KIND.bpf? && BEYOND_A_COPY.include?(name)

      assert_whole if mode == "wall"
      assert_operator share_under(assert_whole("--metric", "cpu"), WORK.fetch(name)), :>, 0.02
    end
  end

  def test_generated_code_is_whole_when_chiri_reads_its_samples_after_its_end
    recorded(<<~SH)
      mkfifo gate
      (read -r _ <gate; exec #{gauntlet("generated_code")}) &
      program=$!
      chiri record -q -p $program &
      until grep -qE '^#{POLL_CALL} ' /proc/$!/syscall; do kill -0 $!; sleep 0.02; done
      echo >gate
      until grep -qs jit_second /tmp/perf-$program.map; do sleep 0.01; done
      kill -STOP $!
      wait $program
      kill -CONT $!
      wait
    SH
    assert_operator share_under(assert_whole, "main", "jit_second"), :>, 0.02
  end

  private

  def assert_marked_as_cut(name)
    assert_operator share_under(stacks("--metric", "cpu"), "[truncated]", WORK.fetch(name)), :>, 0.9
  end
end
