# Alert rules for proxywatch; docs/runbook.md has an entry for each.
#
# The three misroute alerts split requests between them, so no request fires two. They read the
# last-seen gauge, because increase() cannot see a counter that is born at 1, and they read it over
# a range, so that restarting an agent does not resolve them.
#
# The next three fire only if the latest failure is a minute or more after an earlier one. A gauge
# keeps its value for an hour, so they take only values that were less than two minutes old.
groups:
  - name: proxywatch
    rules:
      # The last-seen gauges by Prometheus's own clock. Behind a proxy, a node's is often not set.
      - record: proxywatch:misroute_last_seen:seconds
        expr: |
          proxywatch_misroute_last_seen_timestamp_seconds + on (instance) group_left ()
            max by (instance) (timestamp(proxywatch_clock_seconds) - proxywatch_clock_seconds)
          or proxywatch_misroute_last_seen_timestamp_seconds

      - record: proxywatch:fault_last_seen:seconds
        expr: |
          proxywatch_fault_last_seen_timestamp_seconds + on (instance) group_left ()
            max by (instance) (timestamp(proxywatch_clock_seconds) - proxywatch_clock_seconds)
          or proxywatch_fault_last_seen_timestamp_seconds

      - alert: ProxywatchProbeMisrouted
        expr: |
          time() - max by (source_namespace, source_workload) (
            max_over_time(proxywatch:misroute_last_seen:seconds{severity="error", source_kind="probe"}[10m])
          ) < 600
        labels:
          severity: warning
        annotations:
          summary: A kubelet probe is sent to the proxy.
          description: >-
            A probe or lifecycle hook of
            {{ with $labels.source_namespace }}{{ . }}/{{ end }}{{ or $labels.source_workload "an unknown workload" }}
            went to the proxy in the last 10 minutes, so its result says nothing about the pod.
            Causes:{{ range printf `max by (cause) (max_over_time(proxywatch:misroute_last_seen:seconds{severity="error", source_kind="probe",
            source_namespace=%q, source_workload=%q}[10m])) > time() - 600`
            $labels.source_namespace $labels.source_workload | query | sortByLabel "cause" }} {{ .Labels.cause }}{{ end }}.
            Run: kubectl proxywatch report{{ with $labels.source_namespace }}{{ if ne . "_overflow" }} -n {{ . }}{{ end }}{{ end }}

      - alert: ProxywatchAPIServerTrafficMisrouted
        expr: |
          time() - max by (source_namespace, source_workload) (
            max_over_time(proxywatch:misroute_last_seen:seconds{severity="error", source_kind!="probe", target_kind="api_server"}[10m])
          ) < 600
        labels:
          severity: warning
        annotations:
          summary: Traffic for the Kubernetes API server is sent to the proxy.
          description: >-
            {{ with $labels.source_namespace }}{{ . }}/{{ end }}{{ or $labels.source_workload "An unknown source" }}
            asked the proxy for the API server in the last 10 minutes.
            Causes:{{ range printf `max by (cause) (max_over_time(proxywatch:misroute_last_seen:seconds{severity="error", source_kind!="probe", target_kind="api_server",
            source_namespace=%q, source_workload=%q}[10m])) > time() - 600`
            $labels.source_namespace $labels.source_workload | query | sortByLabel "cause" }} {{ .Labels.cause }}{{ end }}.
            Run: kubectl proxywatch report{{ with $labels.source_namespace }}{{ if ne . "_overflow" }} -n {{ . }}{{ end }}{{ end }}

      - alert: ProxywatchInternalTrafficMisrouted
        expr: |
          time() - max by (source_namespace, source_workload) (
            max_over_time(proxywatch:misroute_last_seen:seconds{severity="error", source_kind!="probe", target_kind!="api_server"}[10m])
          ) < 600
        labels:
          severity: warning
        annotations:
          summary: Cluster-internal traffic is sent to the proxy.
          description: >-
            {{ with $labels.source_namespace }}{{ . }}/{{ end }}{{ or $labels.source_workload "An unknown source" }}
            asked the proxy for an internal target in the last 10 minutes.
            Causes:{{ range printf `max by (cause) (max_over_time(proxywatch:misroute_last_seen:seconds{severity="error", source_kind!="probe", target_kind!="api_server",
            source_namespace=%q, source_workload=%q}[10m])) > time() - 600`
            $labels.source_namespace $labels.source_workload | query | sortByLabel "cause" }} {{ .Labels.cause }}{{ end }}.
            Run: kubectl proxywatch report{{ with $labels.source_namespace }}{{ if ne . "_overflow" }} -n {{ . }}{{ end }}{{ end }}

      - alert: ProxywatchProxyBypassed
        expr: |
          max_over_time((max by (source_namespace, source_workload) (
            proxywatch:fault_last_seen:seconds{severity="error", fault="bypass"}
          ) > time() - 120)[10m:10s])
          -
          min_over_time((max by (source_namespace, source_workload) (
            proxywatch:fault_last_seen:seconds{severity="error", fault="bypass"}
          ) > time() - 120)[10m:10s])
          >= 60
        labels:
          severity: warning
        annotations:
          summary: External traffic skips the proxy and fails.
          description: >-
            {{ with $labels.source_namespace }}{{ . }}/{{ end }}{{ or $labels.source_workload "An unknown source" }}
            keeps failing to reach an external host without the proxy.
            Causes:{{ range printf `max by (cause) (max_over_time(proxywatch:fault_last_seen:seconds{severity="error", fault="bypass",
            source_namespace=%q, source_workload=%q}[10m])) > time() - 600`
            $labels.source_namespace $labels.source_workload | query | sortByLabel "cause" }} {{ .Labels.cause }}{{ end }}.
            Run: kubectl proxywatch report{{ with $labels.source_namespace }}{{ if ne . "_overflow" }} -n {{ . }}{{ end }}{{ end }}

      # A proxy that is down or sick, or a password that has expired, hits every workload at once.
      # Those causes give one alert without a workload as soon as a second workload has them.
      - alert: ProxywatchProxyUnusable
        expr: |
          count by (cause) (
            max_over_time((max by (cause, source_namespace, source_workload) (
              proxywatch:fault_last_seen:seconds{severity="error", cause=~"proxy_unreachable|proxy_failing|proxy_auth_.*"}
            ) > time() - 120)[10m:10s])
            -
            min_over_time((max by (cause, source_namespace, source_workload) (
              proxywatch:fault_last_seen:seconds{severity="error", cause=~"proxy_unreachable|proxy_failing|proxy_auth_.*"}
            ) > time() - 120)[10m:10s])
            >= 60
          ) > 1
          or on (cause)
          max_over_time((max by (cause, source_namespace, source_workload) (
            proxywatch:fault_last_seen:seconds{severity="error", fault="proxy_failure"}
          ) > time() - 120)[10m:10s])
          -
          min_over_time((max by (cause, source_namespace, source_workload) (
            proxywatch:fault_last_seen:seconds{severity="error", fault="proxy_failure"}
          ) > time() - 120)[10m:10s])
          >= 60
        labels:
          severity: warning
        annotations:
          summary: The proxy cannot be used.
          description: >-
            {{ with $labels.source_namespace }}{{ . }}/{{ end }}{{ or $labels.source_workload "One or more sources" }}
            kept failing to use the proxy ({{ $labels.cause }}).
            Run: kubectl proxywatch report{{ with $labels.source_namespace }}{{ if ne . "_overflow" }} -n {{ . }}{{ end }}{{ end }}

      - alert: ProxywatchSuspectedFault
        expr: |
          max_over_time((max by (source_namespace, source_workload) (
            {__name__=~"proxywatch:(misroute|fault)_last_seen:seconds", severity="warning"}
          ) > time() - 120)[10m:10s])
          -
          min_over_time((max by (source_namespace, source_workload) (
            {__name__=~"proxywatch:(misroute|fault)_last_seen:seconds", severity="warning"}
          ) > time() - 120)[10m:10s])
          >= 60
        labels:
          severity: info
        annotations:
          summary: Something that may be a proxy fault keeps happening.
          description: >-
            {{ with $labels.source_namespace }}{{ . }}/{{ end }}{{ or $labels.source_workload "An unknown source" }}
            has a warning that recurs. It may be harmless, or meant.
            Run: kubectl proxywatch report{{ with $labels.source_namespace }}{{ if ne . "_overflow" }} -n {{ . }}{{ end }}{{ end }}

      # In order: an agent says that it does not capture; one cannot be scraped, and is known by its
      # labels or by having answered before; kube-state-metrics counts more nodes that should run an
      # agent than there are scrape targets; no agent is scraped at all.
      - alert: ProxywatchNotCapturing
        expr: |
          max by (node, instance) (proxywatch_capture_up) == 0
          or
          max by (node, instance) (
            up{job=~".*proxywatch.*"}
            or up{app_kubernetes_io_name="proxywatch"}
            or (up and on (job, instance) last_over_time(proxywatch_capture_up[6h]))
          ) == 0
          or
          sum(max by (namespace, daemonset) (kube_daemonset_status_desired_number_scheduled{daemonset=~".*proxywatch.*"}))
            > count(count by (instance) (
              up{job=~".*proxywatch.*"}
              or up{app_kubernetes_io_name="proxywatch"}
              or (up and on (job, instance) last_over_time(proxywatch_capture_up[6h]))
            ))
          or
          absent(proxywatch_capture_up)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: proxywatch is not capturing.
          description: >-
            {{ with or $labels.node $labels.instance }}The agent on {{ . }} is down or cannot capture.
            {{- else }}Some or all agents are missing from Prometheus's scrapes.{{ end }}
            Misrouted requests may go unnoticed.

      - alert: ProxywatchEventsLost
        expr: |
          sum by (node, instance) (increase(proxywatch_events_lost_total[10m])) > 0
        labels:
          severity: info
        annotations:
          summary: proxywatch lost capture events.
          description: >-
            The agent on {{ or $labels.node $labels.instance }} fell behind the kernel in the last
            10 minutes. Its counts are too low, and it may have missed a misrouted request.
