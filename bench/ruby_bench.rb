# Ruby profiles, beside an empty signal handler, Vernier, StackProf and perf. It uses the newest Ruby
# that has YJIT, and installs the two gems for it under build/.
require_relative "support"
require_relative "../tests/scenario/support/rubies"

RUBY = Rubies.fastest.max_by { [_1.jit ? 1 : 0, Gem::Version.new(_1.version)] }
GEMS = File.join(BUILD, "bench-gems", RUBY.version)
RECORD = [CHIRI, "record", "-q", "--"].freeze
STOLEN_TIME = File.join(ROOT, "tests/workloads/stolen_time.rb")

# Their CPU clocks cannot pass the kernel's tick, so these sample wall time. Each prints its real rate.
PEERS = {
  "StackProf" => ["stackprof", "0.2.28",
                  "StackProf.run(mode: :wall, interval: 1000, raw: true) { load ARGV[0] }[:samples]"],
  "Vernier" => ["vernier", "1.12.0",
                "Vernier.profile(interval: 1000) { load ARGV[0] }.main_thread[:weights].sum"]
}.freeze

# A Ruby from conda-forge asks for its own compilers by name.
def compilers_for_gems
  folder = FileUtils.mkdir_p(File.join(GEMS, "compilers")).first
  { "CC" => "gcc", "CXX" => "g++" }.each do |key, compiler|
    name = Bench.output(RUBY.path, "-e", "print RbConfig::CONFIG[#{key.inspect}].split.first")
    FileUtils.ln_sf("/usr/bin/#{compiler}", File.join(folder, File.basename(name)))
  end
  folder
end

def install(name, version)
  return true if File.exist?(File.join(GEMS, "specifications/#{name}-#{version}.gemspec"))

  env = { "PATH" => "#{ENV.fetch("PATH")}:#{compilers_for_gems}" }
  gem = [RUBY.path, "-rrubygems/gem_runner", "-e", "Gem::GemRunner.new.run(ARGV)", "--"]
  messages, status = Open3.capture2e(env, *gem, "install", "--no-document", "--install-dir", GEMS,
                                     "#{name}:#{version}")
  unless status.success?
    puts "#{name} is left out: it does not install on Ruby #{RUBY.version}:\n#{messages.lines.last}"
  end
  status.success?
end

def lost_points(*prefix, env: {}) = Float(Bench.output(*prefix, *RUBY.command, STOLEN_TIME, env:))

# The points that a peer would add at 1,000 samples a second.
def peer_points(name, profile, bare)
  script = "t = Time.now; samples = #{profile}; puts samples / (Time.now - t)"
  output = Bench.output(*RUBY.command, "-r#{name}", "-e", script, STOLEN_TIME, env: { "GEM_PATH" => GEMS })
  points, rate = output.lines.map { Float(_1) }
  bare + ((points - bare) * 1000 / rate)
end

def cost_while_sampling
  empty = { "LD_PRELOAD" => Bench.program("../bench/empty_handler.c", "-shared", "-fPIC") }
  bare = nil
  peers = PEERS.select { |_, (name, version)| install(name, version) }
               .to_h { |title, (name, _, profile)| [title.to_sym, -> { peer_points(name, profile, bare) }] }
  points = Bench.medians(7, bare: -> { bare = lost_points }, empty: -> { lost_points(env: empty) },
                            chiri: -> { lost_points(*RECORD) }, **peers)
  added = points.transform_values { _1 - points[:bare] }
  title = "Time lost while sampling #{RUBY} at 1,000 Hz, 40 Ruby frames deep"
  Bench.compare(title, added[:chiri], "an empty handler", added[:empty], unit: "points", at_most: 1.25)
  peers.each_key do
    Bench.compare(title, added[:chiri], "#{_1} (Ruby frames only)", added[_1], unit: "points")
  end
end

def cost_of_a_whole_profile
  job = File.join(ROOT, "tests/workloads/boxed_vm.rb")
  perf_flag = RUBY.at_least?("3.3") && RUBY.jit ? ["--yjit-perf"] : []
  perf = %w[perf record -q -o perf.data -F 1000 --call-graph dwarf --] + [*RUBY.command, *perf_flag, job]
  times = Bench.medians(
    5, bare: -> { Bench.seconds(*RUBY.command, job) },
       chiri: -> { Bench.seconds(*RECORD, *RUBY.command, job) + Bench.seconds(CHIRI, "report") },
       perf: -> { Bench.seconds(*perf) + Bench.seconds("perf", "report", "--stdio", "-i", "perf.data") }
  )
  Bench.compare(format("Time that recording and reporting add to a job of %.2f s", times[:bare]),
                times[:chiri] - times[:bare], "perf", times[:perf] - times[:bare], unit: "s", at_most: 0.1)
end

Bench.in_scratch_folder do
  cost_while_sampling
  cost_of_a_whole_profile
end
