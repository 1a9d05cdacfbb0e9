module Chiri
  # A profile could not be recorded, saved or read. The message gives the cause and the mend.
  class Error < StandardError; end
end
