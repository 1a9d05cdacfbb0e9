# `ruby -rchiri/auto app.rb` counts every call, and prints the flat table on standard error at exit.
require_relative "../chiri"
require_relative "measure"

measure = Chiri::Measure.from_environment

at_exit do
  result = Chiri.stop if Chiri.running?
  if result
    metric = measure.metric if result.metrics.key?(measure.metric.to_sym)
    $stderr.write(result.report(metric:), *("chiri: wrote #{result.path}\n" if result.path))
  end
rescue Chiri::Error => e
  warn "chiri: #{e.message}"
end

begin
  output = ENV.fetch("CHIRI_OUTPUT") { Chiri::Scratch.new.path unless File.writable?(".") }
  Chiri.start(output, **measure.options)
rescue Chiri::Error => e
  abort "chiri: #{e.message} (CHIRI_OUTPUT names the profile)"
end
