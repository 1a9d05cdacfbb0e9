# The cost of walking a 40-frame stack, beside libunwind's cached unw_backtrace.
require_relative "support"

Bench.in_scratch_folder do
  Bench.output("cc", *Programs::FLAGS, "-I#{ROOT}/src", "-I#{ROOT}/tests/unit", "#{ROOT}/bench/unwind_cost.c",
               *Dir["#{ROOT}/src/common/unwind/*.c"], "-lunwind", "-o", "unwind_cost")
  result = JSON.parse(Bench.output("./unwind_cost"))
  frames, their_frames = result["frames"]
  abort "chiri walked #{frames} frames and libunwind #{their_frames}" unless frames == their_frames

  { "warm" => 1, "cold" => nil }.each do |caches, aim|
    ours, theirs = result[caches]
    Bench.compare("Unwinding #{frames} frames, #{caches} caches", ours, "unw_backtrace", theirs,
                  unit: "ns a frame", at_most: aim)
  end
end
