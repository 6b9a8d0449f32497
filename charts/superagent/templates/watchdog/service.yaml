{{- /* For `superagent ask`. */ -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "superagent.name" . }}-watchdog
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "superagent.labels" (list . "watchdog") | nindent 4 }}
spec:
  selector:
    {{- include "superagent.selectorLabels" (list . "watchdog") | nindent 4 }}
  ports:
    - name: http
      port: 8080
      targetPort: http
