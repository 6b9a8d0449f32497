# The operator's image, which also carries the daemon into Worker pods. Build it with `make images`.
image:
  repository: superagent
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# For the chart's own pods, such as [{name: registry}].
imagePullSecrets: []

# Every replica takes webhooks and runs sessions. Set 0 while restoring a backup.
replicas: 2

# A level, which filters may follow: "info,sqlx=debug".
logLevel: info
extraEnv: []

# PEM certificates that the operator trusts beside the public ones.
caBundle:
  configMapRef:
    name: ""
    key: ca.crt

resources:
  requests:
    cpu: 100m
    memory: 128Mi
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}

workers:
  # For Routers that name no image of their own.
  image: buildpack-deps:bookworm

crds:
  install: true

service:
  type: ClusterIP
  annotations: {}

# Exposes /hooks and nothing else.
ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecretName: ""
  annotations: {}

database:
  # A Secret with the URL of your own Postgres. Naming one turns the bundled server off.
  urlSecretRef:
    name: ""
    key: url

# The bundled server.
postgres:
  image:
    repository: postgres
    # A new major version cannot read the old one's files.
    tag: 17-bookworm
    pullPolicy: IfNotPresent
  # Fixed once installed. An empty className means the cluster's default.
  storage:
    size: 10Gi
    className: ""
  networkPolicy:
    enabled: true
  resources:
    requests:
      cpu: 100m
      memory: 256Mi
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podAnnotations: {}
