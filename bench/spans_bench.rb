# What the gem adds to a Rails application: with no profile running, and for its spans while one is.
# The contenders are forks of one booted application, and take short turns in shuffled rounds.
require_relative "support"
require_relative "../tests/scenario/support/rails_app"

ROUNDS = Integer(ENV.fetch("ROUNDS", 300))
REQUESTS_IN_ROUND = 4
EVENTS_IN_REQUEST = 20

CONTEST = <<~RUBY.freeze
  def cpu_ns = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :nanosecond)

  def contender
    orders, reports = IO.pipe, IO.pipe
    fork do
      yield
      40.times { Requests.round }
      while orders.first.gets == "go\\n"
        from = cpu_ns
        Requests.round
        reports.last.puts(cpu_ns - from)
      end
      Chiri.stop if defined?(Chiri) && Chiri.running?
    end
    [orders.last, reports.first]
  end

  60.times { Requests.round }
  $LOAD_PATH << "#{ROOT}/gem/lib" << "#{BUILD}/gem"
  contenders = {
    bare: contender {}, bare_again: contender {}, idle: contender { require "chiri" },
    spans: contender { require("chiri") && Chiri.start("spans.chiri", frequency: 99) },
    no_spans: contender do
      $LOADED_FEATURES << "#{ROOT}/gem/lib/chiri/rails.rb"
      require("chiri") && Chiri.start("plain.chiri", frequency: 99)
    end
  }
  rounds = Array.new(#{ROUNDS}) do
    contenders.to_a.shuffle.to_h { |name, (orders, reports)| orders.puts("go") || [name, Integer(reports.gets)] }
  end
  contenders.each_value { _1.first.puts("end") }
  Process.waitall
  puts JSON.generate(rounds)
RUBY

# The idle hooks around methods that do nothing: nanoseconds for a request with as many events as that
# application's.
HOOKS = <<~RUBY.freeze
  $LOAD_PATH << "#{ROOT}/gem/lib" << "#{BUILD}/gem"
  require "rails"
  require "chiri"
  hooks = Chiri.const_get(:RailsHooks)
  Events = Module.new { def self.instrument(_name, _payload = {}) = nil }
  Instrumenter = Class.new { def instrument(_name, _payload = {}) = nil }.new
  events = Chiri.const_get(:RailsEvents)
  events.wrap(Instrumenter.class, events::Statements)
  events.wrap(Events.singleton_class, events::Views)
  server = Class.new do
    def call(env) = dispatch(env, env, env)
    def dispatch(env, _, _) = #{EVENTS_IN_REQUEST}.times { Events.instrument(:event, env) || Instrumenter.instrument(:event, env) }
  end
  server = server.prepend(hooks::Application, hooks::Controller).new
  from = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :nanosecond)
  100_000.times { server.call(nil) }
  puts (Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :nanosecond) - from) / 1e5
RUBY

Bench.in_scratch_folder do
  rounds = JSON.parse(Bench.output(*RailsApp.script_command("-e", CONTEST), env: RailsApp.env))
  [["Two forks without the gem: the noise of this method", "bare_again", "bare"],
   ["Rails with the gem, and no profile running", "idle", "bare"],
   ["Rails under a profile at 99 Hz, with spans", "spans", "no_spans"]].each do |title, ours, theirs|
    base_ms = Bench.median(rounds.map { _1[theirs] }) / 1e6
    ratio = Bench.median(rounds.map { _1[ours].fdiv(_1[theirs]) })
    Bench.compare(format("%s (%+.2f%%)", title, (ratio - 1) * 100), base_ms * ratio, "without", base_ms, unit: "ms")
  end
  hooks_ns = Float(Bench.output(RailsApp.ruby, "-rbundler/setup", "-e", HOOKS, env: RailsApp.env))
  Bench.compare("The idle hooks alone, which that noise hides", hooks_ns / 1e3, "a request",
                Bench.median(rounds.map { _1["bare"] }) / 1e3 / REQUESTS_IN_ROUND, unit: "us", at_most: 0.005)
end
