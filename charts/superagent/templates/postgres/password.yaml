{{- /*
A Job makes the password in the cluster, unless it exists. So rendering stays repeatable, and the
Secret, which Helm does not own, outlives the release together with the data.
*/}}
{{- if not .Values.database.urlSecretRef.name }}
{{- $name := printf "%s-password" (include "superagent.name" .) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "superagent.labels" (list . "password") | nindent 4 }}
  annotations:
    {{- include "superagent.hookAnnotations" 0 | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "superagent.labels" (list . "password") | nindent 4 }}
  annotations:
    {{- include "superagent.hookAnnotations" 0 | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "superagent.labels" (list . "password") | nindent 4 }}
  annotations:
    {{- include "superagent.hookAnnotations" 1 | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "superagent.labels" (list . "password") | nindent 4 }}
  annotations:
    {{- include "superagent.hookAnnotations" 2 | nindent 4 }}
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- include "superagent.selectorLabels" (list . "password") | nindent 8 }}
    spec:
      {{- include "superagent.podSettings" (list . .Values) | nindent 6 }}
      restartPolicy: Never
      serviceAccountName: {{ $name }}
      securityContext:
        {{- include "superagent.podSecurityContext" 65532 | nindent 8 }}
      containers:
        - name: password
          image: {{ include "superagent.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [ensure-password, --secret, {{ include "superagent.postgresName" . }}]
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            {{- include "superagent.containerSecurityContext" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
