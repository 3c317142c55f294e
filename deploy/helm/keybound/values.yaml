image:
  # Build the Dockerfile, and push it where your cluster can pull it.
  repository: keybound
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

upstream:
  # One of the two is required. A URL with a password belongs in a Secret.
  url: ""
  existingSecret: ""
  secretKey: url

# The policy file's text. Pass yours with --set-file policy=policy.yaml.
policy: |
  version: 1
  rules: []
# Overrides the policy's mode: audit, repair or enforce.
mode: ""

# Further flags of keybound serve, such as --sweep-every=1h.
extraArgs: []
# For TLS files.
extraVolumes: []
extraVolumeMounts: []

service:
  port: 6380

drainSeconds: 10

resources:
  requests: {cpu: 250m, memory: 128Mi}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
