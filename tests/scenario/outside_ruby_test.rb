# chiri record -p finds a Ruby VM however it was built and started, and weaves its frames as the agent does.
require_relative "support/outside_scenario"
require_relative "support/rails_app"

class OutsideRubyTest < OutsideScenario
  SYSTEM = Rubies.interpreters.first
  NEWEST = Rubies.fastest.last

  WORK = <<~RUBY.freeze
    module Shop
      class Cart
        def self.check_out = catch(:done) { new.total }
        def total = { a: 1 }.sort_by { price }
        def price = burn_ms(60)
      end
    end
    Shop::Cart.check_out
    Thread.new { Fiber.new { Shop::Cart.new.price }.resume; Shop::Cart.check_out }.join
    3.times { GC.start }
    puts "ok"
  RUBY
  CHAIN = ["Shop::Cart.check_out", "Kernel#catch", "block in Shop::Cart.check_out", "Shop::Cart#total",
           "Enumerable#sort_by", "Hash#each", "block in Shop::Cart#total", "Shop::Cart#price", "Object#burn_ms"].freeze

  def assert_woven
    profile = stacks
    assert_whole profile
    assert_operator value_under(profile, "ruby_run_node", "<main>", *CHAIN), :>, 0
    assert_operator value_under(profile, "block in <main>", *CHAIN), :>, 0
    # Native frames stand between those of Ruby.
    profile.map(&:first).select { _1.grep(/\A\[(truncated|unreadable)/).empty? }.each do |frames|
      first, last = ["Kernel#catch", "block in Shop::Cart.check_out"].map { frames.index(_1) }
      assert_operator last - first, :>, 2, frames.join(";") if last
    end
    profile
  end

  def library_of(ruby)
    found = execute!(ruby.path, "--disable-gems", "-e", "puts File.read('/proc/self/maps')").out[%r{/.*/libruby.*}]
    @library = found or skip "a static Ruby"
  end

  # Words before a command. The copy needs the original's neighbours.
  def with_library(copy) = ["env", "LD_PRELOAD=#{path(copy)}", "LD_LIBRARY_PATH=#{File.dirname(@library)}"]

  test_ways Rubies.all | Rubies.old.reject(&:jit), "stacks_are_woven", turn: 0 do |ruby|
    refute_match(TROUBLE, record_gated(*gated_source(ruby, WORK)))
    profile = assert_woven
    sampled { assert_operator share_under(profile, "Shop::Cart#price"), :>, 0.5 }
    assert_equal ruby.version, facts["ruby"]
    assert_equal [5], values_by_line("Shop::Cart#price").keys - [0]
  end

  test_ways Rubies.jits, "three_quarters_go_to_the_heavy_line", turn: 1 do |ruby|
    source = File.read(workload("two_lines")).sub(/^puts mix.*/, "mix(100_000) while thread_cpu_ms < 700\nputs 'ok'")
    record_gated(*gated_source(ruby, source))
    heavy, light = values_by_line("Object#mix").values_at(line_with(source, "# heavy"), line_with(source, "# light"))
    sampled { assert_in_delta 0.75, heavy.fdiv(heavy + light), 0.1 }
  end

  # Without ASLR, and by links whose names are as long, they have the same addresses of code and stack.
  def test_two_rubies_at_the_same_addresses_are_told_apart
    File.symlink(SYSTEM.path, path("a"))
    File.symlink(NEWEST.path, path("b"))
    write("work.rb", "def work = (20_000.times { nil } while Process.times.utime < 0.5)\nwork")
    record("sh", "-c", "for ruby in a b; do setarch -R ./$ruby --disable-gems work.rb & done; wait",
           flags: %w[--source kernel])
    %w[a b].each do |name|
      sampled { assert_operator share_under(stacks("--process", name), "<main>", "Object#work"), :>, 0.6, name }
    end
  end

  test_ways [NEWEST], "a_stripped_ruby_is_found", turn: 1 do |ruby|
    execute!("strip", "-o", "libruby.so", library_of(ruby))
    record_gated(*with_library("libruby.so"), *gated_source(ruby, WORK))
    assert_woven
  end

  test_ways [SYSTEM], "a_ruby_that_was_loaded_with_dlopen_is_found" do |ruby|
    record_gated(program("programs/ruby_embedded.c"), library_of(ruby), *gated_source(ruby, WORK).drop(1))
    assert_woven
  end

  test_ways [NEWEST], "a_ruby_that_starts_later_is_found_and_again_after_exec" do |ruby|
    plain = [*ruby.command, "--disable-gems", "-I#{ROOT}/tests/gauntlet", "-rgauntlet"]
    second = [*plain, write("second.rb", "burn_ms(100)\n#{WORK}$stdout.flush\nsleep")]
    write("first.rb", "def first = burn_ms(250)\nfirst\nexec(*#{second.inspect})")
    said = record_gated("sh", "-c", 'echo ready; read line; exec "$@"', "-", *plain, "first.rb", traced: false)
    refute_match(TROUBLE, said)
    profile = stacks
    sampled { assert_operator value_under(profile, "Object#first"), :>, 0 }
    sampled { assert_operator value_under(profile, *CHAIN), :>, 0 }
  end

  # The library is at a path that only the process can see.
  test_ways [NEWEST], "a_ruby_in_other_namespaces_is_found" do |ruby|
    unshare = %w[unshare --mount --pid --fork --mount-proc]
    skip "namespaces may not be made here" unless execute(*unshare, "true").success?
    user = @user
    @user = []
    Dir.mkdir(path("hidden"))
    script = 'mount -t tmpfs none hidden && cp "$0" hidden/libruby.so && exec "$@"'
    running(*unshare, "sh", "-c", script, library_of(ruby), *user, *with_library("hidden/libruby.so"),
            *gated_source(ruby, WORK)) do |process|
      @user = user
      inner = Integer(File.read("/proc/#{process.pid}/task/#{process.pid}/children"))
      record_running(process, inner, flags: %w[-F 1000], traced: user.any?)
    end
    assert_woven
  end

  test_ways [SYSTEM], "a_stack_deeper_than_a_profiles_keeps_both_ends" do |ruby|
    record_gated(*gated_source(ruby, "def down(n) = n.zero? ? burn_ms(100) : down(n - 1)\ndown(5000)\nputs 'ok'"))
    assert_operator value_under(stacks, "<main>", "Object#down", /omitted/, "Object#down", "Object#burn_ms"), :>, 0
  end

  test_ways [SYSTEM], "an_unknown_ruby_is_named_as_such", turn: 1 do |ruby|
    write("libruby.so", File.binread(library_of(ruby)).gsub("#{ruby.version}\0", "9#{ruby.version[1..]}\0"))
    said = record_gated(*with_library("libruby.so"), *gated_source(ruby, WORK), traced: false)
    assert_match(/does not know the layout of Ruby 9\.\d+\.\d+, .* only native frames/, said)
    assert_operator value_under(stacks, "ruby_run_node"), :>, 0
  end

  def test_an_event_without_bpf_says_what_gives_ruby_frames
    use :stops
    said = record_gated(*gated_source(SYSTEM, "Array.new(1_000_000) { +'' }\nputs 'ok'"),
                        flags: %w[-e page-faults], traced: false)
    assert_match(/only native frames.* take BPF; run chiri as root/, said)
  end

  # Requests go on until both workers have used CPU time on them.
  def load_workers(server)
    used = -> { server.workers.map { File.read("/proc/#{_1}/stat").rpartition(")").last.split[11].to_i } }
    before = used.call
    await("both workers") do
      Array.new(4) { Thread.new { server.get("/posts") } }.each(&:join)
      used.call.zip(before).all? { |now, earlier| now - earlier >= 40 }
    end
  end

  def test_a_masters_id_gives_the_rails_stacks_of_every_worker
    skip RailsApp::MISSING unless RailsApp.installed?
    use :stops
    RailsApp.serve(*ORDINARY, chdir: folder) do |server|
      (IS_THOROUGH ? WAYS.reverse : [:stops]).each do |way|
        use way
        attached(server.master) do |recorder|
          load_workers(server)
          Process.kill("INT", recorder)
        end
        profile = stacks
        assert_whole profile
        sampled { assert_operator share_under(profile, /\APuma::/, /\AActionController::/), :>, 0.5 }
        assert_operator rows("--by", "process", "--focus", "ActionController::").size, :>=, 2
      end
    end
  end
end
