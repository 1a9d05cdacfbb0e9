# The page's tests again, in Firefox.
ENV["CHIRI_BROWSER"] = "firefox"
require_relative "viewer_diff_test"
require_relative "viewer_navigation_test"
require_relative "viewer_profiles_test"
require_relative "viewer_test"
