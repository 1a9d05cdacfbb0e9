# A job of Sidekiq's own kind.
class CleanupJob
  include Sidekiq::Job

  sidekiq_options retry: false

  def perform(slug) = Page.find_by!(slug:)
end
