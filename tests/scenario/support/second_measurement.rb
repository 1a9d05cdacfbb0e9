# The scenarios hold a thousand sampled figures against tolerances, so by chance alone a few runs in
# ten would have one outside. A test whose figure misses is therefore measured once more, and fails
# if it misses again. A crash, a wrong output or a wrong exact count fails at once.
# ./dev test prints the first misses, from build/misses.log.
module SecondMeasurement
  def run
    result = super
    return result if !@has_missed || @is_second || result.passed?

    File.write(File.join(BUILD, "misses.log"), "#{result.location}: #{result.failure.message.tr("\n", " ")}\n",
               mode: "a")
    self.class.new(name).run_again
  end

  def assert_in_delta(...) = as_figure { super }
  def assert_operator(...) = as_figure { super }

  protected

  def run_again
    @is_second = true
    run
  end

  private

  def as_figure
    yield
  rescue Minitest::Assertion
    @has_missed = true
    raise
  end
end
