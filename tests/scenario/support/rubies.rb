# The Rubies that tests and benchmarks run programs on: the one that runs this file, and those in
# CHIRI_RUBIES, a list of paths joined by colons. CHIRI_OLD_RUBIES lists early patch releases likewise.
require "open3"
require "rbconfig"

module Rubies
  # One Ruby with one JIT, or with none. `jit` is nil, "yjit" or "zjit".
  Variant = Struct.new(:path, :version, :jit) do
    # Ruby 3.1's YJIT fills all of its 256 MiB as it starts.
    def command = [path, *(jit && "--#{jit}"), *("--yjit-exec-mem-size=16" if jit && !at_least?("3.2"))]
    def at_least?(wanted) = Gem::Version.new(version) >= Gem::Version.new(wanted)
    def to_s = ["ruby", version, jit].compact.join("_").tr(".", "_")
  end

  module_function

  def paths = [RbConfig.ruby, *ENV.fetch("CHIRI_RUBIES", "").split(":")].map { File.realpath(_1) }.uniq

  def all = @all ||= variants_of(paths)
  def old = @old ||= variants_of(ENV.fetch("CHIRI_OLD_RUBIES", "").split(":"))

  def variants_of(paths)
    paths.flat_map do |path|
      [nil, "yjit", "zjit"].filter_map do |jit|
        description, = Open3.capture3(path, *(jit && "--#{jit}"), "--version")
        version = description[/\Aruby (\d+\.\d+\.\d+)/, 1]
        Variant.new(path, version, jit) if version && (!jit || description.include?("+#{jit.upcase}"))
      end
    end.uniq(&:to_s)
  end

  def interpreters = all.reject(&:jit)
  def jits = all.select(&:jit)

  # Each Ruby once, with YJIT where it has it.
  def fastest(variants = all) = variants.reject { _1.jit == "zjit" }.reverse.uniq(&:path).reverse

  # For a test class: `test_on(Rubies.all, "a_behaviour") { |ruby| ... }` defines a test for each.
  module Tests
    def test_on(variants, behaviour, &body)
      variants.each do |variant|
        define_method("test_#{behaviour}_on_#{variant}") { instance_exec(variant, &body) }
      end
    end
  end
end
