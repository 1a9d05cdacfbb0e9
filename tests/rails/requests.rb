# Boots the application, and sends it requests inside this process, through all of its middleware.
require_relative "config/environment"

module Requests
  PATHS = %w[/posts /posts.json /posts/7 /pages/about].freeze

  module_function

  # Returns the body.
  def get(path)
    response = Rack::MockRequest.new(Rails.application).get(path)
    raise "#{path} answered #{response.status}: see rails.log" unless response.ok?

    response.body
  end

  def round = PATHS.each { get(_1) }
end
