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

  # The oldest and the newest, whose structures differ most.
  def ends(variants = all) = variants.minmax_by { Gem::Version.new(_1.version) }.compact.uniq
end
