# What the tests of Python profiles share.
require_relative "pythons"
require_relative "rubies"
require_relative "scenario"

class PythonScenario < Scenario
  extend Rubies::Tests

  ENVIRONMENT = { "PYTHONDONTWRITEBYTECODE" => "1", "OPENBLAS_NUM_THREADS" => "1" }.freeze
  FAST = %w[-F 4000].freeze

  def record_python(python, *arguments, flags: FAST, env: {})
    record(python.path, *arguments, flags:, env: ENVIRONMENT.merge(env))
  end

  def workload(name) = File.join(ROOT, "tests/workloads/python_#{name}.py")
  def library = program("programs/python_callback.c", "-shared", "-fPIC")

  # The frame, as --lines gives it, of the line that ends in a comment with this label.
  def line(name, function, label)
    "#{function}:#{File.readlines(workload(name)).index { _1.end_with?("# #{label}\n") } + 1}"
  end

  def sample_stacks(*flags) = stacks("--metric", "samples", *flags)

  def assert_whole(found)
    sampled do
      assert_operator share_under(found, /\A\[(truncated|unreadable)/), :<=, 0.005, "the share of broken stacks"
    end
  end

  # The answers of python_shares.py.
  def assert_known_shares
    found = sample_stacks("--lines")
    whole = value_under(found, /\Aone_round:/).to_f
    heavy, light = %w[heavy light].map { line("shares", "Mill.grind", _1) }
    sampled do
      { heavy => 0.5, light => 0.25, /\Aone_round.<locals>.sift:/ => 0.25 }.each do |frame, share|
        assert_in_delta share, value_under(found, /\Aone_round:/, frame) / whole, share / 10, frame
      end
    end
    assert_whole found
  end

  # Every sample that is in the innermost function has all of the frames, in this order.
  def assert_order(found, *frames)
    inside = value_under(found, frames.last)
    sampled do
      assert_operator inside, :>, 0, "nothing in #{frames.last}"
      assert_operator value_under(found, *frames), :>=, inside * 0.98, frames.join(" > ")
    end
  end

  # The answers of python_kinds.py.
  def assert_kinds_of_frames
    found = sample_stacks
    assert_order found, "<module>", "call_c", "c_outer", "called_back", "c_inner"
    assert_order found, "<module>", "delegate", "in_generator"
    assert_order found, "<module>", "BaseEventLoop.run_forever", "task", "in_coroutine"
    assert_order found, "Thread._bootstrap", "Thread.run", "in_thread"
    assert_order found, "<module>", "in_fork"
    assert_order found, "<module>", "BaseProcess.run", "in_process"
    assert_order found, "<module>", "größe_大小"
    assert_order found, "<module>", "descend", "[frames omitted]", "descend", "at_bottom"
    assert_equal [%w[<module> Widget.Part.__init__ burn]],
                 sample_stacks("--frames", "python", "--focus", "Widget").map(&:first).select { _1.last == "burn" }
    sampled { assert_operator value_under(found, "collect", "[gc]"), :>, value_under(found, "collect") / 2 }
    sampled { assert_operator value_under(found, "burn", "[gc]"), :<, value_under(found, "burn") / 10.0 }
    # From outside, only so much of a native stack is copied.
    assert_whole(found.reject { |frames, _| frames.include?("descend") || frames.grep(/\A_dl_(start|init)/).any? })
  end

  # The answers of python_abyss.py. Every frame that is left is a true caller of the next.
  def assert_cut_stacks
    found = sample_stacks.select { |frames, _| frames.include?("at_bottom") }
    assert_order found, "[truncated]", "descend", "[frames omitted]", "descend", "at_bottom"
    assert_equal ["[truncated]"], found.map { |frames, _| frames.first }.uniq
    assert_empty found.flat_map(&:first) & %w[_start Py_RunMain PyEval_EvalCode]
  end

  # python_reuse.py gives each function a file and lines of its own, and the same work.
  def assert_names_of_freed_code(count)
    made = sample_stacks("--lines").filter_map do |frames, value|
      [frames.grep(/\Acall_\d+:/).last, frames.grep(/\Amade_\d+:/).last, value] if frames.grep(/\Amade_/).any?
    end
    callees = made.map { _1[1].scan(/\d+/).map(&:to_i) }
    sampled do
      assert_empty(made.reject { |caller, callee| caller.to_s[/\d+/] == callee[/\d+/] })
      assert_empty(callees.reject { |number, line| [1, 2].include?(line - (number % 7)) })
      assert_operator callees.map(&:first).uniq.size, :>, [count, made.sum(&:last)].min / 2
    end
  end
end
