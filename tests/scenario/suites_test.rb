# The quick part of ./dev suites.
require_relative "../suites/suite"

class SuitesTest < Suite
  QUICK_MODES = %w[cpu wall exact_heap].freeze

  %w[resource mmap thread].each { python(_1, modes: QUICK_MODES) }
  python "signal", modes: QUICK_MODES, only: %w[PosixTests WakeupFDTests RaiseSignalTest PidfdSignalTest]

  { "context" => 100, "longjmp" => 1000, "prctl" => 50, "pthread" => 200,
    "seccomp" => 20, "sigsegv" => 2000, "sigtrap" => 5000,
    "signest" => 200, "usersyscall" => 50_000 }.each do |name, operations|
    stressor(name, modes: QUICK_MODES, operations:)
  end
end
