{{- /* docs/install.md gives the reason for each right. */ -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "superagent.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "superagent.labels" (list . "operator") | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "superagent.name" . }}
  labels:
    {{- include "superagent.labels" (list . "operator") | nindent 4 }}
rules:
  - apiGroups: [superagent.dev]
    resources: [routers]
    verbs: [list, watch]
  - apiGroups: [superagent.dev]
    resources: [workers, threadsubscriptions, executors]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [superagent.dev]
    resources: [routers/status, workers/status, threadsubscriptions/status, executors/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, create, delete]
  - apiGroups: [""]
    resources: [podtemplates, namespaces]
    verbs: [get]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    resourceNames: [superagent-speculative, superagent-workers]
    verbs: [create, patch]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [get, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "superagent.name" . }}
  labels:
    {{- include "superagent.labels" (list . "operator") | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "superagent.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "superagent.name" . }}
    namespace: {{ .Release.Namespace | quote }}
