require_relative "../chiri"
require_relative "request"

module Chiri
  # Rack middleware that labels each request, as in `request: "GET /users/:id"`, and makes it a span of that
  # name. It records nothing itself. Rails needs none.
  #
  #   use Chiri::Rack
  #   use(Chiri::Rack) { |env| { tenant: env["HTTP_HOST"] } }
  class Rack
    # Clients choose paths, and the agent keeps every label for good.
    MOST_REQUESTS = 1000
    LONGEST_NAME = 200
    # These must not reach a profile: a long word that may be a token, and a mail address.
    PRIVATE = %r{(?=[^/.]*[\dA-Z])[^/.]{20,}(?:\.[^/.]{6,})*|[^/]*(?:@|%40)[^/]*}
    IDENTIFIER = %r{(?<=/)(?:(?:\d+|\h{16,})(?=[/.]|\z)|#{PRIVATE})}

    def initialize(app, &labeller)
      @app = app
      @labeller = labeller || method(:usual_labels)
      @names = {}
    end

    def call(env)
      labels = @labeller.call(env) || {}
      response = Chiri.label(labels) { respond(env, labels) }
      status, headers, body = response
      body.is_a?(Array) ? response : [status, headers, Body.new(body, labels)]
    end

    # A body that does its work after the application has returned. It answers to what the real one does.
    class Body
      def initialize(body, labels)
        @body = body
        @labels = labels
      end

      def respond_to_missing?(name, _include_private) = @body.respond_to?(name)

      def method_missing(name, ...)
        @body.respond_to?(name) ? Chiri.label(@labels) { @body.public_send(name, ...) } : super
      end
    end

    private

    def respond(env, labels)
      name = labels[:request] unless env.key?(Request::KEY)
      name ? Native.span(:request, name) { @app.call(env) } : @app.call(env)
    end

    def usual_labels(env)
      path = env.values_at("SCRIPT_NAME", "PATH_INFO").map { _1.to_s.b }.join.gsub(IDENTIFIER, ":id")
      name = "#{env["REQUEST_METHOD"]} #{path}"[0, LONGEST_NAME]
      @names[name] = true if @names.size < MOST_REQUESTS
      { request: @names.key?(name) ? name : "[other]" }
    end
  end
end
