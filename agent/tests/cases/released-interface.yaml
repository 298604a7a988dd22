# What users have written against. Add to it with each release. Change or remove an item only where
# users gain by it, and give the upgrade step in CHANGELOG.md.

# Each flag is also a PROXYWATCH_* variable and, except for config, a key of the config file.
commands:
  report: [
    namespace, kubeconfig, context, agent-selector, strict, max-nodes, service-cidr, pod-cidr,
    node-cidr, api-server, cluster-domain, internal, host-root, config, output, log-level,
    all-namespaces, since]
  run: [
    proxy, service-cidr, pod-cidr, node-cidr, api-server, cluster-domain, internal, listen, cgroup,
    backend, nflog-group, read-process, status-socket, node-name, kubeconfig, max-nodes,
    kubernetes-events, config, output, log-level, find-proxies, host-root, find-bypasses, print,
    findings, findings-retention]
  status: [
    status-socket, config, output, log-level]
  replay: [
    proxy, service-cidr, pod-cidr, node-cidr, api-server, cluster-domain, internal, node-name,
    config, output, log-level, find-proxies, host-root, print]
  explain: [
    client, pid, env-file, config, output, log-level]
  audit: [
    service-cidr, pod-cidr, node-cidr, api-server, cluster-domain, internal, node-name, kubeconfig,
    max-nodes, config, output, log-level, host-root, no-proxy, strict, cluster, context, namespace,
    all-namespaces]
  check: [
    service-cidr, pod-cidr, node-cidr, api-server, cluster-domain, internal, host-root, no-proxy,
    strict, config, output, log-level, exclude]

allow_rule:
  reason: why
  fault: [misroute, bypass, proxy_failure]
  source: {process: app, namespace: ci, workload: Deployment/web}
  target: db.ci.svc:5432
  kind: [unix_socket, loopback, api_server, service, node, pod, link_local, internal, short_name]
  proxy: 3128
  expires: "2030-01-31"

chart_values: [
  proxy, image, image.repository, image.tag, image.digest, image.pullPolicy, imagePullSecrets,
  serviceCIDR, podCIDR, nodeCIDR, apiServer, internal, clusterDomain, maxNodes, allow, backend,
  readProcess, nflogGroup, kubernetesEvents, output, logLevel, hostCgroup, hostCgroup.enabled,
  hostCgroup.path, raiseMemlockLimit, metrics, metrics.port, metrics.scrapeAnnotations, podMonitor,
  podMonitor.enabled, podMonitor.labels, podMonitor.interval, podMonitor.scrapeTimeout,
  podMonitor.relabelings, podMonitor.metricRelabelings, prometheusRule, prometheusRule.enabled,
  prometheusRule.labels, grafanaDashboard, grafanaDashboard.enabled, grafanaDashboard.namespace,
  grafanaDashboard.labels, grafanaDashboard.annotations, rbac, rbac.create, serviceAccount,
  serviceAccount.create, serviceAccount.name, serviceAccount.annotations, resources,
  podSecurityContext, securityContext, livenessProbe, readinessProbe, priorityClassName,
  tolerations, nodeSelector, affinity, dnsPolicy, dnsConfig, updateStrategy, podLabels,
  podAnnotations, extraArgs, extraEnv, nameOverride, fullnameOverride, findProxies,
  unconfinedSeccomp, openshift, rbac.readRoutes, findBypasses, print,
  prometheusRule.runbookURL, findings, findings.enabled, findings.retention]

metrics:
  proxywatch_requests_total: [verdict]
  proxywatch_misrouted_requests_total: [target_kind, source_kind, source_namespace, source_workload, cause, severity, outcome]
  proxywatch_misroute_last_seen_timestamp_seconds: [target_kind, source_kind, source_namespace, source_workload, cause, severity]
  proxywatch_unreadable_connections_total: [reason]
  proxywatch_events_lost_total: []
  proxywatch_clock_seconds: []
  proxywatch_folded_total: [table]
  proxywatch_captured_bytes_total: []
  proxywatch_capture_up: [backend]
  proxywatch_discovery_up: [source]
  proxywatch_build_info: [version]
  proxywatch_proxies: [origin]
  proxywatch_bypass_watch: [state]
  proxywatch_known_ranges: [kind]
  proxywatch_faults_total: [fault, cause, source_kind, source_namespace, source_workload, severity]
  proxywatch_fault_last_seen_timestamp_seconds: [fault, cause, source_kind, source_namespace, source_workload, severity]

