{{- $caBundle := .Values.caBundle.configMapRef -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "superagent.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "superagent.labels" (list . "operator") | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "superagent.selectorLabels" (list . "operator") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "superagent.selectorLabels" (list . "operator") | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "superagent.podSettings" (list . .Values) | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "superagent.selectorLabels" (list . "operator") | nindent 14 }}
      serviceAccountName: {{ include "superagent.name" . }}
      securityContext:
        {{- include "superagent.podSecurityContext" 65532 | nindent 8 }}
      containers:
        - name: operator
          image: {{ include "superagent.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [operator]
          env:
            {{- if .Values.database.urlSecretRef.name }}
            - name: SUPERAGENT_DATABASE_URL
              valueFrom:
                secretKeyRef:
                  {{- toYaml .Values.database.urlSecretRef | nindent 18 }}
            {{- else }}
            - name: SUPERAGENT_DATABASE_URL
              value: postgres://superagent@{{ include "superagent.postgresName" . }}.{{ .Release.Namespace }}.svc:5432/superagent
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef:
                  name: {{ include "superagent.postgresName" . }}
                  key: password
            {{- end }}
            - name: SUPERAGENT_POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            - name: SUPERAGENT_URL
              value: {{ include "superagent.url" . }}
            {{- $exposed := and .Values.ingress.enabled .Values.ingress.executors }}
            {{- with .Values.publicURL | default (ternary (printf "https://%s" .Values.ingress.host) "" $exposed) }}
            - name: SUPERAGENT_PUBLIC_URL
              value: {{ . | quote }}
            {{- end }}
            - name: SUPERAGENT_DAEMON_IMAGE
              value: {{ include "superagent.image" . | quote }}
            - name: SUPERAGENT_DAEMON_PULL_POLICY
              value: {{ .Values.image.pullPolicy }}
            - name: SUPERAGENT_WORKER_IMAGE
              value: {{ .Values.workers.image | quote }}
            {{- with .Values.workers.packageHosts }}
            - name: SUPERAGENT_PACKAGE_HOSTS
              value: {{ join "," . | quote }}
            {{- end }}
            - name: SUPERAGENT_LOG
              value: {{ .Values.logLevel | quote }}
            {{- if $caBundle.name }}
            - name: SSL_CERT_FILE
              value: /etc/superagent/ca/ca.crt
            {{- /* The file alone would replace the public roots. */}}
            - name: SSL_CERT_DIR
              value: /etc/ssl/certs
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 1
            timeoutSeconds: 2
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            {{- include "superagent.containerSecurityContext" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if $caBundle.name }}
          volumeMounts:
            - name: ca-bundle
              mountPath: /etc/superagent/ca
              readOnly: true
      volumes:
        - name: ca-bundle
          configMap:
            name: {{ $caBundle.name | quote }}
            items:
              - key: {{ $caBundle.key | quote }}
                path: ca.crt
      {{- end }}
