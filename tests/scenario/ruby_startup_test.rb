# Every way of starting and ending a Ruby gives Ruby frames, and the program notices nothing.
require_relative "support/ruby_scenario"

class RubyStartupTest < RubyScenario
  WORK = "require #{"#{ROOT}/tests/gauntlet/gauntlet".inspect}; def work = burn_ms(100)".freeze

  def system_ruby = Rubies.interpreters.first
  def notes = chiri!("report").err.gsub(/\s+/, " ")

  # The kernel's time for starting Ruby goes to the next tick that falls in the kernel, which may
  # be in the work. So it counts for the lower bound only.
  def assert_work(milliseconds = 100, beneath: [])
    frames = [*beneath, "Object#work", "Object#burn_ms"]
    profile = stacks
    total = value_under(profile, *frames)
    sampled { assert_operator total, :>, 0.7 * milliseconds * MS }
    sampled { assert_operator total - value_under(profile, *frames, "[kernel]"), :<, 1.3 * milliseconds * MS }
  end

  test_on Rubies.interpreters, "the_program_sees_the_same_ruby" do |ruby|
    show = "p $LOADED_FEATURES, $LOAD_PATH, Object.constants.sort, global_variables.sort, $!, $0, " \
           "ENV.keys.grep(/\\ARUBY/)"
    run = record(ruby.path, "-w", "-e", show, flags: ["-q"])
    assert_equal execute!(ruby.path, "-w", "-e", show).to_a, run.to_a
    refute_match(/public API/, notes)
  end

  test_on Rubies.interpreters, "a_shebang_and_disabled_rubyopt_change_nothing" do |ruby|
    File.chmod(0o755, write("tool", "#!#{ruby.path} --disable=rubyopt,gems\n#{WORK}; work"))
    record("./tool")
    assert_work
  end

  test_on Rubies.jits, "a_jit_that_compiles_everything_at_once_starts_unharmed" do |ruby|
    record_ruby(ruby, "--#{ruby.jit}-call-threshold=1", "-e", "#{WORK}; work", flags: %w[-F 10000])
    assert_work
    refute_match(/public API/, notes)
  end

  test_on Rubies.interpreters, "names_survive_a_kill_inside_a_c_method" do |ruby|
    write("app.rb", "#{WORK}; work; spawn('sleep 0.3; kill -KILL ' + $$.to_s); (7**3_000_000).digits(3)")
    assert_equal 137, chiri("record", "--", ruby.path, "--disable-gems", "app.rb").status
    assert_work
    assert_operator value_under(stacks, "<main>", /\AInteger#(digits|\*\*)\z/), :>, 0
  end

  def test_children_of_other_versions_are_followed
    children = Rubies.interpreters.map { "system(#{_1.path.inspect}, '--disable-gems', 'child.rb')" }
    write("child.rb", "#{WORK}; work")
    record_source(system_ruby, children.join("\n"))
    assert_work 100 * children.size
  end

  def test_bundle_exec_is_followed
    write("Gemfile", "")
    write("app.rb", "#{WORK}; work")
    record(RbConfig.ruby, Gem.bin_path("bundler", "bundle"), "exec", RbConfig.ruby, "app.rb")
    assert_work
  end

  def test_bundle_exec_loads_a_script_into_its_own_process
    write("Gemfile", "")
    File.chmod(0o755, write("tool", "#!/usr/bin/env ruby\n#{WORK}; work"))
    record(RbConfig.ruby, Gem.bin_path("bundler", "bundle"), "exec", "./tool")
    assert_work beneath: "Kernel.load"
  end

  def test_exit_blocks_and_finalizers_have_ruby_frames
    record_source(system_ruby,
                  "#{WORK}; at_exit { work }; ObjectSpace.define_finalizer(KEPT = +'', proc { work })")
    assert_work 200
  end

  # The child of a fork with a block takes the VM apart beneath frames that never return.
  test_on Rubies.fastest, "a_forked_child_is_unharmed_while_its_vm_is_freed" do |ruby|
    script = ["-r#{ruby_extension("slow_vm_exit")}", "-e", "Process.wait(fork {}); print $?.to_i"]
    { %w[-m cpu,wall] => "0", %w[-m heap --exact] => "0", %w[-m cpu] => "1" }.each do |flags, frees_all|
      run = record(*ruby.command, *script, flags:, env: { "RUBY_FREE_AT_EXIT" => frees_all })
      assert_equal "0", run.out
      assert_operator value_under(stacks, "work_in_the_ruins"), :>, 0
    end
  end

  # The thread that looks at the sleepers is often in the middle of one when another forks.
  def test_a_child_that_gets_no_spool_can_exit
    run = record_source(system_ruby, <<~RUBY, flags: %w[-m wall])
      def nap(depth) = depth.zero? ? loop { sleep 0.001 } : nap(depth - 1)
      8.times { Thread.new { nap(200) } }
      Process.setrlimit(:NOFILE, 64)
      files = []
      loop { files << (File.open(File::NULL) rescue break) }
      puts Array.new(60) { Process.wait2(fork {}).last.to_i }.sum
    RUBY
    assert_equal "0\n", run.out
  end

  def record_embedded(ruby, script, *claimed_version, **options)
    library = execute!(ruby.path, "-e", 'print File.read("/proc/self/maps")[%r{/\S*/libruby[^/\s]*$}]').out
    skip "#{ruby} has no shared library" if library.empty?
    record(program("scenario/programs/embed_ruby.c"), library, script, *claimed_version, **options)
  end

  test_on Rubies.interpreters, "a_ruby_that_a_program_dlopens_has_ruby_frames_in_each_thread" do |ruby|
    record_embedded(ruby, "#{WORK}; work; Thread.new { work }.join", env: { "WITH_OPTIONS" => "1" })
    assert_work 200
    assert_work beneath: "run_script"
  end

  test_on Rubies.interpreters, "a_ruby_that_never_reads_options_has_ruby_frames" do |ruby|
    record_embedded(ruby, "#{WORK}; work")
    assert_work
  end

  test_on Rubies.fastest, "the_public_api_gives_frames_and_the_report_says_so" do |ruby|
    record_source(ruby, "class Job; def run = burn_ms(200); end; Thread.new { Job.new.run }.join",
                  env: { "CHIRI_RUBY_FRAMES" => "api" })
    assert_ms 200, stacks, "Job#run", "Object#burn_ms"
    assert_match(/public API/, notes)
  end

  test_on Rubies.interpreters, "an_unknown_version_falls_back_on_the_public_api" do |ruby|
    record_embedded(ruby, "#{WORK}; work", *(ruby.at_least?("3.2") ? [9, 0] : [3, 0]))
    assert_match(/does not know the layout of Ruby/, notes)
    assert_work
  end

  test_on Rubies.interpreters.select { _1.at_least?("3.2") }, "another_layout_fails_the_check" do |ruby|
    record_embedded(ruby, "#{WORK}; work", 3, ruby.at_least?("3.3") ? 2 : 3)
    assert_match(/failed chiri's check/, notes)
    assert_work
  end
end
