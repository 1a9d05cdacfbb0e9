# record --push: secrets, TLS, and servers that fail. Every server is a stand-in on loopback.
require_relative "support/scenario"
require_relative "support/pushing"

class PushFailuresTest < Scenario
  include Pushing

  SECRET = "s3cr3t-hunter2".freeze

  def spin = [program("programs/spin.c"), 60]

  def push(*command, url: server.url, flags: [], env: {})
    record(*command, flags: ["--every", 0.05, "--push", url, *flags], env: Pyroscope::ENVIRONMENT.merge(env))
  end

  # A program that works a little, and then waits for a shell condition.
  def running_until(condition) = ["sh", "-c", "#{spin.join(" ")}; until #{condition}; do sleep 0.05; done"]
  def having_windows(count) = running_until(%([ "$(ls profiles | wc -l)" -ge #{count} ]))
  def authorizations = server.requests.map { _1.headers["authorization"] }.uniq

  def assert_kept_secret(run)
    shown = [run.out, run.err, chiri!("info", "--json", "profiles").out,
             *Dir[path("profiles/.unsent/*")].map { File.binread(_1) }]
    shown.each { refute_includes _1.b, SECRET }
  end

  def test_a_token_reaches_only_the_server
    server { [400, {}, JSON.generate(message: "not #{_1.headers["authorization"]}")] if server.requests.size == 1 }
    run = push("sh", "-c", "env; cat /proc/$PPID/environ; #{spin.join(" ")}",
               env: { "CHIRI_PUSH_TOKEN" => SECRET, "CHIRI_PUSH_TENANT" => "team" })
    assert_equal ["Bearer #{SECRET}"], authorizations
    assert_equal "team", server.requests.first.headers["x-scope-orgid"]
    assert_match(/gave up pushing 1 window to .*HTTP 400/, run.err)
    assert_kept_secret run
  end

  def test_a_password_in_the_url_is_not_shown
    url = "#{server.url.sub("//", "//me:#{SECRET}@")}/in/"
    run = push("sh", "-c", "cat /proc/$PPID/cmdline; #{spin.join(" ")}", url:)
    assert_equal ["Basic #{["me:#{SECRET}"].pack("m0")}"], authorizations
    assert_equal "/in#{Pyroscope::PATH}", server.requests.first.path
    assert_kept_secret run
  end

  def test_a_password_file_is_read_again
    server do
      File.rename(write("next", "second\r\n"), path("password"))
      write("answered", "") && nil
    end
    push(*running_until("[ -e answered ] && #{spin.join(" ")}"),
         env: { "CHIRI_PUSH_USER" => "me", "CHIRI_PUSH_PASSWORD_FILE" => write("password", "first\n") })
    assert_equal %w[me:first me:second], authorizations.map { _1.split.last.unpack1("m") }
    run = chiri("record", "--every", 1, "--push", server.url, "--", "true",
                env: Pyroscope::ENVIRONMENT.merge("CHIRI_PUSH_TOKEN_FILE" => "absent"))
    assert_match(/CHIRI_PUSH_TOKEN_FILE: .*absent/, run.err)
  end

  def identity(name)
    execute!(*%w[openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key.pem],
             "-out", "cert.pem", "-addext", "subjectAltName=#{name}")
    [OpenSSL::X509::Certificate.new(File.read(path("cert.pem"))), OpenSSL::PKey.read(File.read(path("key.pem")))]
  end

  def test_tls_is_verified_and_the_next_run_sends_what_waited
    server(identity: identity("IP:127.0.0.1"))
    run = push(*spin, flags: %w[--tag version=1], env: { "CHIRI_PUSH_TOKEN" => SECRET })
    assert_match(/could not push \d+ windows? to .*CHIRI_PUSH_CA_FILE/, run.err)
    assert_empty server.requests
    assert_kept_secret run
    first = folder_total
    push(*spin, flags: %w[--tag version=2], env: { "CHIRI_PUSH_CA_FILE" => "cert.pem" })
    assert_all_arrived
    assert_equal first, server.samples(CPU).select { _1.labels["version"] == "1" }.sum(&:value)
  end

  def test_a_certificate_of_another_host_is_refused
    server(identity: identity("DNS:other.test"))
    assert_match(/could not push/, push(*spin, env: { "CHIRI_PUSH_CA_FILE" => "cert.pem" }).err)
    assert_empty server.requests
  end

  def test_a_busy_server_is_tried_again_after_longer_waits
    times = []
    server do
      times << Process.clock_gettime(Process::CLOCK_MONOTONIC)
      [503, [429, { "Retry-After" => 1 }], 502][times.size - 1] || (write("answered", "") && nil)
    end
    run = push(*running_until("[ -e answered ]"), flags: %w[--every 0.5])
    assert_match(/cannot push to .*HTTP 429.*works again/m, run.err)
    assert_all_arrived
    times.each_cons(2).first(3).zip([0.125, 1, 0.5]) { |(from, to), least| assert_operator to - from, :>=, least }
  end

  def test_what_is_refused_is_not_sent_again_and_is_counted
    server { 401 }
    run = push(*spin, flags: ["-q"])
    assert_equal server.requests.size, server.requests.uniq(&:body).size
    assert_match(/gave up pushing #{server.requests.size} windows? to .*HTTP 401: check CHIRI_PUSH_TOKEN/, run.err)
  end

  def test_a_server_that_never_answers_holds_no_window_back
    server { sleep }
    assert_match(/could not push \d+ windows to .*did not answer in time/, push(*having_windows(12)).err)
  end

  def test_windows_that_keep_removes_are_counted
    server { 503 }
    run = push(*running_until(%([ "$(ls profiles/.unsent | wc -l)" -ge 12 ])), flags: %w[--keep 1KB])
    assert_match(/gave up pushing \d+ windows to .*raise --keep/, run.err)
  end

  def test_an_absent_server_changes_nothing_for_the_program
    Socket.new(:INET, :STREAM).then do |unused|
      unused.bind(Addrinfo.tcp("127.0.0.1", 0))
      run = chiri("record", "--every", 1, "--push", "http://127.0.0.1:#{unused.local_address.ip_port}", "--",
                  "sh", "-c", "#{spin.join(" ")}; exit 7", env: Pyroscope::ENVIRONMENT)
      assert_equal 7, run.status
      assert_match(/could not push .*connect/, run.err)
    ensure
      unused.close
    end
  end
end
