# Recordings that a test interferes with while they run.
module Background
  # Starts chiri on programs/spin.c, in a process group of its own, and yields the ids of both and the
  # program's output once that has worked for a while. Returns chiri's status, as a shell gives it.
  def while_recording(*flags, milliseconds: 60_000)
    reader, writer = IO.pipe
    recorder = spawn(CHIRI, "record", *flags, "--", program("programs/spin.c"), milliseconds.to_s,
                     chdir: folder, out: writer, err: path("errors"), pgroup: true)
    writer.close
    spinner = Integer(reader.gets)
    sleep 0.02 until cpu_seconds(spinner) >= 0.2
    yield recorder, spinner, reader
    status = Process.wait2(recorder).last
    status.exitstatus || (128 + status.termsig)
  ensure
    end_group(recorder)
  end

  def cpu_seconds(pid) = File.read("/proc/#{pid}/stat").rpartition(")").last.split[11, 2].sum(&:to_i) / 100.0

  def end_group(leader)
    Process.kill("KILL", -leader)
  rescue Errno::ESRCH
    nil
  end
end
