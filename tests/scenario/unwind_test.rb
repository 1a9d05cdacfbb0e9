# The unwinder at every instruction of real code, and its unit tests on AArch64.
require_relative "support/scenario"

class UnwindTest < Scenario
  SOURCES = Dir[File.join(ROOT, "src/common/unwind/*.c")].freeze
  FLAGS = %W[-O2 -D_GNU_SOURCE -I#{ROOT}/src -I#{ROOT}/tests/unit].freeze
  CROSS_ROOT = "/usr/aarch64-linux-gnu".freeze

  def test_the_stack_is_right_at_every_instruction
    skip "only x86-64 lets a program step itself" unless X86_64
    execute!("cc", *FLAGS, "#{ROOT}/tests/programs/unwind_stepping.c", *SOURCES, "-lgmp", "-o", "stepping")
    %w[libc loader gmp kernels].each { step_through(_1) }
    assert_operator step_through("clone")["thread_steps"], :>, 3
    cores = File.read("/proc/cpuinfo").match?(/\bavx2\b/) ? %w[Prescott Nehalem Haswell] : %w[Prescott Nehalem]
    cores.each { step_through("openblas", env: { "OPENBLAS_CORETYPE" => _1, "OPENBLAS_NUM_THREADS" => "1" }) }
    counts = execute!("./stepping", "obscure").json
    assert_equal 0, counts["wrong"]
    assert_operator counts["truncated"], :<, counts["steps"] / 2
  end

  def step_through(work, env: {})
    execute!("./stepping", work, env:).json.tap do |counts|
      assert_operator counts["steps"], :>, 100, work
      assert_equal [0, 0], counts.values_at("wrong", "truncated"), "#{work} #{env}"
      assert_operator counts["stack_bytes"], :<, 2048, work
    end
  end

  def test_the_unit_tests_pass_on_aarch64_with_and_without_signed_return_addresses
    skip "the unit tests run here natively" unless X86_64
    execute!("aarch64-linux-gnu-gcc", *FLAGS, "-mbranch-protection=standard", "-c", *SOURCES)
    run_on_aarch64("tables", "none")
    %w[none standard pac-ret+leaf+b-key].each { run_on_aarch64("walk", _1) }
    # Every call to a library now goes through the lazy resolver.
    emulate("-E", "LD_BIND_NOT=1", "walk")
  end

  def run_on_aarch64(name, protection)
    units = File.join(ROOT, "tests/unit")
    execute!("aarch64-linux-gnu-gcc", *FLAGS, "-I#{units}/unwind/cross", "-mbranch-protection=#{protection}",
             "#{units}/unwind/unwind_#{name}_test.c", "#{units}/support/unit.c", *Dir[path("*.o")], "-o", name)
    emulate(name)
  end

  def emulate(*command)
    run = execute!("qemu-aarch64", "-cpu", "max,pauth-impdef=on", *command, env: { "QEMU_LD_PREFIX" => CROSS_ROOT })
    assert_match(/^[1-9]\d* passed$/, run.out)
  end
end
