module Chiri
  # ruby-prof's measure modes, as options of Chiri.start and the metric to report.
  class Measure
    VARIABLES = %w[RUBY_PROF_MEASURE_MODE RUBY_PROF_CLOCK_MODE].freeze
    ALIASES = { "wall" => "wall_time", "process" => "process_time", "thread" => "thread_time",
                "cpu" => "cpu_time", "cycles" => "cpu_time" }.freeze

    attr_reader :name, :metric, :options

    def initialize(name, metric, **options)
      @name = name
      @metric = metric
      @options = options
    end

    def time? = metric == "time"

    # The first four are in the order of RubyProf's constants.
    ALL = [
      new("wall_time", "time", mode: :calls, clock: :wall),
      new("process_time", "time", mode: :calls, clock: :process),
      new("allocations", "objects", mode: :objects, exact: true),
      new("memory", "retained_bytes", mode: :objects, exact: true),
      new("cpu_time", "time", mode: :calls, clock: :cycles),
      new("thread_time", "time", mode: :calls, clock: :thread)
    ].freeze

    def self.from_environment
      variable = VARIABLES.find { !ENV.fetch(_1, "").empty? } or return ALL.first
      word = ENV.fetch(variable)
      found = ALL.find { _1.name == ALIASES.fetch(word.downcase, word.downcase) }
      return found if found

      warn "chiri: #{variable} takes #{ALL.map(&:name).join(", ")}, not #{word.inspect}; using wall_time"
      ALL.first
    end
  end
end
