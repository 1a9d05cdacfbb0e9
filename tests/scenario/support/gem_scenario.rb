# What the tests of the gem share. They use the extension that was built with chiri.
require_relative "ruby_scenario"

class GemScenario < RubyScenario
  LOAD_PATH = ["#{ROOT}/gem/lib", "#{BUILD}/gem", "#{ROOT}/tests/gauntlet"].map { "-I#{_1}" }.freeze
  SYSTEM_RUBY = Rubies.interpreters.first
  PRELUDE = <<~RUBY.freeze
    require "gauntlet"
    def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)
    def answer(*values) = require("json").then { puts JSON.generate(values) }
    def failure
      yield
      nil
    rescue StandardError => e
      "\#{e.class}: \#{e.message}"
    end
  RUBY

  def gem_command(ruby, *arguments) = [*ruby.command, "--disable-gems", *LOAD_PATH, *arguments]

  # The command that runs `source` after the prelude.
  def script(ruby, source, feature: "chiri")
    gem_command(ruby, "-r#{feature}", "-r#{write("prelude.rb", PRELUDE)}", write("app.rb", source))
  end

  # The values that `source` gives to answer().
  def ask(source, ruby = SYSTEM_RUBY, feature: "chiri", **options)
    execute!(*script(ruby, source, feature:), **options).json
  end
end
