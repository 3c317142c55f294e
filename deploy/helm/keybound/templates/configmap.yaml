apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "keybound.name" . }}
  labels: {{- include "keybound.labels" . | nindent 4 }}
data:
  policy.yaml: {{ .Values.policy | toJson }}
