# A server in development: it compiles code under new names without end, and keeps restarting its workers.
# Prints its id, and runs until there is a file "end".
def reload(round)
  Object.send(:remove_const, :Page) if Object.const_defined?(:Page)
  names = Array.new(20) { "render_#{"part_" * 8}#{round}_#{_1}" }
  chain = names.each_cons(2).map { |outer, inner| "def #{outer} = #{inner}" }
  source = "class Page\n#{chain.join("\n")}\ndef #{names.last} = 20_000.times.sum { _1 * 3 }\nend"
  eval(source, TOPLEVEL_BINDING, "page.rb") # rubocop:disable Security/Eval
  Page.new.public_send(names.first)
end

def start_worker(round)
  fork do
    $0 = "worker #{round}"
    Thread.new { reload("worker#{round}") }.join
    round.odd? ? exit : Process.kill("KILL", Process.pid)
  end
end

puts Process.pid
$stdout.flush
1.step do |round|
  break if File.exist?("end")

  reload(round)
  Process.wait(start_worker(round / 5)) if (round % 5).zero?
  sleep 0.005
end
