# What the tests of --push and of the gem's `push:` share.
require_relative "pyroscope"
require_relative "waiting"

module Pushing
  include Waiting

  CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds".freeze

  def server(...) = @server ||= Pyroscope.new(...)
  def windows = Dir[path("profiles/*.chiri")]
  def folder_total(*flags) = chiri!("report", "--json", *flags, "profiles").json["total"]

  def after_teardown
    @server&.close
    super
  end

  # The sum of each pushed stack, in the form that `stacks` gives.
  def pushed_stacks(type = CPU)
    server.samples(type).group_by { _1.frames.map(&:name) }.map { |names, samples| [names, samples.sum(&:value)] }
  end

  def assert_all_arrived
    assert_empty server.refusals
    assert_equal folder_total("--metric", "cpu"), server.total(CPU)
    refute_path_exists path("profiles/.unsent")
  end
end
