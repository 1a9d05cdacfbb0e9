# A stand-in for a Pyroscope server, on loopback. It decodes each push by itself, and enforces the
# server's default limits. push_gem_client_test.rb checks it against the real client's requests.
require "json"
require "openssl"
require "socket"
require "zlib"
require_relative "pushed_profile"

class Pyroscope
  PATH = "/push.v1.PusherService/Push".freeze
  BURST_BYTES = 2 << 20
  BYTES_PER_SECOND = 4 << 20
  # Tests reach nothing but the stand-in, and take no credentials from whoever runs them.
  ENVIRONMENT = ENV.keys.grep(/_proxy\z|\ACHIRI_PUSH_/i).to_h { [_1, nil] }.merge("no_proxy" => "*").freeze

  Request = Struct.new(:path, :headers, :body, :status)

  # `refusals` has the reasons for which profiles were refused or dropped.
  attr_reader :requests, :profiles, :refusals

  # The block may answer a request in the server's place, with a status or with [status, headers, body].
  # `identity` is a certificate and its key.
  def initialize(identity: nil, &interceptor)
    @listener = TCPServer.new("127.0.0.1", 0)
    @port = @listener.addr[1]
    @tls = identity && OpenSSL::SSL::SSLContext.new.tap { _1.cert, _1.key = identity }
    @interceptor = interceptor
    @requests, @profiles, @refusals, @threads = Array.new(4) { [] }
    @lock = Mutex.new
    @empty_at = -Float::INFINITY
    @threads << Thread.new { loop { @threads << Thread.new(@listener.accept) { serve(_1) } } }
  end

  def url = "#{@tls ? "https" : "http"}://127.0.0.1:#{@port}"

  def close
    @threads.shift.kill.join until @threads.empty?
    @listener.close
  end

  # The samples of a profile type, such as process_cpu:cpu:nanoseconds:cpu:nanoseconds.
  def samples(type) = profiles.flat_map { _1.samples_of(type) }
  def total(type) = samples(type).sum(&:value)
  def types = profiles.flat_map(&:types).uniq.sort

  private

  def serve(socket)
    socket = OpenSSL::SSL::SSLSocket.new(socket, @tls).tap { _1.sync_close = true }.accept if @tls
    while (request = read_request(socket))
      @requests << request
      request.status, headers, body = @interceptor&.call(request) || @lock.synchronize { ingest(request) }
      lines = { "Content-Length" => body.to_s.bytesize, **headers.to_h }.map { "#{_1}: #{_2}\r\n" }
      socket.write("HTTP/1.1 #{request.status} Status\r\n#{lines.join}\r\n#{body}")
    end
  rescue OpenSSL::SSL::SSLError, SystemCallError
    nil
  ensure
    socket.close
  end

  def read_request(socket)
    start, *lines = socket.gets("\r\n\r\n")&.split("\r\n")
    return unless start

    headers = lines.to_h { _1.split(/: */, 2) }.transform_keys(&:downcase)
    body = socket.read(headers["content-length"].to_i)
    Request.new(start[/\APOST (\S+)/, 1], headers, body) if body&.bytesize == headers["content-length"].to_i
  end

  def ingest(request)
    return 404 unless request.path&.end_with?(PATH)
    return 415 unless request.headers["content-type"] == "application/proto"

    body = request.headers["content-encoding"] == "gzip" ? Zlib.gunzip(request.body) : request.body
    pushed = PushedProfile.all_in(body)
    return refuse(429, "push rate limit exceeded") unless take_tokens(pushed.sum(&:size))

    fault = pushed.empty? ? "no profiles received" : pushed.filter_map(&:fault).first
    fault ? refuse(400, fault) : store(pushed)
  end

  def refuse(status, message)
    @refusals << message
    [status, { "Content-Type" => "application/json" }, JSON.generate(code: "invalid_argument", message:)]
  end

  # The rate limit counts uncompressed bytes, so a profile above the burst never passes.
  def take_tokens(bytes)
    now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    empty_at = [@empty_at, now - BURST_BYTES.fdiv(BYTES_PER_SECOND)].max + bytes.fdiv(BYTES_PER_SECOND)
    empty_at <= now && (@empty_at = empty_at)
  end

  # Queries take profiles of one series and one millisecond for replicas, and keep the first.
  def store(pushed)
    pushed.each do |profile|
      @profiles.any? { _1.identity == profile.identity } ? @refusals << "duplicate" : @profiles << profile
    end
    200
  end
end
