# One -p MASTER shows the workers of real servers, and chiri stacks what they wait in.
require "socket"
require_relative "support/outside_scenario"
require_relative "support/users"

class ServersTest < OutsideScenario
  include Users

  POSTGRES = Dir["/usr/lib/postgresql/*/bin"].max
  NGINX = "/usr/sbin/nginx".freeze

  def setup
    skip "./dev soak runs these" unless IS_THOROUGH
    use :stops
    *@user, @chiri = chiri_as_user
  end

  def serve(*command)
    master = Process.spawn(*@user, *command, chdir: folder, %i[out err] => path("server.log"))
    yield master
  ensure
    Process.kill("INT", master)
    Process.wait(master)
  end

  # As root and as the server's user, while the block runs again and again. Gives the stacks of each.
  def record_both_ways(master)
    [[CHIRI], [*@user, @chiri]].map do |command|
      FileUtils.rm_f(Dir[path("profile.chiri*")])
      recorder = Thread.new { execute!(*command, "record", "-q", "-d", "2", "-p", master) }
      yield while recorder.alive?
      recorder.join
      stacks
    end
  end

  def threads_of(master) = execute!(*@user, @chiri, "stacks", "--json", "-p", master).json["threads"]
  def with_frame(threads, name) = threads.select { |thread| thread["frames"].any? { _1["name"] == name } }

  def test_nginx
    skip "nginx is not installed" unless File.exist?(NGINX)
    write("page.html", Array.new(100_000) { _1 * 7919 % 10_007 }.join(" "))
    temporary = %w[client_body proxy fastcgi uwsgi scgi].map { "#{_1}_temp_path #{folder};" }.join
    write("nginx.conf", <<~CONF)
      daemon off; worker_processes 2; pid nginx.pid; events {}
      http { access_log off; #{temporary} server { listen unix:#{path("socket")}; root #{folder}; gzip on; } }
    CONF
    serve(NGINX, "-p", folder, "-c", path("nginx.conf"), "-e", "stderr") do |master|
      await("nginx") { File.exist?(path("nginx.pid")) && File.read("/proc/#{master}/task/#{master}/children").split[1] }
      profiles = record_both_ways(master) do
        UNIXSocket.open(path("socket")) do |socket|
          socket.write("GET /page.html HTTP/1.1\r\nHost: a\r\nAccept-Encoding: gzip\r\nConnection: close\r\n\r\n")
          socket.read
        end
      end
      profiles.each do |profile|
        assert_whole profile
        assert_operator share_under(profile, "ngx_master_process_cycle", "ngx_http_core_run_phases", "deflate"), :>, 0.5
      end
      assert_equal 2, with_frame(threads_of(master), "ngx_process_events_and_timers").size
    end
  end

  def psql(query) = [*@user, "#{POSTGRES}/psql", "-h", folder, "-d", "postgres", "-Atc", query]

  def test_postgresql
    skip "PostgreSQL is not installed" unless POSTGRES
    execute!(*@user, "#{POSTGRES}/initdb", "--no-sync", "data")
    serve("#{POSTGRES}/postgres", "-D", "data", "-k", folder, "-h", "") do |master|
      await("PostgreSQL") { execute(*psql("select 1")).success? }
      record_both_ways(master) { execute!(*psql("select count(md5(n::text)) from generate_series(1, 50000) n")) }
        .each { assert_operator share_under(_1, "PostmasterMain", "PostgresMain", "standard_ExecutorRun"), :>, 0.3 }
      clients = Array.new(2) do
        Process.spawn(*psql("select pg_advisory_lock(1), pg_sleep(1000)"), chdir: folder, %i[out err] => File::NULL)
      end
      await("the holder and the waiter") do
        threads = threads_of(master)
        %w[pg_sleep ProcSleep].all? { with_frame(threads, _1).one? }
      end
    ensure
      clients&.each { Process.kill("KILL", _1) && Process.wait(_1) }
    end
  end
end
