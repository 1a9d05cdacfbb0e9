# chiri report on a large profile, beside Go's pprof on the same data, and on ten times the data.
require_relative "support"

ROUNDS = 3
PPROF = %w[go tool pprof -top -symbolize=none -sample_index=cpu].freeze

Bench.output("cmake", "--build", BUILD, "--target", "report_profile")
Bench.in_scratch_folder do
  { "small" => 100_000, "large" => 1_000_000, "huge" => 10_000_000 }.each do |name, samples|
    Bench.output("#{BUILD}/report_profile", samples, samples / 10, "#{name}.chiri")
  end
  Bench.output(CHIRI, "export", "-f", "pprof", "-o", "large.pb.gz", "large.chiri")
  commands = { small: [CHIRI, "report", "small.chiri"], large: [CHIRI, "report", "large.chiri"],
               huge: [CHIRI, "report", "huge.chiri"], imported: [CHIRI, "report", "large.pb.gz"],
               pprof: [*PPROF, "large.pb.gz"] }
  top = JSON.parse(Bench.output(*commands[:large], "--json", "--limit", "1"))["rows"].first
  their_row = Bench.output(*PPROF, "-unit=ns", "large.pb.gz")[/^ *\d+ns .*/]
  abort "pprof disagrees about #{top}: #{their_row}" unless their_row.to_i == top["self"]

  seconds = Bench.medians(ROUNDS, **commands.slice(:large, :imported, :pprof)
                                            .transform_values { |command| -> { Bench.seconds(*command) } })
  peaks = commands.transform_values { Bench.peak_mib(*_1) }
  title = "report on 1,000,000 samples of 100,000 stacks"
  peer = "go tool pprof -top"
  Bench.compare("#{title}: time", seconds[:large], peer, seconds[:pprof], unit: "s", at_most: 0.2)
  Bench.compare("#{title}: memory", peaks[:large], peer, peaks[:pprof], unit: "MiB", at_most: 1)
  Bench.compare("#{title}, from pprof's own file: time", seconds[:imported], peer, seconds[:pprof], unit: "s")
  cpu = Bench.medians(3 * ROUNDS, **commands.slice(:small, :large, :huge)
                                            .transform_values { |words| -> { Bench.cpu_seconds(*words) } })
  { large: :small, huge: :large }.each do |more, less|
    title = "report on #{more == :huge ? "10,000,000" : "1,000,000"} samples"
    Bench.compare("#{title}: CPU time", cpu[more], "on a tenth", cpu[less], unit: "s", at_most: 12)
    Bench.compare("#{title}: memory", peaks[more], "on a tenth", peaks[less], unit: "MiB", at_most: 12)
  end
end
