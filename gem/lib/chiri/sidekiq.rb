# Makes a span of each job that Sidekiq runs.
require_relative "../chiri" unless defined?(Chiri::Error)

module Chiri
  # The first of the server's middleware.
  class SidekiqMiddleware
    WRAPPED = :chiri_wrapped_job

    # Whether this Active Job is the one that Sidekiq is running, and so has its span already.
    def self.named?(job)
      return false unless Thread.current[WRAPPED] == job.class.name

      Thread.current[WRAPPED] = nil
      true
    end

    def call(_worker, job, _queue, &)
      return yield unless Native.recording?

      Thread.current[WRAPPED] = job["wrapped"]&.to_s
      Native.span(:job, job["wrapped"] || job["class"], &)
    ensure
      Thread.current[WRAPPED] = nil
    end

    ::Sidekiq.configure_server { |config| config.server_middleware { _1.prepend(SidekiqMiddleware) } }
  end
  private_constant :SidekiqMiddleware
end
