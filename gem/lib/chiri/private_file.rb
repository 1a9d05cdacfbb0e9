module Chiri
  # Files that hold a profile, or a report of one, are for their owner alone.
  module PrivateFile
    def self.open(path)
      File.open(path, "wb", 0o600) do |file|
        file.chmod(0o600) if file.stat.file? && file.stat.owned?
        yield file
      end
    end

    def self.write(path, bytes) = self.open(path) { _1.write(bytes) }
  end
end
