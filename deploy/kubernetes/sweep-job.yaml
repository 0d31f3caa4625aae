# One sweep as an Indexed Job, a shard to each pod. Set the image, the spec and the arguments, then:
#
#   kubectl apply -f sweep-job.yaml
#   kubectl wait --for=condition=complete --timeout=24h job/fedsa-sweep
#
# The pods share one volume, and the last shard to end merges them all into /results/sweep. A pod that is evicted
# resumes from its ended cells.
apiVersion: v1
kind: ConfigMap
metadata:
  name: fedsa-sweep
data:
  spec.toml: |
    rounds = 2000
    method = "local-sa"
    step = { alpha = 0.1 }
    problem = { kind = "td", discount = 0.9, features = { random = 8 } }
    agents = [{ name = "site", garnet = { states = 30, actions = 2, branching = 3 } }]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: fedsa-sweep
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: fedsa-sweep
spec:
  completionMode: Indexed
  completions: 4 # the N of FEDSA_SHARD below
  parallelism: 4
  backoffLimit: 8
  podFailurePolicy:
    rules:
      # Bad input stays bad, and an eviction is no failure.
      - action: FailJob
        onExitCodes: { operator: In, values: [2] }
      - action: Ignore
        onPodConditions: [{ type: DisruptionTarget, status: "True" }]
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: sweep
          image: fedsa:0.1.0
          args: [sweep, /spec/spec.toml, --vary, "agents.count=1,4,16", --vary, "local_steps=10,100", --seeds, "32"]
          env:
            - name: INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: FEDSA_SHARD
              value: $(INDEX)/4
            - name: FEDSA_OUT
              value: /results/sweep
            - name: FEDSA_THREADS
              valueFrom:
                resourceFieldRef: { resource: limits.cpu }
          resources:
            requests: { cpu: "1", memory: 128Mi }
            limits: { cpu: "1", memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: spec, mountPath: /spec, readOnly: true }
            - { name: results, mountPath: /results }
      volumes:
        - name: spec
          configMap: { name: fedsa-sweep }
        - name: results
          persistentVolumeClaim: { claimName: fedsa-sweep }
