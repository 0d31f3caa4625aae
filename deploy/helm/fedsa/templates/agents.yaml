{{- range $number, $agent := .Values.agents }}
{{- $own := merge (dict) (deepCopy $agent) (deepCopy $.Values.agent) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "fedsa.name" $ }}-agent-{{ $number }}-{{ include "fedsa.revision" $ }}
  labels:
    {{- include "fedsa.labels" $ | nindent 4 }}
    app.kubernetes.io/component: agent
spec:
  {{- include "fedsa.retries" $ | nindent 2 }}
  template:
    metadata:
      labels:
        {{- include "fedsa.labels" $ | nindent 8 }}
        app.kubernetes.io/component: agent
      annotations:
        fedsa/agent: {{ $own.name | quote }}
    spec:
      {{- include "fedsa.pod" $ | nindent 6 }}
      nodeSelector: {{ toJson $own.nodeSelector }}
      tolerations: {{ toJson $own.tolerations }}
      containers:
        - name: agent
          {{- include "fedsa.container" $ | nindent 10 }}
          args:
            - agent
            - --invite=/invite/invite
            - --coordinator={{ include "fedsa.name" $ }}-coordinator:{{ $.Values.service.port }}
            - --wait={{ $own.wait }}
            {{- with $own.table }}
            - {{ printf "--data=/table/%s" (base .) | quote }}
            {{- end }}
            {{- range $own.args }}
            - {{ quote . }}
            {{- end }}
          resources: {{ toJson $own.resources }}
          volumeMounts:
            - {name: invite, mountPath: /invite, readOnly: true}
            {{- with $own.table }}
            - {name: table, mountPath: {{ printf "/table/%s" (base .) | quote }}, subPath: {{ quote . }}, readOnly: true}
            {{- end }}
      volumes:
        - name: invite
          secret:
            secretName: {{ include "fedsa.secret" $ | quote }}
            defaultMode: 0440
            items: [{key: {{ printf "%s.invite" $own.name | quote }}, path: invite}]
        {{- if $own.table }}
        {{- $volume := deepCopy $own.volume }}
        {{- /* Otherwise the kubelet would hand the site's files to fsGroup. */}}
        {{- with $volume.persistentVolumeClaim }}{{ $_ := set . "readOnly" true }}{{ end }}
        - {{ set $volume "name" "table" | toJson }}
        {{- end }}
{{- end }}
