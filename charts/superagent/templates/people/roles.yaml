{{- /* These add to Kubernetes' own view, edit and admin, each of which includes the one before. */ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "superagent.name" . }}-aggregate-to-view
  labels:
    {{- include "superagent.labels" (list . "command-line") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [superagent.dev]
    resources: [routers, workers, threadsubscriptions, executors]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "superagent.name" . }}-user
  labels:
    {{- include "superagent.labels" (list . "command-line") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [superagent.dev]
    resources: [routers, workers, threadsubscriptions, executors]
    verbs: [get, list, watch]
  - apiGroups: [superagent.dev]
    resources: [workers, threadsubscriptions]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [superagent.dev]
    resources: [workers/log]
    verbs: [get]
  - apiGroups: [superagent.dev]
    resources: [routers/memory]
    verbs: [get, delete]
  - apiGroups: [superagent.dev]
    resources: [workers/send, workers/stop, workers/approve, executors/token, routers/link, routers/chat]
    verbs: [create]
  - apiGroups: [superagent.dev]
    resources: [executors]
    verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "superagent.name" . }}-aggregate-to-admin
  labels:
    {{- include "superagent.labels" (list . "command-line") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [superagent.dev]
    resources: [routers, executors]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [superagent.dev]
    resources: [executors/share, routers/ask]
    verbs: [create]
