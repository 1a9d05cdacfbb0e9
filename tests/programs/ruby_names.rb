# Calls `spin` from methods that were defined in unusual ways. Each comment gives the caller's name.
# rubocop:disable Style/CommentedKeyword
def spin
  count = 0
  count += 1 while count < 300_000
  Object.new
end

class Base
  def original = spin # Base#original
  def hidden = spin # Base#hidden
  def self.build = spin # Base.build
end

module Donor
  def gift = spin # Taker#taken
  def shared = spin # Donor#shared
end

module Front
  def unused = nil
end

class Child < Base
  prepend Front
  include Donor
  alias nickname original
  alias second_nickname nickname
  alias borrowed shared
  private :hidden
  class << self
    alias make build
  end
  def original = nil
  def first = spin # Child#first
  alias again first
  def removed = spin # Child#kept
  alias kept removed
  remove_method :removed
  def undefined = spin # Child#still_there
  alias still_there undefined
  undef undefined
end

class Taker
  define_method(:taken, Donor.instance_method(:gift))
end

module Loud
  refine(String) { def shout = spin } # #<refinement:String>#shout
  refine(Comparable) { def whisper = spin } # #<refinement:Comparable>#whisper
end
using Loud

nameless = Module.new { def mixed_in = spin } # #<Module>#mixed_in
def nameless.direct = spin # #<Module>.direct

class List < Array
  define_method(:visit, Array.instance_method(:each_index))
end

%i[second_nickname borrowed hidden again kept still_there].each { Child.new.__send__(_1) }
Child.make
Taker.new.taken
"a".shout
1.whisper
Object.new.extend(nameless).mixed_in
nameless.direct
List[1].visit { spin } # block in <main>
# rubocop:enable Style/CommentedKeyword
