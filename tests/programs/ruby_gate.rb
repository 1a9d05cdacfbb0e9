# For ruby -r: holds the program back until a line of input comes, so that chiri can attach first.
# If that line is "stay", the program also waits for one before it exits.
$stdout.sync = true
puts "ready"
first = Process.pid
at_exit { $stdin.gets if Process.pid == first } if $stdin.gets == "stay\n"
