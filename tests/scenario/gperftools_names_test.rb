# Whom libchiri-gperftools charges for C++ memory, and how it names the files of parallel jobs.
require_relative "support/scenario"

class GperftoolsNamesTest < Scenario
  PRELOADING = ["env", "LD_PRELOAD=#{BUILD}/libchiri-gperftools.so"].freeze
  OWNERS = { "first_owner" => 30_000_000, "second_owner" => 10_000_000, "aligned_owner" => 4096 }.freeze
  # As gperftools' sysinfo.cc has them.
  SUFFIXES = {
    { "PMIX_RANK" => "5", "SLURM_JOB_ID" => "1", "SLURM_PROCID" => "2" } => ".rank-5",
    { "PMIX_RANK" => "", "SLURM_JOB_ID" => "1", "SLURM_PROCID" => "2", "PMI_RANK" => "3" } => ".slurmid-2",
    { "SLURM_JOB_ID" => "1", "PMI_RANK" => "3" } => "_PID",
    { "OMPI_HOME" => "/opt/mpi", "PMI_RANK" => "3" } => "_PID",
    { "PMI_RANK" => "0", "SLURM_PROCID" => "2" } => ".rank-0",
    { "PMI_RANK" => "3", "CPUPROFILE_USE_PID" => "1", "HEAPPROFILE_USE_PID" => "1" } => ".rank-3_PID"
  }.freeze

  def test_cxx_memory_is_charged_to_the_caller_of_new
    execute!(*PRELOADING, "HEAPPROFILE=app", owners)
    table = execute!("google-pprof", "--text", "--show_bytes", owners, "app.0001.heap").out
    assert_equal(OWNERS, table.scan(/^ *(\d+) .* (\w+_owner)$/).to_h { |bytes, name| [name, Integer(bytes)] })
    assert_owners_charged
  end

  def test_the_same_with_a_static_cxx_library
    execute!(*PRELOADING, "HEAPPROFILE=app", owners("-static-libstdc++"))
    assert_owners_charged
  end

  def test_each_rank_has_files_of_its_own
    SUFFIXES.each do |env, suffix|
      execute!(*PRELOADING, "CPUPROFILE=cpu", "HEAPPROFILE=app", owners, env:)
      files = Dir.children(folder).sort
      assert_equal(["app#{suffix}.0001.heap", "cpu#{suffix}"], files.map { _1.sub(/_\d+/, "_PID") })
      File.delete(*files.map { path(_1) })
    end
  end

  private

  def owners(*flags) = program("programs/gperftools_new.cc", "-std=c++17", *flags)

  def assert_owners_charged
    found = rows("--metric", "inuse_space", "app.0001.heap").transform_values { _1["self"] }
    assert_equal OWNERS, found.slice(*OWNERS.keys)
    assert_empty found.keys.grep(/operator new/)
  end
end
