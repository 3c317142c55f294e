# keybound beside an application, which reaches it on the pod's loopback.
#
#   kubectl create configmap keybound --from-file=policy.yaml
#   kubectl create secret generic keybound --from-literal=url=redis://keybound:PASSWORD@redis:6379
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
    spec:
      # With restartPolicy: Always (Kubernetes 1.29 on), keybound is ready before
      # the application starts, and stops after it.
      initContainers:
        - name: keybound
          image: keybound:0.1.0
          restartPolicy: Always
          args: [serve, --policy=/etc/keybound/policy.yaml, "--listen=127.0.0.1:6380", "--admin=:9380", --wait=10m]
          env:
            - name: KEYBOUND_UPSTREAM
              valueFrom:
                secretKeyRef: {name: keybound, key: url}
          ports:
            - {name: keybound-admin, containerPort: 9380}
          # There is no readiness probe: whether the pod can serve without Redis
          # is for the application to say.
          startupProbe:
            httpGet: {path: /readyz, port: 9380}
            periodSeconds: 1
            failureThreshold: 600
          livenessProbe:
            httpGet: {path: /healthz, port: 9380}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 64Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: policy, mountPath: /etc/keybound, readOnly: true}
      containers:
        - name: app
          image: your-application
          env:
            - {name: REDIS_URL, value: "redis://127.0.0.1:6380"}
      volumes:
        - name: policy
          configMap: {name: keybound}
