# Runs chiri as an ordinary user, also when the tests run as root.
module Users
  NOBODY = 65_534

  # Copies a file with its neighbours, since that user may not reach the checkout.
  def copy_for_user(file, neighbours = Dir.children(File.dirname(file)))
    home = path("copy-#{Digest::SHA256.hexdigest(file)[0, 8]}")
    unless File.exist?(home)
      FileUtils.mkdir_p(home)
      FileUtils.cp_r(neighbours.map { File.join(File.dirname(file), _1) }, home)
      FileUtils.chmod_R("a+rX", home)
    end
    File.join(home, File.basename(file))
  end

  # The words that run chiri as that user, in a folder that becomes theirs.
  def chiri_as_user
    return [CHIRI] unless Process.uid.zero?

    File.chown(NOBODY, NOBODY, folder)
    command = copy_for_user(CHIRI, Dir.glob(["chiri", "libchiri*.so*"], base: File.dirname(CHIRI)))
    ["setpriv", "--reuid", NOBODY.to_s, "--regid", NOBODY.to_s, "--clear-groups", command]
  end
end
