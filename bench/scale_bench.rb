# Ten times the job, in threads, processes or samples, may cost twelve times the time and memory.
require_relative "support"

HOUR = 3_600_000

def cost_of(*command) = { seconds: Bench.cpu_seconds(*command), mib: Bench.peak_mib(*command) }

def compare_sizes(title, size)
  small, large = [size / 10, size].map { yield _1 }
  title = format(title, size.to_s.gsub(/\B(?=(\d{3})+$)/, ","))
  Bench.compare("#{title}: CPU time", large[:seconds], "on a tenth", small[:seconds], unit: "s", at_most: 12)
  Bench.compare("#{title}: memory", large[:mib], "on a tenth", small[:mib], unit: "MiB", at_most: 12)
end

def finish(samples)
  { seconds: :cpu_seconds, mib: :peak_mib }.transform_values do |measure|
    folder = Bench.output("#{BUILD}/scale_spool", samples, env: { "TMPDIR" => Dir.pwd }).chomp
    Bench.public_send(measure, CHIRI, "finish", "-o", "#{samples}.chiri", folder)
  end
end

Bench.output("cmake", "--build", BUILD, "--target", "scale_spool")
crowds = Bench.program("programs/crowds.c")
Bench.in_scratch_folder do
  record = [CHIRI, "record", "-q"]
  %w[cpu wall].each do |mode|
    compare_sizes("record -m #{mode} of %s threads", 1000) do |count|
      cost_of(*record, "-m", mode, "--", crowds, "threads", count)
    end
  end
  compare_sizes("record of %s short processes", 1000) { cost_of(*record, "--", crowds, "processes", _1) }
  compare_sizes("saving an hour, %s samples", HOUR) { finish(_1) }
  compare_sizes("report on an hour, %s samples", HOUR) { cost_of(CHIRI, "report", "#{_1}.chiri") }
  total = JSON.parse(Bench.output(CHIRI, "report", "--json", "--metric", "samples", "#{HOUR}.chiri"))["total"]
  abort "an hour has #{total} samples, not #{HOUR}" unless total == HOUR
end
