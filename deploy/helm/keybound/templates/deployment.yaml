apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "keybound.name" . }}
  labels: {{- include "keybound.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{- include "keybound.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "keybound.labels" . | nindent 8 }}
      annotations:
        # A new policy rolls the pods, and a bad one stops the rollout at its first pod.
        checksum/policy: {{ .Values.policy | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 10 }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: keybound
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --policy=/etc/keybound/policy.yaml
            - --listen=:6380
            - --admin=:9380
            - --wait=10m
            - --drain-timeout={{ .Values.drainSeconds }}s
            {{- with .Values.mode }}
            - --mode={{ . }}
            {{- end }}
            {{- with .Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          env:
            - name: KEYBOUND_UPSTREAM
              {{- if .Values.upstream.existingSecret }}
              valueFrom:
                secretKeyRef: {name: {{ .Values.upstream.existingSecret | quote }}, key: {{ .Values.upstream.secretKey | quote }}}
              {{- else }}
              value: {{ required "set upstream.url or upstream.existingSecret" .Values.upstream.url | quote }}
              {{- end }}
          ports:
            - {name: redis, containerPort: 6380}
            - {name: admin, containerPort: 9380}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            # The Service goes on sending new clients for a moment after the pod is told to stop.
            preStop:
              sleep: {seconds: 5}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policy, mountPath: /etc/keybound, readOnly: true}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: policy
          configMap: {name: {{ include "keybound.name" . }}}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
