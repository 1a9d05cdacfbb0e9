# Time goes to the right line, also in code that a JIT has compiled.
require_relative "support/ruby_scenario"

class RubyLinesTest < RubyScenario
  DENSE = %w[-F 8000].freeze

  # Each loop has one line that does the same work four times, and one that does it once.
  WORK = {
    arithmetic: "n = (n * 5 + i) & 0xffff",
    floats: "x = x * 0.5 + 1.5",
    arrays: "n = (list[n & 7] + list[i & 7]) & 0xffff",
    hashes: "n = table[n & 7]",
    calls: "n = step(n)",
    variables: "@count = (@count + @stride) & 0xffff",
    c_methods: "n = text.getbyte(n & 3) + text.length"
  }.freeze

  def loop_of(work) = <<~RUBY
    def step(n) = (n + 1) & 0xff
    def run(rounds, list = [*1..8], table = list.to_h { [_1 - 1, _1] }, text = "abcd")
      i = n = @count = 0
      @stride = 3
      x = 1.0
      while i < rounds
        #{([work] * 4).join("; ")} # heavy
        #{work} # light
        i += 1
      end
    end
    100.times { run(10) }
    deadline = thread_cpu_ms + 125
    run(50_000) while thread_cpu_ms < deadline
  RUBY

  def share_of_heavy_line(source, function)
    lines = values_by_line(function)
    heavy, light = ["# heavy", "# light"].map { lines[line_with(source, _1)] }
    sampled { assert_operator heavy + light, :>, lines.values.sum * 0.6, "time on the two lines, of #{lines}" }
    heavy.fdiv(heavy + light)
  end

  # In the interpreter one mispredicted dispatch can cost as much as the light line's arithmetic, and
  # whether there is one varies from run to run. Lines that are longer keep the shares of their work.
  def with_longer_lines(source)
    source.gsub(/^ *([ab]) = .* # (heavy|light)$/) do
      variable, weight = Regexp.last_match.captures
      steps = weight == "heavy" ? 24 : 8
      "#{variable} = #{"(" * steps}a#{" * 31 + 7) % 65_521" * steps} # #{weight}"
    end
  end

  test_on Rubies.all, "three_quarters_go_to_the_heavy_line" do |ruby|
    source = File.read(workload("two_lines"))
    source = with_longer_lines(source) unless ruby.jit
    record_ruby(ruby, write("two_lines.rb", source), ruby.jit ? 6_000_000 : 400_000, flags: DENSE)
    sampled { assert_in_delta 0.75, share_of_heavy_line(source, "Object#mix"), ruby.jit ? 0.1 : 0.15 }
  end

  WORK.each do |kind, work|
    test_on Rubies.interpreters.first(1) + Rubies.jits,
            "lines_of_#{kind}_share_time_as_they_share_work" do |ruby|
      record_source(ruby, loop_of(work), flags: DENSE)
      sampled { assert_in_delta 0.8, share_of_heavy_line(loop_of(work), "Object#run"), 0.13 }
    end
  end

  test_on Rubies.jits.select { _1.version.start_with?("3.3") },
          "a_helper_is_under_the_line_that_calls_it" do |ruby|
    record_ruby(ruby, workload("boxed_vm"), 150_000, flags: DENSE)
    line = line_with(File.read(workload("boxed_vm")).gsub(/^#.*/, ""), "frame.pc += 1")
    profile = stacks("--lines").select do |frames, _|
      frames.each_cons(2).any? { _1.start_with?("Machine#step") && _2 == "rb_vm_set_ivar_id" }
    end
    assert_operator profile.size, :>, 0
    assert_equal value_under(profile), value_under(profile, "Machine#step:#{line}")
    assert_match(/boxed_vm\.rb:#{line} /, chiri!("report", "--peek", "rb_vm_set_ivar_id").out)
  end

  # The guards of these calls lead to stubs, and the calls save no pc.
  test_on Rubies.jits, "a_helper_that_saves_no_pc_is_under_its_own_line" do |ruby|
    source = <<~RUBY
      def run(text, number, rounds)
        while rounds > 0
          size = text.size # counts
          number.to_s
          rounds -= 1
        end
      end
      100.times { run("\u00e9" * 4_000, 1, 1_500) }
    RUBY
    record_source(ruby, source, flags: DENSE)
    profile = stacks("--lines", "--metric", "samples").select do |frames, _|
      frames.any?(/\A(rb_str_length|String#(size|length))\z/)
    end
    sampled { assert_operator share_under(profile, "Object#run:#{line_with(source, "# counts")}"), :>, 0.95 }
  end

  test_on Rubies.fastest, "callers_have_the_line_of_their_call_in_a_long_method" do |ruby|
    filler = (1..400).map { "  a += #{_1}\n" }
    source = ["def long(a)\n", filler, "burn_ms(60) # first\n", filler, "burn_ms(30) # second\nend\n",
              "long(0)\n"].join
    record_source(ruby, source)
    lines = values_by_line("Object#long")
    assert_equal ["# first", "# second"].map { line_with(source, _1) }, lines.max_by(2, &:last).map(&:first)
  end
end
