#!/bin/sh
# Has Prometheus ask for the URL given as argument, through the proxy that its configuration names.
# It asks for a list of targets at once, whereas its first scrape would come seconds later.
set -eu
cat >"$HOME/prometheus.yaml" <<END
scrape_configs:
  - job_name: fetch
    http_sd_configs: [{url: "$1", proxy_url: "${http_proxy:?}"}]
END
exec prometheus --config.file "$HOME/prometheus.yaml" --web.listen-address 127.0.0.1:0 \
  --storage.tsdb.path "$(mktemp -d "$HOME/data.XXXXXX")"
