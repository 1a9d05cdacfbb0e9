# The scenarios hold a thousand sampled shares against tolerances, so by chance alone a few runs in
# ten would have one outside. A test that misses inside `sampled { ... }` is therefore measured once
# more, and fails if it misses again. Any other assertion fails at once: exact counts, memory bounds
# and checks that something is present. ./dev test prints the first misses, from each build's misses.log.
module SecondMeasurement
  def run
    result = super
    return result if !@has_missed || @is_second || result.passed?

    File.write(File.join(BUILD, "misses.log"), "#{result.location}: #{result.failure.message.tr("\n", " ")}\n",
               mode: "a")
    self.class.new(name).run_again
  end

  def sampled
    yield
  rescue Minitest::Assertion
    @has_missed = true
    raise
  end

  protected

  def run_again
    @is_second = true
    run
  end
end
