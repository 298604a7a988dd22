# Fetches the URL given as argument.
require "net/http"

puts Net::HTTP.get_response(URI(ARGV.fetch(0))).code
