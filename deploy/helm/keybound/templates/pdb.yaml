apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "keybound.name" . }}
  labels: {{- include "keybound.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "keybound.selector" . | nindent 6 }}
