apiVersion: v2
name: fedsa
description: A fedsa coordinator, and those of its agents that run in the same cluster
type: application
version: 0.1.0
appVersion: 0.1.0
# For gRPC probes and pod failure policies.
kubeVersion: ">=1.27.0-0"
