# The Rails application with one more line in its Gemfile, under real Puma, wrk, Sidekiq and Redis.
require "shellwords"
require_relative "support/rails_app"
require_relative "support/scenario"

class RailsSpansTest < Scenario
  COMMENTS = 'SELECT "comments".* FROM "comments" WHERE "comments"."post_id" = ?'.freeze

  def setup = RailsApp.installed? || skip(RailsApp::MISSING)

  def test_the_summary_names_the_slowest_route_and_its_command_the_line_that_repeats_a_query
    sent = RailsApp.serve(CHIRI, "record", "-m", "wall", "--", chdir: folder, env: with_gem) do |server|
      5.times { server.get("/posts") }
      %w[about contact terms].cycle(10) { server.get("/pages/#{_1}") }
      5 + Integer(execute!(*%w[wrk -t1 -c4 -d1 --timeout 60], server.url("/posts")).out[/(\d+) requests/, 1])
    end
    summary = File.read(path("puma.log"))
    assert_match(/wrote profile.chiri\s+Slowest first:\n.* Request\n.* PostsController#index\n +30 .* Pages/, summary)
    report = chiri!(*summary[/^next +chiri (.*)/, 1].shellsplit).out
    assert_includes report.squeeze(" "), "repeated #{COMMENTS}\nran 25 times in each PostsController#index"
    assert_match(%r{\Afrom +app/views/posts/_post.html.erb:5$}, report.partition(COMMENTS).last[/^from.*/])
    assert_includes sent..(sent + 4), counts["PostsController#index"]
    assert_match(/ 25 times in PostsController#index/, chiri!("report", "--span", "#index", "--instance", 1).out)

    by_request = rows("--by", "label:request", "--focus", "Rails::Engine#call", "--metric", "cpu")
    elsewhere = by_request.except("PagesController#show", "PostsController#index")
    sampled { assert_operator elsewhere.values.sum { _1["self"] }, :<, by_request.values.sum { _1["self"] } / 50 }
  end

  def test_a_profile_that_starts_later_names_every_kind_of_request_and_holds_no_data
    ruby!(<<~RUBY)
      Requests.round
      Chiri.profile do
        Page.where("body = 'secret-1' OR slug = \\"secret-2\\" OR id IN (987654, 2) /* secret-3 */").count rescue nil
        DigestJob.perform_now
        client = Rack::MockRequest.new(Rails.application)
        %w[/pages/secret-4 /pages/about /secret-5 /secret-6 /ping/secret-7 /ping/2 /feed /posts/7 /up].each { client.get(_1) }
        Rails.application.call(Rack::MockRequest.env_for("/up")) # whose body nobody closes
        client.get("/ping")
      end
    RUBY
    assert_equal({ "DigestJob" => 1, "PagesController#show" => 2, "[no route]" => 2, "Proc at /ping" => 3,
                   "FeedsController#show" => 1, "PostsController#show" => 1, "Rails::HealthController#show" => 1 },
                 rows("--spans").select { _2["kind"] }.transform_values { _1["count"] })
    assert_equal 1, counts['SELECT COUNT(*) FROM "pages" WHERE (body = ? OR slug = ? OR id IN (?) )']
    assert_includes counts("--span", "FeedsController#show"), 'SELECT COUNT(*) FROM "pages"'
    assert_empty ["app/views/layouts/application.html.erb", "app/views/posts/show.html.erb",
                  "app/views/posts/_comment.html.erb (collection)"] - counts("--span", "PostsController#show").keys
    assert_equal 1, counts("--label", "request=Rails::HealthController#show").fetch("Rails::HealthController#show")
    assert_equal 0, rows("--by", "label:request", "--span", "Proc", "--span", "Health").size
    refute_match(/secret-|987654/, chiri!("export", "-f", "firefox").out + chiri!("report", "--spans", "--json").out)
  end

  def test_queries_in_the_background_are_spans_and_those_of_the_schema_are_not
    ruby!(<<~RUBY)
      ActiveRecord.async_query_executor = :global_thread_pool
      ActiveRecord::Base.establish_connection
      Chiri.profile do
        Rails.application.executor.wrap do
          Chiri.span("outer") do
            Page.with_connection { _1.columns("pages") }
            counts = Array.new(2) { Page.async_count }
            Thread.pass while counts.any?(&:pending?)
            counts.each(&:value)
          end
        end
      end
    RUBY
    assert_equal({ "outer" => 1, 'SELECT COUNT(*) FROM "pages"' => 2 }, counts("--span", "outer"))
  end

  def test_wrapped_events_keep_their_results_and_errors_and_a_cached_statement_counts_once
    ruby!(<<~RUBY)
      Chiri.profile do
        Page.cache { 3.times { Page.count } }
        events = ActiveSupport::Notifications
        abort "no result" unless events.instrument("render_partial.action_view", identifier: "a") { _1[:identifier] } == "a"
        abort "no payload" unless events.instrument("other") { _1 } == {} && events.instrumenter.instrument(:other).nil?
        abort "no error" unless (events.instrument("render_partial.action_view", identifier: "b") { 1 / 0 } rescue :raised) == :raised
        Chiri.span("later") {}
      end
    RUBY
    statement = 'SELECT COUNT(*) FROM "pages"'
    assert_equal({ statement => 1, "CACHE #{statement}" => 2, "a" => 1, "b" => 1, "later" => 1 }, counts)
    assert_equal({ "b" => 1 }, counts("--span", "^b$"))
  end

  def test_other_gems_may_wrap_the_events_before_and_afterwards
    run = execute!(RailsApp.ruby, "-w", write("app.rb", <<~RUBY), env: { **RailsApp.env, **with_gem })
      require "bundler/setup"
      require "rails"
      owners = [ActiveSupport::Notifications.singleton_class, ActiveSupport::Notifications::Instrumenter]
      owners.first.prepend(Module.new { def instrument(...) = [:prepended, *super] })
      require "chiri"
      owners.last.class_eval do
        alias_method :unwrapped, :instrument
        def instrument(...) = [:aliased, *unwrapped(...)]
      end
      ActiveSupport::Notifications.subscribe("sql.active_record") { nil }
      result = Chiri.profile("profile.chiri") { ActiveSupport::Notifications.instrument("sql.active_record", sql: "SELECT 1") { :ran } }
      abort result.value.inspect unless result.value == %i[prepended aliased ran]
    RUBY
    assert_equal({ "SELECT ?" => 1 }, counts)
    refute_match(/redefined/, run.err.lines.grep(%r{chiri/rails}).join)
  end

  def test_statements_and_views_can_be_left_out
    ruby!("Chiri.profile { Requests.get('/posts') && DigestJob.perform_now }", "CHIRI_SPANS" => "requests")
    assert_equal({ "PostsController#index" => 1, "DigestJob" => 1 }, counts)
  end

  def test_sidekiq_and_active_job_give_one_span_for_each_job
    with_redis do |url|
      jobs = write("jobs.rb", <<~RUBY)
        require #{File.join(RailsApp::FOLDER, "config/environment").inspect}
        3.times { DigestJob.perform_later }
        %w[about terms missing].each { CleanupJob.perform_async(_1) }
        stopper = Class.new { include Sidekiq::Job; def perform = Process.kill("TERM", Process.pid) }
        Object.const_set(:Stopper, stopper).perform_async
      RUBY
      record(*RailsApp.gem_command("sidekiq", "-c", "1", "-t", "60", "-r", jobs),
             flags: %w[-m wall], env: { **RailsApp.env, **with_gem, "REDIS_URL" => url })
    end
    assert_equal({ "DigestJob" => 3, "CleanupJob" => 3, "Stopper" => 1 },
                 rows("--spans").select { _2["kind"] == "job" }.transform_values { _1["count"] })
    assert_match(%r{^ran +5 times in each DigestJob.*\nfrom +app/jobs/digest_job.rb:3$},
                 chiri!("report", "--label", "job=DigestJob").out)
  end

  private

  def with_gem = RailsApp.env_with_gem(folder)
  def counts(*flags) = rows("--spans", *flags).transform_values { _1["count"] }

  def ruby!(source, env = {})
    execute!(*RailsApp.script_command(write("app.rb", source)), env: { **RailsApp.env, **with_gem, **env })
  end

  def with_redis
    socket = path("redis.sock")
    IO.popen(["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""], chdir: folder) do |redis|
      assert redis.each_line.find { _1.match?(/ready to accept connections/i) }, "Redis did not start"
      yield "unix://#{socket}"
    ensure
      Process.kill("KILL", redis.pid)
    end
  end
end