alerts: [
  ProxywatchProbeMisrouted, ProxywatchAPIServerTrafficMisrouted, ProxywatchInternalTrafficMisrouted,
  ProxywatchNotCapturing, ProxywatchEventsLost, ProxywatchProxyBypassed, ProxywatchProxyUnusable,
  ProxywatchSuspectedFault]

routes: [/metrics, /healthz, /readyz]

# A finding with every field.
finding:
  fault: misroute
  severity: error
  time: "2026-01-02T03:04:05Z"
  node: n1
  count: 1
  protocol: http_connect
  proxy: 198.51.100.1:3128
  outcome: denied
  status: 403
  folded: true
  target:
    {kind: api_server, host: 10.96.0.1, port: 443, object: Service default/kubernetes,
     known_by: cluster, address: 203.0.113.7}
  source:
    {kind: probe, pid: 4711, process: helm, address: 10.244.0.7, namespace: ci, pod: web-x7k2p,
     container: main, workload: Deployment/web, probe: liveness, unit: a.service, pod_uid: u,
     container_id: c}
  diagnosis:
    {cause: entry_missing, client: go, certain: true, summary: s, fix: f,
     edits: [{op: add, variable: NO_PROXY, entry: e}], remarks: [r], changes: [{variable: NO_PROXY, value: v}],
     origin: {kind: config_map, name: egress}}

# The other values that its fields can have.
finding_values:
  /fault: [bypass, proxy_failure]
  /severity: [warning]
  /protocol: [http, socks4, socks5]
  /outcome: [forwarded, auth_required, failed, no_answer, timed_out, refused, unreachable, abandoned, no_such_name,
    not_tried]
  /target/kind: [unix_socket, loopback, service, node, pod, link_local, internal, short_name, external]
  /target/known_by: [flag, host_file, sender_environment, sender_list, well_known]
  /diagnosis/origin/kind: [env, secret, static_pod, outside_pod_spec, unit, parent_process]
  /source/kind: [pod, host, unknown]
  /source/probe: [readiness, startup, post_start, pre_stop]
  /source/workload: [Pod, Pod/runner, StaticPod/etcd, Job, kubelet.service]
  /diagnosis/cause: [
    unknown, proxy_set_elsewhere, client_ignores_no_proxy, variable_shadowed, no_proxy_unset,
    malformed_list, syntax_unsupported, spelling_differs, proxy_unset, client_ignores_variables,
    variable_not_read, list_too_broad, proxy_unreachable, proxy_on_loopback, proxy_scheme_wrong,
    proxy_auth_failed, proxy_denied, proxy_failing, proxy_auth_scheme, certificate_rejected,
    proxy_url_invalid]

status_fields: [
  /node, /backend, /ready, /not_ready_because, /events_lost, /findings/0/first_seen,
  /findings/0/last_seen, /findings/0/target/host, /unreadable/0/reason, /unreadable/0/count,
  /unreadable/0/proxy, /unreadable/0/source, /unreadable/0/first_seen, /unreadable/0/last_seen,
  /proxies, /requests, /known_ranges/service, /known_ranges/pod, /faults, /bypass_watch/state,
  /bypass_watch/not_counted, /allow_rules]

explain_fields: [/client, /versions, /route, /reason, /measured, /caveat]

explain_bypass_fields: [/bypass/cause, /bypass/summary, /bypass/fix, /bypass/edits, /bypass/changes]

audit_fields: [
  /processes, /containers, /with_proxy, /not_read, /no_proxy/value, /no_proxy/unserved/0/client,
  /no_proxy/unserved/0/reason, /findings/0/source, /findings/0/pids, /findings/0/misroutes/0/kind,
  /findings/0/misroutes/0/host, /findings/0/misroutes/0/port, /findings/0/misroutes/0/likely,
  /findings/0/misroutes/0/clients, /findings/0/misroutes/0/reason, /findings/0/flaws/0/cause,
  /findings/0/flaws/0/summary, /findings/0/flaws/0/fix, /bypasses/0/source, /bypasses/0/pids,
  /bypasses/0/scheme, /bypasses/0/cause, /bypasses/0/likely, /bypasses/0/summary, /bypasses/0/fix,
  /bypasses/0/changes, /findings/0/fix, /findings/0/changes, /findings/0/origin/kind, /no_proxy/jvm,
  /findings/0/severity, /findings/0/edits, /findings/0/problems/0/cause, /bypasses/0/severity,
  /no_proxy/kept, /no_proxy/notes, /not_judged/0/source, /not_judged/0/reason]

check_fields: [
  /files, /with_proxy, /not_read, /problems/0/file, /problems/0/line, /problems/0/severity,
  /problems/0/cause, /problems/0/summary, /problems/0/fix, /problems/0/affects, /problems/0/edits]
