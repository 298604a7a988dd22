# promtool test rules deploy/alerts.test.yaml
#
# The clock starts at 0 and samples are a minute apart, so `_x20 1190x40` is a request at 19m50s,
# first scraped at 20m and never repeated. Queries on ALERTS check every rule at once, so an
# alert that should not be there fails the test too.
rule_files:
  - chart/files/alerts.yaml
evaluation_interval: 1m

tests:
  - name: one request fires at once, and resolves ten minutes later while its series lives on
    interval: 1m
    input_series:
      - &healthy
        series: proxywatch_capture_up{job="proxywatch", instance="10.0.0.1:9873", node="n1", namespace="proxywatch", pod="proxywatch-a", backend="ebpf"}
        values: 1x60
      - series: proxywatch_misroute_last_seen_timestamp_seconds{severity="error", node="n1", namespace="proxywatch", pod="proxywatch-a", source_kind="probe", source_namespace="shop", source_workload="Deployment/web", target_kind="loopback", cause="client_ignores_no_proxy"}
        values: &once _x20 1190x40
      - series: proxywatch_misroute_last_seen_timestamp_seconds{severity="error", node="n1", namespace="proxywatch", pod="proxywatch-a", source_kind="pod", source_namespace="ci", source_workload="Job/deploy", target_kind="api_server", cause="no_proxy_unset"}
        values: *once
      - series: proxywatch_misroute_last_seen_timestamp_seconds{severity="error", node="n1", namespace="proxywatch", pod="proxywatch-a", source_kind="host", source_workload="containerd.service", target_kind="service", cause="entry_missing"}
        values: *once
    alert_rule_test:
      - eval_time: 20m
        alertname: ProxywatchProbeMisrouted
        exp_alerts:
          - exp_labels: {severity: warning, source_namespace: shop, source_workload: Deployment/web}
            exp_annotations:
              summary: A kubelet probe is sent to the proxy.
              description: >-
                A probe or lifecycle hook of shop/Deployment/web went to the proxy in the last 10 minutes, so its result says nothing about the pod.
                Causes: client_ignores_no_proxy. Run: kubectl proxywatch report -n shop
      - eval_time: 20m
        alertname: ProxywatchAPIServerTrafficMisrouted
        exp_alerts:
          - exp_labels: {severity: warning, source_namespace: ci, source_workload: Job/deploy}
            exp_annotations:
              summary: Traffic for the Kubernetes API server is sent to the proxy.
              description: >-
                ci/Job/deploy asked the proxy for the API server in the last 10 minutes.
                Causes: no_proxy_unset. Run: kubectl proxywatch report -n ci
      - eval_time: 20m
        alertname: ProxywatchInternalTrafficMisrouted
        exp_alerts:
          - exp_labels: {severity: warning, source_workload: containerd.service}
            exp_annotations:
              summary: Cluster-internal traffic is sent to the proxy.
              description: >-
                containerd.service asked the proxy for an internal target in the last 10 minutes.
                Causes: entry_missing. Run: kubectl proxywatch report
    promql_expr_test:
      - {expr: ALERTS, eval_time: 19m, exp_samples: []}
      - {expr: count(ALERTS), eval_time: 29m, exp_samples: [{labels: "{}", value: 3}]}
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: a node whose clock is an hour slow or fast fires and resolves as any other does
    interval: 1m
    input_series:
      - *healthy
      - series: proxywatch_clock_seconds{instance="slow"}
        values: -3600+60x60
      - series: proxywatch_clock_seconds{instance="fast"}
        values: 3600+60x60
      - series: proxywatch_misroute_last_seen_timestamp_seconds{instance="slow", severity="error", source_kind="probe", source_workload="a"}
        values: _x20 -2410x40
      - series: proxywatch_misroute_last_seen_timestamp_seconds{instance="fast", severity="error", source_kind="probe", source_workload="b"}
        values: _x20 4790x40
      - series: proxywatch_fault_last_seen_timestamp_seconds{instance="slow", severity="error", fault="bypass", source_workload="c"}
        values: _x20 -2410+60x3 -2230x36
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 29m, exp_samples: [{labels: "{}", value: 3}]}
      - {expr: ALERTS, eval_time: 36m, exp_samples: []}

  - name: restarting the agent resolves nothing early
    interval: 1m
    input_series:
      - *healthy
      - series: proxywatch_misroute_last_seen_timestamp_seconds{severity="error", source_kind="probe", source_namespace="a", source_workload="Deployment/a", target_kind="loopback"}
        values: &restarted _x20 1190 stale
      - series: proxywatch_misroute_last_seen_timestamp_seconds{severity="error", source_kind="pod", source_namespace="b", source_workload="Deployment/b", target_kind="api_server"}
        values: *restarted
      - series: proxywatch_misroute_last_seen_timestamp_seconds{severity="error", source_kind="pod", source_namespace="c", source_workload="Deployment/c", target_kind="pod"}
        values: *restarted
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 29m, exp_samples: [{labels: "{}", value: 3}]}
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: a probe of the API server fires the probe alert alone
    interval: 1m
    input_series:
      - *healthy
      - series: proxywatch_misroute_last_seen_timestamp_seconds{severity="error", source_kind="probe", source_namespace="ops", source_workload="Deployment/operator", target_kind="api_server"}
        values: *once
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ProxywatchProbeMisrouted"}', value: 1}

  - name: a workload gives one alert, whatever its nodes, causes and targets, until its last node is fixed
    interval: 1m
    input_series:
      - *healthy
      - series: proxywatch_misroute_last_seen_timestamp_seconds{severity="error", node="n1", pod="proxywatch-a", source_kind="probe", source_namespace="logs", source_workload="DaemonSet/shipper", target_kind="loopback", cause="no_proxy_unset"}
        values: *once
      - series: proxywatch_misroute_last_seen_timestamp_seconds{severity="error", node="n2", pod="proxywatch-b", source_kind="probe", source_namespace="logs", source_workload="DaemonSet/shipper", target_kind="pod", cause="unknown"}
        values: &unfixed 0+60x60
      - series: proxywatch_misroute_last_seen_timestamp_seconds{severity="error", node="n1", pod="proxywatch-a", source_kind="pod", source_namespace="logs", source_workload="DaemonSet/shipper", target_kind="api_server", cause="no_proxy_unset"}
        values: *once
      - series: proxywatch_misroute_last_seen_timestamp_seconds{severity="error", node="n2", pod="proxywatch-b", source_kind="pod", source_namespace="logs", source_workload="DaemonSet/shipper", target_kind="api_server", cause="unknown"}
        values: *unfixed
      - series: proxywatch_misroute_last_seen_timestamp_seconds{severity="error", node="n1", pod="proxywatch-a", source_kind="pod", source_namespace="logs", source_workload="DaemonSet/shipper", target_kind="service", cause="no_proxy_unset"}
        values: *once
      - series: proxywatch_misroute_last_seen_timestamp_seconds{severity="error", node="n2", pod="proxywatch-b", source_kind="pod", source_namespace="logs", source_workload="DaemonSet/shipper", target_kind="node", cause="unknown"}
        values: *unfixed
    promql_expr_test:
      - expr: ALERTS
        eval_time: 20m
        exp_samples: &one_of_each
          - {labels: 'ALERTS{alertname="ProxywatchProbeMisrouted", alertstate="firing", severity="warning", source_namespace="logs", source_workload="DaemonSet/shipper"}', value: 1}
          - {labels: 'ALERTS{alertname="ProxywatchAPIServerTrafficMisrouted", alertstate="firing", severity="warning", source_namespace="logs", source_workload="DaemonSet/shipper"}', value: 1}
          - {labels: 'ALERTS{alertname="ProxywatchInternalTrafficMisrouted", alertstate="firing", severity="warning", source_namespace="logs", source_workload="DaemonSet/shipper"}', value: 1}
      - {expr: ALERTS, eval_time: 50m, exp_samples: *one_of_each}

  - name: namesakes in two namespaces, and the overflow series, each alert
    interval: 1m
    input_series:
      - *healthy
      - series: proxywatch_misroute_last_seen_timestamp_seconds{severity="error", source_kind="pod", source_namespace="dev", source_workload="Deployment/web", target_kind="service"}
        values: *once
      - series: proxywatch_misroute_last_seen_timestamp_seconds{severity="error", source_kind="pod", source_namespace="prod", source_workload="Deployment/web", target_kind="service"}
        values: *once
      - series: proxywatch_misroute_last_seen_timestamp_seconds{severity="error", source_kind="pod", source_namespace="_overflow", source_workload="_overflow", target_kind="service"}
        values: *once
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 20m, exp_samples: [{labels: "{}", value: 3}]}

  - name: external and allowed requests, a fallback back end and another job's outage fire nothing
    interval: 1m
    input_series:
      - series: proxywatch_capture_up{job="proxywatch", instance="10.0.0.1:9873", node="n1", backend="ebpf"}
        values: 0x20
      - series: proxywatch_capture_up{job="proxywatch", instance="10.0.0.1:9873", node="n1", backend="netfilter"}
        values: 1x20
      - series: proxywatch_requests_total{node="n1", verdict="external"}
        values: 0+100x20
      - series: proxywatch_requests_total{node="n1", verdict="allowed"}
        values: 0+100x20
      - series: up{job="proxywatch", instance="10.0.0.1:9873", node="n1"}
        values: 1x20
      - series: up{job="node-exporter", instance="10.0.0.1:9100", node="n1"}
        values: 0x20
      - series: kube_daemonset_status_desired_number_scheduled{namespace="proxywatch", daemonset="proxywatch"}
        values: 1x20
      - series: kube_daemonset_status_desired_number_scheduled{namespace="kube-system", daemonset="kube-proxy"}
        values: 2x20
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: an agent that cannot capture fires after five minutes, and resolves when it can
    interval: 1m
    input_series:
      - *healthy
      - series: proxywatch_capture_up{job="proxywatch", instance="10.0.0.2:9873", node="n2", namespace="proxywatch", pod="proxywatch-b", backend="ebpf"}
        values: 0x9 1x9
    alert_rule_test:
      - {eval_time: 4m, alertname: ProxywatchNotCapturing, exp_alerts: []}
      - eval_time: 5m
        alertname: ProxywatchNotCapturing
        exp_alerts: &n2_not_capturing
          - exp_labels: {severity: warning, node: n2, instance: "10.0.0.2:9873"}
            exp_annotations:
              summary: proxywatch is not capturing.
              description: The agent on n2 is down or cannot capture. Misrouted requests may go unnoticed.
      - {eval_time: 10m, alertname: ProxywatchNotCapturing, exp_alerts: []}

  - name: an agent in a crash loop is one unbroken alert
    interval: 1m
    input_series:
      - *healthy
      - series: proxywatch_capture_up{job="proxywatch", instance="10.0.0.2:9873", node="n2", backend="ebpf"}
        values: 0 stale 0 stale 0 stale
      - series: up{job="proxywatch", instance="10.0.0.2:9873", node="n2"}
        values: 1 0 1 0 1 0
    alert_rule_test:
      - {eval_time: 5m, alertname: ProxywatchNotCapturing, exp_alerts: *n2_not_capturing}

  - name: an agent that is down is known by its job, by its pod's label, or by having answered before
    interval: 1m
    input_series:
      - *healthy
      - series: up{job="monitoring/proxywatch", instance="10.0.0.2:9873"}
        values: 0x30
      - series: up{job="kubernetes-pods", instance="10.0.0.3:9873", app_kubernetes_io_name="proxywatch"}
        values: 0x30
      - series: up{job="agents", instance="10.0.0.4:9873"}
        values: 1 0x29
      - series: proxywatch_capture_up{job="agents", instance="10.0.0.4:9873", backend="ebpf"}
        values: 1 stale
      - series: up{job="kubernetes-pods", instance="10.244.0.7:8080", app_kubernetes_io_name="web"}
        values: 0x30
      - series: up{job="proxywatch", instance="10.0.0.1:9873", node="n1"}
        values: 1x30
      # All four are targets, so none is also reported as missing.
      - series: kube_daemonset_status_desired_number_scheduled{namespace="proxywatch", daemonset="proxywatch"}
        values: 4x30
    promql_expr_test:
      - expr: count by (alertname, alertstate, instance) (ALERTS)
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="ProxywatchNotCapturing", alertstate="firing", instance="10.0.0.2:9873"}', value: 1}
          - {labels: '{alertname="ProxywatchNotCapturing", alertstate="firing", instance="10.0.0.3:9873"}', value: 1}
          - {labels: '{alertname="ProxywatchNotCapturing", alertstate="firing", instance="10.0.0.4:9873"}', value: 1}

  - name: no agent is scraped at all
    interval: 1m
    input_series:
      - series: up{job="node-exporter", instance="10.0.0.1:9100"}
        values: 1x10
    alert_rule_test:
      - eval_time: 5m
        alertname: ProxywatchNotCapturing
        exp_alerts: &agents_missing
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: proxywatch is not capturing.
              description: Some or all agents are missing from Prometheus's scrapes. Misrouted requests may go unnoticed.

  - name: a node with no agent to scrape fires until the node is removed
    interval: 1m
    input_series:
      - *healthy
      - series: up{job="proxywatch", instance="10.0.0.1:9873", node="n1"}
        values: 1x20
      - series: kube_daemonset_status_desired_number_scheduled{namespace="proxywatch", daemonset="proxywatch"}
        values: 2x9 1x10
    alert_rule_test:
      - {eval_time: 5m, alertname: ProxywatchNotCapturing, exp_alerts: *agents_missing}
      - {eval_time: 10m, alertname: ProxywatchNotCapturing, exp_alerts: []}

  - name: one lost event fires for its node, and resolves when no more are lost
    interval: 1m
    input_series:
      - *healthy
      - series: proxywatch_events_lost_total{instance="10.0.0.1:9873", node="n1", namespace="proxywatch", pod="proxywatch-a"}
        values: 0x9 1x20
      # Old losses, then a restart.
      - series: proxywatch_events_lost_total{instance="10.0.0.2:9873", node="n2", namespace="proxywatch", pod="proxywatch-b"}
        values: 7x9 0x20
    alert_rule_test:
      - {eval_time: 9m, alertname: ProxywatchEventsLost, exp_alerts: []}
      - eval_time: 10m
        alertname: ProxywatchEventsLost
        exp_alerts:
          - exp_labels: {severity: info, node: n1, instance: "10.0.0.1:9873"}
            exp_annotations:
              summary: proxywatch lost capture events.
              description: The agent on n1 fell behind the kernel in the last 10 minutes. Its counts are too low, and it may have missed a misrouted request.
      - {eval_time: 21m, alertname: ProxywatchEventsLost, exp_alerts: []}

  - name: a bypass is one alert for each workload, on however many nodes
    interval: 1m
    input_series:
      - *healthy
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="error", node="n1", fault="bypass", cause="proxy_unset", source_kind="host", source_workload="containerd.service"}
        values: &twice _x19 1130 1190x40
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="error", node="n2", fault="bypass", cause="proxy_unset", source_kind="host", source_workload="containerd.service"}
        values: *twice
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="error", node="n1", fault="bypass", cause="client_ignores_variables", source_kind="pod", source_namespace="shop", source_workload="Deployment/cart"}
        values: *twice
    alert_rule_test:
      - eval_time: 20m
        alertname: ProxywatchProxyBypassed
        exp_alerts:
          - exp_labels: {severity: warning, source_workload: containerd.service}
            exp_annotations:
              summary: External traffic skips the proxy and fails.
              description: >-
                containerd.service keeps failing to reach an external host without the proxy.
                Causes: proxy_unset. Run: kubectl proxywatch report
          - exp_labels: {severity: warning, source_namespace: shop, source_workload: Deployment/cart}
            exp_annotations:
              summary: External traffic skips the proxy and fails.
              description: >-
                shop/Deployment/cart keeps failing to reach an external host without the proxy.
                Causes: client_ignores_variables. Run: kubectl proxywatch report -n shop
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 28m, exp_samples: [{labels: "{}", value: 2}]}
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: a proxy that is down for everyone is one alert, and a refused target is a suspicion
    interval: 1m
    input_series:
      - *healthy
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="error", node="n1", fault="proxy_failure", cause="proxy_unreachable", source_kind="host", source_workload="containerd.service"}
        values: *twice
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="error", node="n2", fault="proxy_failure", cause="proxy_unreachable", source_kind="pod", source_namespace="shop", source_workload="Deployment/web"}
        values: *twice
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="error", node="n1", fault="proxy_failure", cause="proxy_unreachable", source_kind="pod", source_namespace="ci", source_workload="Job/build"}
        values: *twice
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="warning", node="n1", fault="proxy_failure", cause="proxy_denied", source_kind="pod", source_namespace="shop", source_workload="Deployment/cart"}
        values: *twice
    alert_rule_test:
      - eval_time: 20m
        alertname: ProxywatchProxyUnusable
        exp_alerts:
          - exp_labels: {severity: warning, cause: proxy_unreachable}
            exp_annotations:
              summary: The proxy cannot be used.
              description: >-
                One or more sources kept failing to use the proxy (proxy_unreachable).
                Run: kubectl proxywatch report
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS)
        eval_time: 28m
        exp_samples:
          - {labels: '{alertname="ProxywatchProxyUnusable", severity="warning"}', value: 1}
          - {labels: '{alertname="ProxywatchSuspectedFault", severity="info"}', value: 1}
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: a sick proxy and one that wants NTLM are one alert each, whatever the number of workloads
    interval: 1m
    input_series:
      - *healthy
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="error", fault="proxy_failure", cause="proxy_failing", source_workload="a.service"}
        values: *twice
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="error", fault="proxy_failure", cause="proxy_failing", source_workload="b.service"}
        values: *twice
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="error", fault="proxy_failure", cause="proxy_auth_scheme", source_workload="a.service"}
        values: *twice
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="error", fault="proxy_failure", cause="proxy_auth_scheme", source_workload="b.service"}
        values: *twice
    promql_expr_test:
      - expr: count by (alertname, cause, source_workload) (ALERTS)
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ProxywatchProxyUnusable", cause="proxy_failing"}', value: 1}
          - {labels: '{alertname="ProxywatchProxyUnusable", cause="proxy_auth_scheme"}', value: 1}

  - name: a proxy setting that is one workload's own fault names that workload
    interval: 1m
    input_series:
      - *healthy
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="error", node="n1", fault="proxy_failure", cause="proxy_unreachable", source_kind="pod", source_namespace="ci", source_workload="Job/build"}
        values: *twice
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="error", node="n2", fault="proxy_failure", cause="proxy_unreachable", source_kind="pod", source_namespace="ci", source_workload="Job/build"}
        values: *twice
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="error", node="n1", fault="proxy_failure", cause="proxy_on_loopback", source_kind="pod", source_namespace="shop", source_workload="Deployment/web"}
        values: *twice
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="error", node="n1", fault="proxy_failure", cause="proxy_on_loopback", source_kind="pod", source_namespace="shop", source_workload="Deployment/cart"}
        values: *twice
    alert_rule_test:
      - eval_time: 20m
        alertname: ProxywatchProxyUnusable
        exp_alerts:
          - exp_labels: {severity: warning, cause: proxy_unreachable, source_namespace: ci, source_workload: Job/build}
            exp_annotations:
              summary: The proxy cannot be used.
              description: >-
                ci/Job/build kept failing to use the proxy (proxy_unreachable).
                Run: kubectl proxywatch report -n ci
          - exp_labels: {severity: warning, cause: proxy_on_loopback, source_namespace: shop, source_workload: Deployment/web}
            exp_annotations:
              summary: The proxy cannot be used.
              description: >-
                shop/Deployment/web kept failing to use the proxy (proxy_on_loopback).
                Run: kubectl proxywatch report -n shop
          - exp_labels: {severity: warning, cause: proxy_on_loopback, source_namespace: shop, source_workload: Deployment/cart}
            exp_annotations:
              summary: The proxy cannot be used.
              description: >-
                shop/Deployment/cart kept failing to use the proxy (proxy_on_loopback).
                Run: kubectl proxywatch report -n shop
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 28m, exp_samples: [{labels: "{}", value: 3}]}

  - name: a failure that does not last a minute fires nothing, even if another came long before
    interval: 1m
    input_series:
      - *healthy
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="error", fault="bypass", cause="proxy_unset", source_workload="containerd.service"}
        values: *once
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="error", fault="proxy_failure", cause="proxy_unreachable", source_workload="a.service"}
        values: _x19 1135 1190x40
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="error", fault="proxy_failure", cause="proxy_unreachable", source_workload="b.service"}
        values: _x5 290x14 1190x40
      - series: proxywatch_misroute_last_seen_timestamp_seconds{severity="warning", source_kind="pod", source_workload="Pod", target_kind="internal"}
        values: *once
    promql_expr_test:
      - {expr: "count_over_time(ALERTS[1h])", eval_time: 59m, exp_samples: []}

  - name: a pull that is retried every five minutes is one unbroken alert
    interval: 1m
    input_series:
      - *healthy
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="error", fault="bypass", cause="proxy_unset", source_workload="containerd.service"}
        values: _x5 290x4 590x4 890x4 1190x4 1490x4 1790x4
    promql_expr_test:
      - {expr: ALERTS, eval_time: 9m, exp_samples: []}
      - {expr: "sum(count_over_time(ALERTS[1h]))", eval_time: 34m, exp_samples: [{labels: "{}", value: 25}]}

  - name: warnings that go on fire only the info alert, once for each workload
    interval: 1m
    input_series:
      - *healthy
      - series: proxywatch_misroute_last_seen_timestamp_seconds{severity="warning", source_kind="pod", source_namespace="shop", source_workload="Deployment/web", target_kind="internal"}
        values: *unfixed
      - series: proxywatch_fault_last_seen_timestamp_seconds{severity="warning", fault="bypass", cause="proxy_unset", source_namespace="shop", source_workload="Deployment/web"}
        values: *unfixed
    alert_rule_test:
      - eval_time: 20m
        alertname: ProxywatchSuspectedFault
        exp_alerts:
          - exp_labels: {severity: info, source_namespace: shop, source_workload: Deployment/web}
            exp_annotations:
              summary: Something that may be a proxy fault keeps happening.
              description: >-
                shop/Deployment/web has a warning that recurs. It may be harmless, or meant.
                Run: kubectl proxywatch report -n shop
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 20m, exp_samples: [{labels: "{}", value: 1}]}
