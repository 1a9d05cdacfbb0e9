# Code that cannot be run or sampled at will: its addresses are given to chiri in gperftools' format.
require_relative "support/scenario"

class SymbolsAddressesTest < Scenario
  AARCH64 = X86_64 ? "aarch64-linux-gnu-" : ""

  # The nth address gets n samples, so that each can be told in the output.
  def write_profile(binary, addresses)
    records = addresses.each_with_index.flat_map { |address, i| [i + 1, 1, address] }
    mappings = execute!("readelf", "-lW", binary).out.scan(/LOAD +(\S+) +(\S+) +\S+ +(\S+) +\S+ +R E/)
    map = mappings.map { _1.map(&:hex) }.map do |offset, start, size|
      format("%x-%x r-xp %x 00:00 0 %s\n", start, start + size, offset, binary)
    end
    write "profile.chiri", [0, 3, 0, 1000, 0, *records, 0, 1, 0].pack("Q*") + map.join
  end

  # `expected` maps addresses to the names of their functions.
  def assert_named(binary, expected)
    refute_empty expected
    write_profile(binary, expected.keys)
    samples = Hash.new(0)
    expected.values.each_with_index { |name, i| samples[name] += i + 1 }
    assert_equal samples, rows("--metric", "samples").transform_values { _1["total"] }
  end

  # Every instruction of each stub that objdump names.
  def stubs(binary, prefix)
    dump = execute!("#{prefix}objdump", "-d", binary).out
    dump.scan(/^\h+ <(\w+@plt)>:\n(.*?)\n\n/m).flat_map do |name, body|
      body.scan(/^ +(\h+):/).map { [_1.first.hex, name] }
    end.to_h
  end

  def test_x86_64_stubs_are_named_as_objdump_names_them
    skip "needs an x86-64 compiler" unless X86_64
    [%w[-Wl,-z,lazy], %w[-fcf-protection -Wl,-z,ibtplt]].each do |flags|
      built = program("programs/symbols_library_calls.c", *flags)
      assert_named built, stubs(built, "")
    end
  end

  def test_aarch64_stubs_are_named_as_objdump_names_them
    [[], %w[-mbranch-protection=standard -no-pie -Wl,-z,force-bti,-z,pac-plt]].each do |flags|
      built = program("programs/symbols_library_calls.c", *flags, compiler: "#{AARCH64}gcc")
      assert_named built, stubs(built, AARCH64)
    end
  end

  def test_aarch64_code_is_annotated_on_any_machine
    built = program("workloads/harmonic.c", compiler: "#{AARCH64}gcc")
    dump = execute!("#{AARCH64}objdump", "--disassemble=two_divisions", built).out
    write_profile(built, [dump.scan(/^ +(\h+):.*\tfdiv/).last.first.hex + 4])
    text = chiri!("annotate", "--asm", "two_divisions").out
    assert_match(/fdiv .*<- 100\.0%, likely this division/, text)
    assert_match(/\[square, inlined at harmonic\.c:23\].*\n.*fmul/, text)
  end

  def test_a_stripped_go_program_keeps_its_names
    skip "go is not installed" unless execute("sh", "-c", "command -v go").success?
    write "app.go",
          "package main\n//go:noinline\nfunc cold() int { return 1 }\nfunc main() { print(cold()) }\n"
    execute! "go", "build", "-o", "app", "app.go", env: { "GOCACHE" => File.join(BUILD, "go-cache") }
    symbols = execute!("nm", "app").out.scan(/^(\h+) T (main\.\w+)$/).to_h.transform_keys(&:hex)
    assert_includes symbols.values, "main.cold"
    execute! "strip", "app"
    assert_named path("app"), symbols
  end
end
