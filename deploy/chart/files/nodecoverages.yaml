apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodecoverages.proxywatch.io
spec:
  group: proxywatch.io
  scope: Cluster
  names: {kind: NodeCoverage, plural: nodecoverages, singular: nodecoverage}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Ready, type: boolean, jsonPath: .ready}
        - {name: Backend, type: string, jsonPath: .backend}
        - {name: Bypasses, type: string, jsonPath: .bypassWatch}
        - {name: Requests, type: integer, jsonPath: .requests}
        - {name: Watched, type: date, jsonPath: .watchedSince}
        - {name: Updated, type: date, jsonPath: .updatedAt}
        - {name: Proxies, type: string, jsonPath: .proxies, priority: 1}
      schema:
        openAPIV3Schema:
          description: What the agent on one node could and could not have seen.
          type: object
          properties:
            watchedSince: {type: string, format: date-time}
            updatedAt: {type: string, format: date-time}
            validUntil: {type: string, format: date-time, description: After this the record is stale.}
            backend: {type: string}
            ready: {type: boolean}
            notReadyBecause: {type: string}
            proxies: {type: array, items: {type: string}}
            bypassWatch: {type: string, description: How far the agent finds traffic that skips the proxy.}
            knowsRanges: {type: boolean}
            requests: {type: integer, description: How many requests it has judged.}
            eventsLost: {type: integer}
            blindSpots: {type: integer, description: How many senders have connections that it cannot read.}
            unstoredFaults: {type: integer, description: How many faults it has failed to store.}
            faults:
              type: array
              items: {type: object, x-kubernetes-preserve-unknown-fields: true}
              description: The faults of this node's own parts, and whether each has been mended here.
