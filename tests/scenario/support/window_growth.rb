# Measures what the agent and the tool hold while workloads/reloading_server.rb is cut into windows.
require "fileutils"
require_relative "waiting"

class WindowGrowth
  include Waiting

  SERVER = File.expand_path("../../workloads/reloading_server.rb", __dir__)
  # How much each may rise from the first stretch to the last. The tool reads a library's debug information as samples
  # first need it, and the agent touches its caches as methods first fall in them.
  ALLOWED = { tool_kib: 24 << 10, agent_kib: 2048, tool_descriptors: 8, program_descriptors: 0, tool_mappings: 32,
              agent_mappings: 8, temporary_kib: 256, temporary_files: 8 }.freeze
  # The agent maps its memory this far below the program's.
  AGENT_GAP = 32 << 30

  def initialize(chiri, folder)
    @chiri = chiri
    @folder = folder
  end

  # Gives each figure in the second quarter of the windows, and in the last. Each is the lowest of its stretch, since
  # a window that is being cut holds more for a moment.
  def measure(*flags, windows:, ruby: ["ruby"])
    FileUtils.mkdir_p(path("tmp"))
    command = [@chiri, "record", "-q", "--every", "0.05", "--keep", "200KB", *flags,
               "--", *ruby, "--disable-gems", SERVER]
    IO.popen([{ "TMPDIR" => path("tmp") }, *command, { chdir: @folder }]) do |output|
      pids = [output.pid, Integer(output.gets)]
      readings = Array.new(windows) { await_window && read(*pids) }
      readings.each_slice(windows / 4).to_a.values_at(1, 3).map { |stretch| lowest(stretch) }
    ensure
      File.write(path("end"), "")
    end
  end

  def self.risen(early, late) = ALLOWED.keys.select { late[_1] - early[_1] > ALLOWED[_1] }

  private

  def path(name) = File.join(@folder, name)
  def lowest(readings) = ALLOWED.keys.to_h { |name| [name, readings.map { _1[name] }.min] }
  def await_window = (@newest = await("a window") { Dir[path("profiles/*")].last.then { _1 if _1 != @newest } })

  def read(tool, program)
    agent = agent_mappings(program)
    files = Dir[path("tmp/*/*")].filter_map { File.lstat(_1) rescue nil } # rubocop:disable Style/RescueModifier
    { tool_kib: File.read("/proc/#{tool}/status")[/^RssAnon:\s+(\d+)/, 1].to_i,
      agent_kib: agent.sum { _1[/^Anonymous:\s+(\d+)/, 1].to_i }, agent_mappings: agent.size,
      tool_descriptors: Dir.children("/proc/#{tool}/fd").size, tool_mappings: File.readlines("/proc/#{tool}/maps").size,
      program_descriptors: Dir.children("/proc/#{program}/fd").size,
      temporary_kib: files.sum(&:blocks) / 2, temporary_files: files.size }
  end

  # Those near the recording's file.
  def agent_mappings(pid)
    mappings = File.read("/proc/#{pid}/smaps").split(/^(?=\h+-\h+ )/)
    anchor = mappings.grep(%r{/recording$}).first&.to_i(16) or return []
    mappings.select { (_1.to_i(16) - anchor).abs < AGENT_GAP }
  end
end
