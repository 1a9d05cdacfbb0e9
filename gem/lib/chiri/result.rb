require_relative "command"
require_relative "private_file"
require_relative "row"

module Chiri
  # The spans of one name. Times are nanoseconds.
  Span = Struct.new(:name, :count, :total, :p50, :p95, :max, :kind, keyword_init: true) # rubocop:disable Lint/StructNewOverride

  # A finished profile. It keeps the file's bytes, so it stays the same when the file is replaced.
  # Every `options` are those of the command, as Command.run spells them.
  class Result
    # The file, or nil where it has none of its own.
    attr_reader :path
    # What the profiled block returned.
    attr_accessor :value

    # Opens a file in any format that chiri reads.
    def self.load(path) = new(File.binread(path), File.expand_path(path))

    def initialize(bytes, path = nil)
      @bytes = bytes
      @path = path
    end

    def report(**options)
      text = run("report", **options)
      options[:json] ? text : text + warnings.map { "warning: #{_1}\n" }.join
    end

    def to_s = report
    def inspect = "#<Chiri::Result #{path || "in memory"}>"

    def print(output = $stdout, **options)
      output << report(**options)
      nil
    end

    def rows(**options) = json("report", **options)[:rows].map { Row.from_json(_1) }

    # The heaviest row of that name, or nil.
    def [](name, **options) = rows(**options).find { _1.name == name.to_s }

    def spans(**options) = json("report", **options, spans: true)[:rows].map { Span.new(**_1) }
    def total(**options) = json("report", **options, limit: 1)[:total]
    def info = @info ||= json("info")
    def metrics = info[:metrics].to_h { [_1[:name].to_sym, _1[:total]] }
    def warnings = info[:notes].select { _1[:level] == "warning" }.map { _1[:text] }
    def annotate(function, **options) = run("annotate", function, **options)

    # Returns the text or bytes, or writes them to `path`.
    def export(format, path = nil, **options)
      output = run("export", format:, **options)
      path ? write(path, output) : output
    end

    def save(path) = write(path, @bytes)

    private

    def write(path, bytes)
      PrivateFile.write(path, bytes)
      nil
    end

    def run(*words, **options) = Command.run(*words, "-", input: @bytes, **options)

    # Loaded this late, json is the version that the program's bundle asks for.
    def json(verb, **options)
      require "json"
      JSON.parse(run(verb, **options, json: true), symbolize_names: true)
    end
  end
end
