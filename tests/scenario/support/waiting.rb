# Waits for conditions, never for a time.
module Waiting
  PATIENCE_SECONDS = 60

  # Returns what the block gives, once that is true.
  def await(what)
    deadline = Process.clock_gettime(Process::CLOCK_MONOTONIC) + PATIENCE_SECONDS
    until (result = yield)
      raise "gave up waiting for #{what}" if Process.clock_gettime(Process::CLOCK_MONOTONIC) > deadline

      sleep 0.01
    end
    result
  end
end
