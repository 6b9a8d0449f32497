{{- if and .Values.postgres.networkPolicy.enabled (not .Values.database.urlSecretRef.name) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "superagent.postgresName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "superagent.labels" (list . "postgres") | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "superagent.selectorLabels" (list . "postgres") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        {{- range $component := list "operator" "watchdog" }}
        - podSelector:
            matchLabels:
              {{- include "superagent.selectorLabels" (list $ $component) | nindent 14 }}
        {{- end }}
      ports:
        - port: 5432
{{- end }}
