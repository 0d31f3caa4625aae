{{- $name := include "fedsa.name" . -}}
{{- $revision := include "fedsa.revision" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-spec-{{ $revision }}
  labels: {{- include "fedsa.labels" . | nindent 4 }}
immutable: true
# As bytes, so that the files keep their digests whatever their encoding.
binaryData:
  spec.toml: {{ required "give the spec: --set-file spec=spec.toml" .Values.spec | b64enc }}
  {{- range $file, $content := .Values.files }}
  {{ $file | quote }}: {{ $content | b64enc | quote }}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-coordinator
  labels: {{- include "fedsa.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "fedsa.labels" . | nindent 4 }}
    app.kubernetes.io/component: coordinator
  ports:
    - {name: agents, port: {{ .Values.service.port }}, targetPort: agents}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-coordinator-{{ $revision }}
  labels:
    {{- include "fedsa.labels" . | nindent 4 }}
    app.kubernetes.io/component: coordinator
spec:
  {{- include "fedsa.retries" . | nindent 2 }}
  template:
    metadata:
      labels:
        {{- include "fedsa.labels" . | nindent 8 }}
        app.kubernetes.io/component: coordinator
      {{- if .Values.coordinator.http }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7680"
      {{- end }}
    spec:
      {{- include "fedsa.pod" . | nindent 6 }}
      nodeSelector: {{ toJson .Values.coordinator.nodeSelector }}
      tolerations: {{ toJson .Values.coordinator.tolerations }}
      containers:
        - name: coordinator
          {{- include "fedsa.container" . | nindent 10 }}
          args:
            - coordinator
            - /job/{{ $name }}
            - --listen=0.0.0.0:7600
            - --health=0.0.0.0:7601
            - --credentials=/credentials
            - --wait={{ .Values.coordinator.wait }}
            {{- if .Values.coordinator.http }}
            - --http=0.0.0.0:7680
            {{- end }}
            {{- range .Values.set }}
            - {{ printf "--set=%s" . | quote }}
            {{- end }}
          ports:
            - {name: agents, containerPort: 7600}
            - {name: health, containerPort: 7601}
            {{- if .Values.coordinator.http }}
            - {name: http, containerPort: 7680}
            {{- end }}
          startupProbe: {grpc: {port: 7601}, periodSeconds: 1, failureThreshold: 600}
          readinessProbe: {grpc: {port: 7601}, timeoutSeconds: 5}
          livenessProbe: {grpc: {port: 7601}, timeoutSeconds: 5, failureThreshold: 6}
          resources: {{ toJson .Values.coordinator.resources }}
          volumeMounts:
            - {name: runs, mountPath: /data}
            - {name: job, mountPath: /job/{{ $name }}, readOnly: true}
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - name: runs
          persistentVolumeClaim: {claimName: {{ include "fedsa.claim" . | quote }}}
        - name: job
          configMap: {name: {{ $name }}-spec-{{ $revision }}}
        - name: credentials
          secret: {secretName: {{ include "fedsa.secret" . | quote }}, defaultMode: 0440}
