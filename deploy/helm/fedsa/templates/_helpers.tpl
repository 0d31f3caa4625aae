{{/* Short enough to leave room for an agent's number and the revision in a 63-character name. */}}
{{- define "fedsa.name" -}}
{{ .Release.Name | replace "." "-" | trunc 40 | trimSuffix "-" }}
{{- end }}

{{/* Jobs cannot be changed, so other values make other Jobs. With the same spec they resume from the volume. */}}
{{- define "fedsa.revision" -}}
{{ list .Chart.Version (omit .Values "reader") | toJson | sha256sum | trunc 8 }}
{{- end }}

{{- define "fedsa.claim" -}}
{{ .Values.storage.existingClaim | default (printf "%s-runs" (include "fedsa.name" .)) }}
{{- end }}

{{- define "fedsa.secret" -}}
{{ .Values.credentialsSecret | default (printf "%s-credentials" .Release.Name) }}
{{- end }}

{{- define "fedsa.labels" -}}
app.kubernetes.io/name: fedsa
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "fedsa.retries" -}}
backoffLimit: {{ .Values.backoffLimit }}
podFailurePolicy:
  rules:
    - action: Ignore
      onPodConditions: [{type: DisruptionTarget}]
    # Bad input stays bad.
    - action: FailJob
      onExitCodes: {operator: In, values: [2]}
{{- end }}

{{- define "fedsa.pod" -}}
restartPolicy: Never
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "fedsa.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "fedsa.container" -}}
image: {{ required "give the image that you built: --set image=REGISTRY/fedsa:TAG" .Values.image | quote }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{ include "fedsa.confined" . }}
{{- end }}
