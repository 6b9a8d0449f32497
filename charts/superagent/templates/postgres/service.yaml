{{- if not .Values.database.urlSecretRef.name }}
{{- /* Not headless: the name must resolve before the pod is ready, or resolvers cache the miss. */}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "superagent.postgresName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "superagent.labels" (list . "postgres") | nindent 4 }}
spec:
  selector:
    {{- include "superagent.selectorLabels" (list . "postgres") | nindent 4 }}
  ports:
    - name: postgres
      port: 5432
      targetPort: postgres
{{- end }}
