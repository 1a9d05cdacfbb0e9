# The Pythons that tests and benchmarks run programs on: Debian's, which is static and stripped, and
# those in CHIRI_PYTHONS, a list of paths joined by colons, which have numpy.
require "open3"

module Pythons
  Variant = Struct.new(:path, :version) do
    def minor = version[/\d+\.\d+/]
    def system? = path == SYSTEM
    def to_s = "#{"system_" if system?}python_#{minor.tr(".", "_")}"
  end

  SYSTEM = "/usr/bin/python3".freeze

  module_function

  def all
    @all ||= [SYSTEM, *ENV.fetch("CHIRI_PYTHONS", "").split(":")].map do |path|
      Variant.new(path, Open3.capture2(path, "--version").first.split.last)
    end
  end

  def with_numpy = all.reject(&:system?)

  # One for each way of linking frames: Debian's stands for 3.11, and the newest for 3.13.
  def each_layout = all.reject { !_1.system? && %w[3.11 3.13].include?(_1.minor) }

  # The oldest and the newest, whose structures differ most.
  def ends = all.minmax_by { Gem::Version.new(_1.version) }.uniq
end
