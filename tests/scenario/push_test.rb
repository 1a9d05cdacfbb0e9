# record --push, against the stand-in for Pyroscope: what arrives.
require_relative "support/gem_scenario"
require_relative "support/pushing"
require_relative "support/rails_app"

class PushTest < GemScenario
  include Pushing

  def push(*command, flags: [])
    record(*command, flags: ["--every", 0.1, "--push", server.url, *flags], env: Pyroscope::ENVIRONMENT)
  end

  def run_gem(milliseconds)
    execute!(RailsApp.ruby, "-rbundler/setup", "-rpyroscope", "-r#{ROOT}/tests/gauntlet/gauntlet", "-e", <<~RUBY,
      Pyroscope.configure do |config|
        config.server_address = #{server.url.inspect}
        config.application_name = "shop"
        config.tags = { "region" => "eu" }
      end
      def serve = burn_ms(#{milliseconds})
      serve
      Pyroscope.shutdown
    RUBY
             env: RailsApp.env.merge(Pyroscope::ENVIRONMENT))
  end

  def test_the_stand_in_takes_the_pyroscope_gems_requests_and_chiris_are_alike
    skip RailsApp::MISSING unless RailsApp.installed?
    # On a busy machine its sampler may not have started before the program ends.
    assert([500, 2000, 8000].any? { run_gem(_1) && value_under(pushed_stacks, "<main>", "Object#serve").positive? })
    push(program("programs/spin.c"), flags: %w[--service shop --tag region=eu])
    assert_equal [[], [CPU]], [server.refusals, server.types]
    forms = server.requests.map { [_1.path, _1.status, _1.headers.values_at("content-type", "content-encoding")] }
    assert_equal [[Pyroscope::PATH, 200, %w[application/proto gzip]]], forms.uniq
    assert_equal [%w[shop eu]], server.profiles.map { _1.labels.values_at("service_name", "region") }.uniq
  end

  def test_woven_stacks_lines_and_labels_arrive
    run = push(*script(SYSTEM_RUBY, <<~RUBY), flags: %w[-m wall,objects --service shop --tag k8s.pod=a=b])
      def work = Array.new(20_000) { |i| i.to_s }.sort
      Chiri.label(job: "import") { work until Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) > 0.5 }
      sleep 0.1
    RUBY
    assert_includes run.err, "pushed #{windows.size} windows to #{server.url}"
    assert_all_arrived
    wall = "wall:wall:nanoseconds:wall:nanoseconds"
    assert_equal stacks("--frames", "mixed", "--metric", "wall", "profiles").sort, pushed_stacks(wall).sort
    assert_equal folder_total("--metric", "objects"), server.total("memory:alloc_objects:count:space:bytes")
    job = server.samples(CPU).select { _1.labels["job"] == "import" }
    assert_equal folder_total("--metric", "cpu", "--label", "job=import"), job.sum(&:value)
    assert_includes job.flat_map(&:frames).map(&:to_a), ["Object#work", path("app.rb"), 1]
    assert_equal ["shop", "a=b", Socket.gethostname], job.first.labels.values_at("service_name", "k8s.pod", "hostname")
    assert_includes server.samples(wall).map { _1.labels["state"] }, "sleep"
  end

  def test_labels_are_fitted_to_the_limits
    push(*script(SYSTEM_RUBY, <<~RUBY), flags: Array.new(20) { "--tag=tag#{_1}=x" })
      Chiri.label((1..12).to_h { ["key-\#{_1}", "x"] }) { burn_ms(100) }
      Chiri.label("__name__" => "other", "9 lives" => "\\xff".b, long: "\\xff".b * 1000) { burn_ms(100) }
    RUBY
    assert_all_arrived
    labels = server.samples(CPU).map(&:labels)
    assert_equal 30, labels.map(&:size).max
    assert_includes labels.map { _1.values_at("label___name__", "label_9_lives") }, ["other", "\\xff"]
  end

  def test_a_large_window_is_split_and_a_deep_stack_keeps_its_leaf
    push(program("programs/many_stacks.c"), flags: %w[--every 1000 -m heap --exact])
    assert_empty server.refusals
    assert_operator server.profiles.sum(&:size), :>, 4 << 20
    types = %w[alloc_objects:count alloc_space:bytes inuse_objects:count inuse_space:bytes]
    assert_equal types.map { "memory:#{_1}:space:bytes" }, server.types
    leaves = server.profiles.flat_map { _1.leaves_of(server.types.last) }
    assert_equal(((1 << 14) + 1) * 100, leaves.sum { |name, bytes| name == "bottom" ? bytes : 0 })
  end

  def test_nothing_is_sent_without_push
    record(program("programs/spin.c"), flags: %w[--every 0.05], env: Pyroscope::ENVIRONMENT)
    unsent = folder_total
    push(program("programs/spin.c"))
    assert_equal folder_total - unsent, server.total(CPU)
    assert_equal ["spin"], server.profiles.map { _1.labels["service_name"] }.uniq
  end

  def test_wrong_options_are_refused_before_the_program_runs
    to_server = ["--every", 1, "--push", server.url]
    { ["--push", server.url] => /give --every/, %w[--every 1 --tag a=b] => /give --push/,
      %w[--every 1 --push file:///dev/null] => /takes the URL/, [*to_server, "--tag", "a"] => /KEY=VALUE/,
      [*to_server, "--tag", "__name__=a"] => /KEY starts with/, [*to_server, "--tag=a=1", "--tag=a=2"] => /twice/,
      [*to_server, "--tag", "a=#{"x" * 2049}"] => /longer/ }.each do |flags, message|
      run = chiri("record", *flags, "--", "touch", "ran", env: Pyroscope::ENVIRONMENT)
      assert_equal 2, run.status
      assert_match message, run.err
    end
    assert_empty Dir.children(folder)
  end
end
