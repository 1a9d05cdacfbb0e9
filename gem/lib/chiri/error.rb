module Chiri
  # A profile could not be recorded, saved or read. The message gives the cause and the fix.
  class Error < StandardError; end
end
