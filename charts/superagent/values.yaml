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

# It shares the operator's other settings.
watchdog:
  # 0 turns it off.
  replicas: 1
  resources:
    requests:
      cpu: 20m
      memory: 64Mi

workers:
  # For Routers that name no image of their own.
  image: buildpack-deps:bookworm
  # Worker pods reach DNS, the operator and public addresses. These NetworkPolicy egress rules add to that.
  egress: []
  # All that a speculative Worker may reach beside git, over HTTPS through the operator.
  packageHosts:
    - files.pythonhosted.org
    - index.crates.io
    - proxy.golang.org
    - pypi.org
    - registry.npmjs.org
    - static.crates.io
    - sum.golang.org

crds:
  install: true

service:
  type: ClusterIP
  annotations: {}

# Who may reach the operator with the command line. What each may then do is up to RBAC in their team's namespace.
commandLine:
  subjects:
    - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}

# Where machines outside the cluster reach the operator, if not at the Ingress's host.
publicURL: ""

# Exposes /hooks.
ingress:
  enabled: false
  # Also expose /daemon and /git, for Executors.
  executors: false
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
