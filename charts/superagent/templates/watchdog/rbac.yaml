{{- /* docs/install.md gives the reason for each right. */ -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "superagent.name" . }}-watchdog
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "superagent.labels" (list . "watchdog") | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "superagent.name" . }}-watchdog
  labels:
    {{- include "superagent.labels" (list . "watchdog") | nindent 4 }}
rules:
  - apiGroups: [superagent.dev]
    resources: [routers, workers]
    verbs: [list, watch]
  - apiGroups: [superagent.dev]
    resources: [routers/status, workers/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [secrets, pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/log, namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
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
  name: {{ include "superagent.name" . }}-watchdog
  labels:
    {{- include "superagent.labels" (list . "watchdog") | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "superagent.name" . }}-watchdog
subjects:
  - kind: ServiceAccount
    name: {{ include "superagent.name" . }}-watchdog
    namespace: {{ .Release.Namespace | quote }}
