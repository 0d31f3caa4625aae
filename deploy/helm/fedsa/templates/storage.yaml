{{- if not .Values.storage.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "fedsa.claim" . }}
  labels: {{- include "fedsa.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.storage.size }}}
{{- end }}
{{- if .Values.reader.enabled }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "fedsa.name" . }}-reader
  labels: {{- include "fedsa.labels" . | nindent 4 }}
spec:
  {{- include "fedsa.pod" . | nindent 2 }}
  terminationGracePeriodSeconds: 1
  containers:
    - name: reader
      image: {{ .Values.reader.image | quote }}
      command: [sleep, "86400"]
      {{- include "fedsa.confined" . | nindent 6 }}
      resources:
        limits: {cpu: 200m, memory: 64Mi}
      volumeMounts:
        - {name: runs, mountPath: /data, readOnly: true}
  volumes:
    - name: runs
      persistentVolumeClaim: {claimName: {{ include "fedsa.claim" . | quote }}}
{{- end }}
