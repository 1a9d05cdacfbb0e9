# What wall time costs a server that has nothing to do, and how long chiri stacks takes on it.
require_relative "support"
require_relative "../tests/scenario/support/rails_app"

WINDOW_SECONDS = 10
MEASURED_SECONDS = Integer(ENV.fetch("SECONDS", 3 * WINDOW_SECONDS))
RECORD = [CHIRI, "record", "-q", "--every", WINDOW_SECONDS, "-m", "wall", "--"].freeze
CONTENDERS = { bare: [[], {}], chiri: [RECORD, {}], thread: [RECORD, { "CHIRI_WATCHER" => "thread" }] }.freeze

def cpu_ns(server)
  [server.pid, server.master, *server.workers].uniq.sum do |pid|
    Dir["/proc/#{pid}/task/*/schedstat"].sum { File.read(_1).to_i }
  end
end

# All run at once, so that they meet the same noise.
def serve_all(names, servers = {}, &block)
  return block.call(servers) if names.empty?

  name, *rest = names
  prefix, env = CONTENDERS[name]
  Dir.mkdir(name.to_s)
  RailsApp.serve(*prefix, chdir: File.expand_path(name.to_s), env:) do |server|
    10.times { server.get("/posts") }
    serve_all(rest, servers.merge(name => server), &block)
  end
end

Bench.in_scratch_folder do
  serve_all(CONTENDERS.keys.shuffle) do |servers|
    sleep WINDOW_SECONDS + 2 # for the window that has the requests
    before = servers.transform_values { cpu_ns(_1) }
    sleep MEASURED_SECONDS
    percent = servers.to_h { |name, server| [name, (cpu_ns(server) - before[name]) / 1e7 / MEASURED_SECONDS] }
    added = percent.transform_values { _1 - percent[:bare] }
    Bench.compare("An idle Puma cluster under --every 10 -m wall, agent and tool together", added[:chiri],
                  "the limit", 0.5, unit: "% of a core", at_most: 1)
    Bench.compare("The same", added[:chiri], "with the agent's own thread", added[:thread], unit: "% of a core")
    seconds = Bench.medians(5, stacks: -> { Bench.seconds(CHIRI, "stacks", "-p", servers[:bare].master) })
    Bench.compare("chiri stacks on that cluster", seconds[:stacks], "the limit", 0.5, unit: "s", at_most: 1)
  end
end
