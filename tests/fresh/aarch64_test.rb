# The AArch64 packages in build/packages, in an emulated machine.
require_relative "../system/machine"

class Aarch64PackagesTest < Scenario
  PACKAGES = File.join(BUILD, "packages")

  def test_the_gem_and_the_tarball_profile_ruby
    machine = Machine.new(Machine::KINDS.fetch("aarch64"), [PACKAGES, *Dir["#{ROOT}/tests/{fresh,workloads}"]])
    { "gem" => "gem", "tarball" => "tar.gz" }.each do |kind, ending|
      run = machine.run(<<~SH)
        mkdir -p /usr/local/bin
        ln -sf /busybox/env /usr/bin/env
        echo 'gem: --no-document' >~/.gemrc
        export PATH=/usr/local/bin:/usr/bin:/busybox INSTALL_SECONDS=600
        #{ROOT}/tests/fresh/install #{kind} #{PACKAGES}/chiri-*-aarch64-linux-gnu.#{ending}
      SH
      assert_predicate run, :success?, run.out + run.err
    end
  ensure
    machine&.close
  end
end
