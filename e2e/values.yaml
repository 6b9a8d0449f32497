# Selects the images that e2e/images loads into the local cluster.
image:
  repository: localhost/superagent
  tag: dev
  pullPolicy: Never
workers:
  image: localhost/toolchain:dev
  egress:
    - to: [{ipBlock: {cidr: 10.20.0.0/24}}]
postgres:
  image:
    repository: localhost/postgres
    tag: dev
    pullPolicy: Never
