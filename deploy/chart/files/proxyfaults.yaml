apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: proxyfaults.proxywatch.io
spec:
  group: proxywatch.io
  scope: Namespaced
  names: {kind: ProxyFault, plural: proxyfaults, singular: proxyfault}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Workload, type: string, jsonPath: .workload}
        - {name: Severity, type: string, jsonPath: .severity}
        - {name: Fault, type: string, jsonPath: .fault}
        - {name: Target, type: string, jsonPath: .target}
        - {name: Count, type: integer, jsonPath: .count}
        - {name: Last seen, type: date, jsonPath: .lastSeen}
        - {name: Cause, type: string, jsonPath: .cause, priority: 1}
        - {name: Nodes, type: string, jsonPath: .nodes, priority: 1}
        - {name: Fix, type: string, jsonPath: ".findings[0].diagnosis.fix", priority: 1}
      schema:
        openAPIV3Schema:
          description: One workload's proxy fault with one cause, as the agents have seen it.
          type: object
          properties:
            workload: {type: string, description: "The workload, the unit or the process."}
            container: {type: string}
            fault: {type: string, description: "misroute, bypass or proxy_failure."}
            cause: {type: string}
            severity: {type: string, description: The worst among its findings.}
            target: {type: string, description: The target of its latest request.}
            count: {type: integer, description: How many requests have failed.}
            recentCount:
              type: integer
              description: The count at lastSeen, with each request's weight halved every ten minutes.
            firstSeen: {type: string, format: date-time}
            lastSeen: {type: string, format: date-time}
            nodes:
              type: array
              items: {type: string}
              description: The nodes that saw it last, the latest first.
            hasMoreNodes: {type: boolean}
            cluster:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              description: The cluster's ranges and domain, for readers who may see only this namespace.
            findings:
              type: array
              items: {type: object, x-kubernetes-preserve-unknown-fields: true}
              description: The latest finding for each target, in the form that the agent prints.
