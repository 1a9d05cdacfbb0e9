module Chiri
  # A request's span. It begins before the route is known, and ends when the server closes the body.
  class Request
    KEY = "chiri.request".freeze
    UNCLOSED = :chiri_unclosed_request

    attr_reader :span

    # After a server has failed to close a body, the next request must not seem a part of that one.
    def initialize(env)
      outer = Native.switch_span(0)
      Native.switch_span(outer) unless outer == Thread.current[UNCLOSED]
      @span = Native.begin_span(:request, "[before routing]")
      env[KEY] = self
    end

    def respond(response)
      status, headers, body = response
      name_unrouted(status)
      Thread.current[UNCLOSED] = span
      [status, headers, ::Rack::BodyProxy.new(body) { Native.end_span(span) }]
    end

    # In place of a response.
    def give_up
      name_unrouted(nil)
      Native.end_span(span)
    end

    # The first action counts: a second one only shows the first one's error.
    def reach_action(name)
      reach_application(name)
      @has_action = true
    end

    def reach_application(name)
      Native.rename_span(span, name) unless @has_action
      @is_routed = true
    end

    private

    def name_unrouted(status)
      reach_application(status == 404 ? "[no route]" : "[middleware]") unless @is_routed
    end
  end
  private_constant :Request
end
