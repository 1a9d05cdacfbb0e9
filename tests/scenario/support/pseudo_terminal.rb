# A command on a terminal of its own, as a user would run it.
require "io/console"
require "pty"
require_relative "waiting"

class PseudoTerminal
  include Waiting

  # xterm's, for the whole screen.
  ENTER = "\e[?1049h".freeze
  LEAVE = "\e[?1049l".freeze

  attr_reader :pid, :output

  def self.open(*command, **options)
    terminal = new(*command, **options)
    yield terminal
  ensure
    terminal&.close
  end

  def initialize(*command, chdir:, env: {})
    @master, @slave = PTY.open
    @master.winsize = [30, 100]
    @modes = modes
    @output = "".b
    @mark = 0
    env = { "TERM" => "xterm", "COLUMNS" => nil, "LINES" => nil, **env }
    @pid = spawn(env, "setsid", "--ctty", *command.map(&:to_s), chdir:, in: @slave, out: @slave, err: @slave)
  end

  def modes = IO.popen(["stty", "-g", { in: @slave }], &:read)
  def restored? = modes == @modes && read.scan(ENTER).size == output.scan(LEAVE).size

  def read
    while (bytes = @master.read_nonblock(1 << 16, exception: false)).is_a?(String)
      @output << bytes
    end
    @output
  end

  # What has been written since the last call of press or resize, with a space for each escape sequence.
  def text = read[@mark..].gsub(/\e(\[[0-9;?]*[@-~]|\(B|[=>])/, " ")

  def await_text(pattern)
    await(pattern.inspect) { text[pattern] }
  rescue RuntimeError => e
    raise "#{e.message} in:\n#{text[-3000..] || text}"
  end

  def press(keys)
    @mark = read.size
    @master.write(keys)
  end

  def resize(rows, columns)
    @mark = read.size
    @master.winsize = [rows, columns]
  end

  # As a shell gives it.
  def status
    @ended ||= await("the end") { read && Process.wait2(pid, Process::WNOHANG)&.last }
    read
    @ended.exitstatus || (128 + @ended.termsig)
  end

  def close
    unless @ended
      Process.kill("KILL", -pid)
      Process.wait(pid)
    end
    [@master, @slave].each(&:close)
  end
end
