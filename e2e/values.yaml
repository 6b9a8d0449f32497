# Selects the images that e2e/images loads into the local cluster.
image:
  repository: localhost/superagent
  tag: dev
  pullPolicy: Never
workers:
  image: localhost/toolchain:dev
postgres:
  image:
    repository: localhost/postgres
    tag: dev
    pullPolicy: Never
