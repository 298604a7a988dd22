apiVersion: v2
name: proxywatch
description: Finds cluster-internal traffic that is sent to a proxy, and says who sent it and why
type: application
version: 0.1.0
appVersion: "0.1.0"
keywords: [proxy, no_proxy, ebpf, monitoring]
annotations:
  licenses: MIT OR Apache-2.0
