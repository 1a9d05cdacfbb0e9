# What it costs to name the addresses of a program with over 100 MB of DWARF, beside addr2line.
require_relative "support"

# Units are compiled once and renamed, so that making the program takes seconds.
module LargeProgram
  UNITS = 300
  FUNCTIONS = 40
  TYPES = 2000

  module_function

  def unit_source
    types = Array.new(TYPES) { |i| "struct type#{i} { long #{Array.new(16) { "field#{_1}" }.join(", ")}; };" }
    functions = Array.new(FUNCTIONS) do |i|
      "static __attribute__((noinline)) long work#{i}(long x) { " \
        "for (int i = 0; i < 6000; i++) x = step(x + #{i}); return x; }"
    end
    calls = Array.new(FUNCTIONS) { "x = work#{_1}(x);" }
    [*types, "static inline long step(long x) { return x * x + 1; }", *functions,
     "long entry(long x) { #{calls.join("\n")} return x; }"].join("\n")
  end

  def main_source
    names = Array.new(UNITS) { "entry#{_1}" }
    "long #{names.map { "#{_1}(long)" }.join(", ")};\n" \
      "int main(int x) { for (int i = 0; i < 10; i++) { #{names.map { "x = #{_1}(x);" }.join}} return 0; }"
  end

  def build(compiler)
    File.write("unit.c", unit_source)
    File.write("main.c", main_source)
    Bench.output(compiler, "-O2", "-g", "-fno-eliminate-unused-debug-types", "-c", "unit.c")
    units = Array.new(UNITS) do |i|
      "unit#{i}.o".tap { Bench.output("objcopy", "--redefine-sym", "entry=entry#{i}", "unit.o", _1) }
    end
    Bench.output("gcc", "-O2", "main.c", *units, "-o", "large")
    File.delete(*units)
  end
end

# What record takes beyond the program's own time.
def finishing_seconds
  whole = Bench.seconds(CHIRI, "record", "-q", "--", "./large")
  facts = JSON.parse(Bench.output(CHIRI, "info", "--json")).fetch("facts")
  whole - (facts.fetch("wall_ns") / 1e9)
end

%w[gcc clang].each do |compiler|
  Bench.in_scratch_folder do
    LargeProgram.build(compiler)
    addresses = Bench.output("nm", "large").scan(/^(\h+) t work/).flatten.sample(600, random: Random.new(1))
    times = Bench.medians(3, chiri: -> { finishing_seconds },
                             addr2line: -> { Bench.seconds("addr2line", "-fie", "large", *addresses) })
    dwarf = Bench.output("size", "-A", "large").scan(/^\.debug\w+ +(\d+)/).flatten.sum(&:to_i)
    Bench.compare("finishing a profile of a program with #{dwarf / 1_000_000} MB of DWARF from #{compiler}",
                  times[:chiri], "addr2line on 600 addresses", times[:addr2line], unit: "s", at_most: 1)
  end
end
