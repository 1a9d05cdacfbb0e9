# A debuginfod server that is slow never holds a recording. The servers are stand-ins on loopback.
require "socket"
require_relative "support/scenario"

class SymbolsServerTest < Scenario
  def setup
    FileUtils.cp(program("programs/symbols_pieces.c"), path("app"))
    execute! "objcopy", "--only-keep-debug", "app", "app.debug"
    execute! "strip", "-g", "app"
    @clients = []
  end

  def teardown
    @thread&.kill&.join
    [@server, *@clients].compact.each(&:close)
  end

  # Returns the environment for a server that hands each client to the block.
  def serve(timeout:)
    @server = TCPServer.new("127.0.0.1", 0)
    @thread = Thread.new do
      loop { yield @clients.push(@server.accept).last }
    rescue SystemCallError
      retry
    end
    { "DEBUGINFOD_URLS" => "http://127.0.0.1:#{@server.addr[1]}", "DEBUGINFOD_CACHE_PATH" => path("cache"),
      "DEBUGINFOD_TIMEOUT" => timeout&.to_s, "no_proxy" => "127.0.0.1" }
  end

  def assert_saved = assert_operator(value_under(stacks, "main", "hidden"), :>, 0)

  def test_a_silent_server_is_announced_and_asked_once
    run = record("./app", env: serve(timeout: nil) { nil })
    assert_match(/waiting for the debuginfo of \S+ from a debuginfod server.*were too slow/m, run.err)
    assert_equal 1, @clients.size
    assert_saved
  end

  def test_a_server_that_trickles_is_given_up
    env = serve(timeout: 2) do |client|
      client.write("HTTP/1.1 200 OK\r\nContent-Length: 100000000\r\n\r\n", "x" * 300_000)
      loop { client.write("x" * 3000) && sleep(0.05) }
    end
    assert_match(/were too slow/, record("./app", env:).err)
    assert_saved
  end

  def test_ctrl_c_skips_the_look_up_and_earlier_downloads_are_still_used
    env = serve(timeout: 0) { nil }
    build_id = execute!("readelf", "-n", "app").out[/Build ID: (\h+)/, 1]
    write("cache/#{build_id}/debuginfo", File.binread(path("app.debug")))
    command = [CHIRI, "record", "--", "sh", "-c", "i=0; while [ $i -lt 9999 ]; do i=$((i+1)); done; ./app; exit 3"]
    Open3.popen3(env, *command, chdir: folder) do |_, _, err, process|
      assert_match(/Ctrl-C skips/, err.gets)
      Process.kill("INT", process.pid)
      assert_match(/was skipped/, err.read)
      assert_equal 3, process.value.exitstatus
    end
    assert_includes rows.keys, "mix"
  end
end
