# An Active Job with an N+1 query.
class DigestJob < ActiveJob::Base
  def perform = Author.all.each { _1.posts.count }
end
