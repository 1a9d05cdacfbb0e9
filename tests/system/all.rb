# ./dev system runs this once for each machine, which CHIRI_MACHINE names.
Dir[File.join(__dir__, "*_test.rb")].each { require _1 }
