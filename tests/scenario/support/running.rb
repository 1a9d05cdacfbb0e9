# Programs that a test starts, looks at from outside, and ends.
require_relative "waiting"

module Running
  include Waiting

  # Yields the process, which has printed its first line.
  def running(*command)
    IO.popen(command.map(&:to_s), "r+", chdir: folder) do |process|
      process.gets
      yield process
    ensure
      Process.kill("KILL", process.pid)
    end
  end

  def thread_states(pid)
    Dir["/proc/#{pid}/task/*/stat"].map { File.read(_1).rpartition(") ").last[0] }
  end

  # Until no thread has run between two looks.
  def await_rest(pid)
    turns = -> { Dir["/proc/#{pid}/task/*/schedstat"].map { File.read(_1) } }
    await("the threads to block") { turns.call.then { thread_states(pid).all?("S") && _1 == turns.call } }
  end

  # Yama keeps a process from reading one that it did not start.
  def need_debuggers(uid = Process.uid)
    scope = File.exist?("/proc/sys/kernel/yama/ptrace_scope") ? File.read("/proc/sys/kernel/yama/ptrace_scope").to_i : 0
    skip "kernel.yama.ptrace_scope is #{scope}" if scope > (uid.zero? ? 2 : 0)
  end
end
