apiVersion: v1
kind: Service
metadata:
  name: {{ include "keybound.name" . }}
  labels: {{- include "keybound.labels" . | nindent 4 }}
spec:
  selector: {{- include "keybound.selector" . | nindent 4 }}
  ports:
    - {name: redis, port: {{ .Values.service.port }}, targetPort: redis}
---
# Each pod has findings of its own, so this name resolves to all of them.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "keybound.name" . }}-admin
  labels: {{- include "keybound.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "keybound.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: 9380, targetPort: admin}
