# Fetches the URL given as argument.
use strict;
use warnings;

use LWP::UserAgent;

print LWP::UserAgent->new(env_proxy => 1, timeout => 5)->get($ARGV[0])->status_line, "\n";
