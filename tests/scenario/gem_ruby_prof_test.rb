# chiri/ruby_prof, beside the real ruby-prof.
require_relative "support/gem_scenario"

class GemRubyProfTest < GemScenario
  SCRIPT = File.join(ROOT, "tests/programs/ruby_prof_script.rb")

  def test_a_script_gets_the_same_answers_as_from_ruby_prof
    theirs = execute!("ruby", SCRIPT).json
    ours = execute!("ruby", *LOAD_PATH, "-rchiri/ruby_prof", SCRIPT).json
    assert_equal 177, theirs["threads"][0][0]["Work#fib"].first
    theirs.each { |part, value| assert_equal value, ours[part], part }
  end

  test_on(Rubies.interpreters, "time_and_allocations_add_up") do |ruby|
    waits, works, objects = ask(<<~RUBY, ruby, feature: "chiri/ruby_prof")
      def nap = sleep(0.1)
      def make = 500.times { Object.new }
      def total(name, mode, &block)
        result = RubyProf::Profile.profile(measure_mode: mode, &block)
        result.threads.first.methods.find { _1.full_name == name }.total_time
      end
      answer total("Object#nap", RubyProf::WALL_TIME) { nap },
             total("Object#nap", RubyProf::PROCESS_TIME) { nap },
             total("Object#make", RubyProf::ALLOCATIONS) { make }
    RUBY
    assert_operator waits, :>, 0.099
    assert_operator works, :<, 0.05
    assert_includes 500..510, objects, "with the VM's own caches"
  end

  def test_what_is_absent_raises
    messages = ask(<<~RUBY, feature: "chiri/ruby_prof")
      result = RubyProf.profile { fib(3) }
      own = Class.new(RubyProf::FlatPrinter) { def print_methods(_thread) = nil }
      answer failure { RubyProf::MultiPrinter.new(result, %i[flat pie]) },
             failure { RubyProf::MultiPrinter.new(result).print($stdout) },
             failure { RubyProf::Profile.new(track_allocations: true) },
             failure { RubyProf::FlameGraphPrinter.new(result).print($stdout, max_depth: 2) },
             failure { RubyProf::Profile.new.exclude_methods!(Class.new, :work) },
             failure { RubyProf.profile(&:threads) },
             begin own.new(result).print; rescue NotImplementedError => e then e.message end
    RUBY
    causes = [/:pie/, /path:/, /:track_allocations/, /:max_depth/, /named/, /still running/, /print_methods/]
    causes.zip(messages) { |cause, message| assert_match cause, message }
  end

  def test_pages_and_graphs_leave_out_what_is_excluded
    graph, = ask(<<~RUBY, feature: "chiri/ruby_prof")
      def kept = fib(12)
      def elsewhere = fib(12)
      profile = RubyProf::Profile.new(include_threads: [Thread.current], exclude_common: true)
      profile.exclude_methods!(Object, :fib)
      profile.profile { Thread.new { elsewhere }.join && kept }
      answer RubyProf::DotPrinter.new(profile).print(+"", min_percent: 0)
    RUBY
    assert_equal ["Object#kept"], graph.scan(/Object#(?:kept|elsewhere|fib)/).uniq
  end

  def test_every_printer_writes_and_no_temporary_file_stays
    FileUtils.mkdir(path("tmp"))
    counts = ask(<<~RUBY, feature: "chiri/ruby_prof", env: { "TMPDIR" => path("tmp") })
      result = RubyProf.profile { Array.new(2) { Thread.new { fib(10) } }.each(&:join) }
      kinds = %i[flat graph graph_html stack call_tree dot tree flame_graph]
      RubyProf::MultiPrinter.new(result, kinds).print(path: ".", profile: "all")
      answer result.threads.size, result.merge!.threads.size,
             failure { RubyProf.stop }, failure { RubyProf.profile { raise "mine" } }
    RUBY
    assert_equal [3, 1, "RuntimeError: RubyProf.start was not yet called", "RuntimeError: mine"], counts
    %w[flat.txt graph.txt call_tree.txt dot].each do
      assert_includes File.read(path("all.#{_1}")), "Object#fib"
    end
    %w[graph.html stack.html flame_graph.html].each { assert_match(/\A<!doctype html>/i, File.read(path("all.#{_1}"))) }
    calls = Dir[path("callgrind.out.*")].map { rows(_1).dig("Object::fib", "calls") }
    assert_equal [177, 177], calls.compact
    assert_empty Dir.children(path("tmp"))
  end
end
