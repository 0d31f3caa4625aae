# Built from deploy/Dockerfile, and pushed where the cluster can pull it.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The text of the spec: --set-file spec=spec.toml
spec: ""
# The files that the spec shares with all agents, by name: --set-file 'files.policy\.csv=policy.csv'
files: {}
# Overrides of the spec, as KEY=VALUE.
set: []

# A Secret with the files that `fedsa invite` wrote [default: RELEASE-credentials]. An agent mounts only its own.
credentialsSecret: ""

# The agents that run here. Others may join from outside through the Service.
agents: []
#  - name: icy                   # as in the spec
#    table: icy.csv              # the one file of the volume that it sees; none for garnet and linear agents
#    volume:                     # any kind of volume
#      persistentVolumeClaim: {claimName: icy-tables}
#    args: [--share-values, label]
#    nodeSelector: {site: north} # this, tolerations and resources override those under `agent`

coordinator:
  # How long to wait for an absent agent.
  wait: 1h
  # Serve the live page and /metrics on the pod's port 7680. No Service leads there.
  http: false
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {cpu: "2", memory: 2Gi}
  nodeSelector: {}
  tolerations: []

agent:
  # How long to keep dialling.
  wait: 1h
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {cpu: "2", memory: 2Gi}
  nodeSelector: {}
  tolerations: []

# How often a pod that was killed or gave up is replaced. Evictions do not count.
backoffLimit: 10

service:
  type: ClusterIP
  port: 7600

# The volume for checkpoints and results. It outlives the release.
storage:
  size: 1Gi
  className: ""
  existingClaim: ""

# A pod with a shell on that volume, for `kubectl cp`.
reader:
  enabled: false
  image: busybox:1.37
