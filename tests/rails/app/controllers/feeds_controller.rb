# Its action runs on a thread of its own.
class FeedsController < ActionController::Base
  include ActionController::Live

  def show
    response.stream.write(Page.count.to_s)
  ensure
    response.stream.close
  end
end
