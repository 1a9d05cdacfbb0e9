# What the tests of the kernel source, stat and doctor share.
require "etc"

module PerfEvents
  def work(*flags) = program("programs/kernel_work.c", *flags)

  # Words before a command. It keeps the right to watch the kernel.
  def without_bpf = Process.uid.zero? ? %w[setpriv --bounding-set -bpf,-sys_admin] : []

  def facts = chiri!("info", "--json").json["facts"]

  def need_perf_events
    skip "perf events are forbidden here" unless execute(work, "has-perf").success?
  end

  def need_bpf
    skip "chiri was built without BPF" unless File.exist?(File.join(BUILD, "generated/bpf/copier.o"))
    skip "this kernel has no BTF" unless File.exist?("/sys/kernel/btf/vmlinux")
    skip "this kernel is older than 5.17" if (Etc.uname[:release].scan(/\d+/).map(&:to_i) <=> [5, 17]).negative?
    skip "this user may not use BPF" unless execute(program("programs/deep_stack.c"), "has-bpf").success?
  end

  def need_kernel_view
    skip "this user may not watch the kernel" unless execute(work, "has-kernel").success?
  end
end
