# What a window of the Rails application weighs, on disk and on its way to a stand-in for Pyroscope.
# One client keeps a Puma cluster busy. A window's size follows its samples, so a higher rate stands
# for a host with more busy cores.
require "tmpdir"
require_relative "../tests/scenario/support/pyroscope"
require_relative "../tests/scenario/support/rails_app"

CHIRI = ENV.fetch("CHIRI", File.expand_path("../build/chiri", __dir__))
PAGES = %w[/posts /posts.json /posts/7 /pages/about].freeze
# The windows before it hold the boot and YJIT's warm-up.
WINDOW = 3

def windows(folder) = Dir["#{folder}/profiles/*.chiri"]

def serve(folder, rate, url)
  command = [CHIRI, "record", "--every", 10, "-F", rate, "--push", url, "--"]
  RailsApp.serve(*command, chdir: folder, env: Pyroscope::ENVIRONMENT) do |puma|
    PAGES.each { puma.get(_1) } while windows(folder).size < WINDOW
  end
end

def measure(folder, rate, server)
  serve(folder, rate, server.url)
  abort "the stand-in refused: #{server.refusals.join(", ")}" if server.refusals.any?
  window = windows(folder).fetch(WINDOW - 1)
  info = JSON.parse(IO.popen([CHIRI, "info", "--json", window], &:read))
  start_ns = info["facts"]["started_unix_ns"]
  parts = server.requests.zip(server.profiles).select { |_, part| (part.time_ns - start_ns).between?(0, 1e9) }
  sizes = [File.size(window), parts.sum { _1.first.body.bytesize }, parts.sum { _1.last.size }]
  [rate, info["metrics"].find { _1["name"] == "samples" }["total"], *sizes.map { _1 / 1000 }]
end

puts "   Hz  samples  file kB  sent kB  uncompressed kB"
(ARGV.empty? ? %w[99 1000] : ARGV).each do |rate|
  Dir.mktmpdir("chiri-bench") { puts format("%5s  %7d  %7d  %7d  %15d", *measure(_1, rate, Pyroscope.new)) }
end
