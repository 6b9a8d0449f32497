apiVersion: v1
kind: Service
metadata:
  name: {{ include "superagent.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "superagent.labels" (list . "operator") | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "superagent.selectorLabels" (list . "operator") | nindent 4 }}
  ports:
    - name: http
      port: 8080
      targetPort: http
