# Each key is a flag of `proxywatch run`; see `proxywatch run --help`. None has to be set: the agent
# finds the proxies, and reads the ranges and the API server's names from this node's own files.
listen: 127.0.0.1:9873
# proxy: proxy.corp.example:3128
# service-cidr: 10.96.0.0/12
# pod-cidr: 10.244.0.0/16
# node-cidr: 192.0.2.0/24
# api-server: api.corp.example:6443
