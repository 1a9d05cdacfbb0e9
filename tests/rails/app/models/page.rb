class Page < ApplicationRecord
  def title = slug.titleize
end
