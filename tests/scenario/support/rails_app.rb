# Runs the Rails application in tests/rails, for scenarios and benchmarks. CHIRI_RAILS is the folder
# in which ./dev has installed its Ruby and its gems. It writes only to its working directory.
require "fileutils"
require "net/http"

module RailsApp
  FOLDER = File.expand_path("../../rails", __dir__)
  INSTALLED = ENV.fetch("CHIRI_RAILS", nil)
  MISSING = "the Rails application is not installed: ./dev does that where it finds micromamba".freeze
  LONGEST_SECONDS = 120

  # `pid` is that of the command, and `log` the file with what it prints.
  Server = Struct.new(:pid, :port, :log) do
    def url(path) = "http://127.0.0.1:#{port}#{path}"
    def get(path) = Net::HTTP.new("127.0.0.1", port, nil).get(path).tap(&:value).body
    def master = Integer(File.read(log)[/PID: (\d+)$/, 1])
    def workers = File.read(log).scan(/Worker \d+ \(PID: (\d+)\) booted/).flatten.map { Integer(_1) }
  end

  module_function

  def installed? = !INSTALLED.nil?
  def ruby = File.realpath("bin/ruby", INSTALLED || abort(MISSING))

  # What each of the commands below needs.
  def env
    { "GEM_HOME" => File.join(INSTALLED, "gems"), "GEM_PATH" => nil, "RAILS_ENV" => "production",
      "BUNDLE_GEMFILE" => File.join(FOLDER, "Gemfile"), "BUNDLE_FROZEN" => "true" }
  end

  # What to add to that for a Gemfile, made in `folder`, that has one more line: this build of the gem.
  def env_with_gem(folder)
    gemfile = File.join(folder, "Gemfile")
    File.write(gemfile, "#{File.read(File.join(FOLDER, "Gemfile"))}gem \"chiri\", path: #{ROOT.inspect}\n")
    FileUtils.cp(File.join(FOLDER, "Gemfile.lock"), folder)
    { "BUNDLE_GEMFILE" => gemfile, "BUNDLE_FROZEN" => "false", "RUBYLIB" => File.join(BUILD, "gem") }
  end

  # Ruby, with the application booted and `Requests` of tests/rails/requests.rb defined.
  def script_command(*arguments) = [ruby, "-r#{FOLDER}/requests", *arguments]

  def gem_command(name, *arguments)
    [ruby, "-rbundler/setup", "-e", "load Gem.bin_path(#{name.inspect}, #{name.inspect})", "--", *arguments]
  end

  def puma_command = gem_command("puma", "-C", File.join(FOLDER, "config/puma.rb"))

  # Yields a Server once its workers have booted, then stops Puma and waits for the command to end.
  # `prefix` stands before Puma's command, as `chiri record --` does. With no workers Puma is one process.
  def serve(*prefix, chdir: Dir.pwd, workers: 2, env: {})
    server = Server.new(nil, nil, File.join(chdir, "puma.log"))
    server.pid = spawn({ **self.env, "WEB_CONCURRENCY" => workers.to_s, **env }, *prefix.map(&:to_s), *puma_command,
                       chdir:, pgroup: true, in: File::NULL, %i[out err] => [server.log, "w"])
    waiter = Process.detach(server.pid)
    await_boot(server, waiter, workers)
    result = yield server
    Process.kill("TERM", server.master) if waiter.alive?
    waiter.join(LONGEST_SECONDS) or raise "Puma did not stop:\n#{File.read(server.log)}"
    result
  ensure
    Process.kill("KILL", -server.pid) if waiter&.alive?
    waiter&.join
  end

  def await_boot(server, waiter, workers)
    deadline = Time.now + LONGEST_SECONDS
    until File.read(server.log).include?("Use Ctrl-C") && server.workers.size >= workers
      raise "Puma did not boot:\n#{File.read(server.log)}" if waiter.join(0.05) || Time.now > deadline
    end
    server.port = Integer(File.read(server.log)[/Listening on http:.*:(\d+)/, 1])
  end
end
