{{- if not .Values.database.urlSecretRef.name }}
{{- $postgres := .Values.postgres }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "superagent.postgresName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "superagent.labels" (list . "postgres") | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ include "superagent.postgresName" . }}
  selector:
    matchLabels:
      {{- include "superagent.selectorLabels" (list . "postgres") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "superagent.selectorLabels" (list . "postgres") | nindent 8 }}
      {{- with $postgres.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "superagent.podSettings" (list . $postgres) | nindent 6 }}
      automountServiceAccountToken: false
      securityContext:
        {{- include "superagent.podSecurityContext" 999 | nindent 8 }}
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: postgres
          image: {{ printf "%s:%s" $postgres.image.repository $postgres.image.tag | quote }}
          imagePullPolicy: {{ $postgres.image.pullPolicy }}
          env:
            {{- /* A folder of its own: Postgres must own it, and a volume's root belongs to root. */}}
            - name: PGDATA
              value: /var/lib/postgresql/data/pgdata
            - name: POSTGRES_INITDB_ARGS
              value: --encoding=UTF8 --locale=C.UTF-8 --data-checksums
            - name: POSTGRES_DB
              value: superagent
            - name: POSTGRES_USER
              value: superagent
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: {{ include "superagent.postgresName" . }}
                  key: password
          ports:
            - name: postgres
              containerPort: 5432
          {{- /*
          Over TCP, since the first start runs a temporary server on the socket alone. There is no
          liveness probe, which could cut a long recovery short.
          */}}
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=superagent]
            periodSeconds: 2
            timeoutSeconds: 5
          {{- with $postgres.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            {{- include "superagent.containerSecurityContext" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: data
              mountPath: /var/lib/postgresql/data
            - name: socket
              mountPath: /var/run/postgresql
            - name: shared-memory
              mountPath: /dev/shm
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: socket
          emptyDir: {}
        - name: shared-memory
          emptyDir:
            medium: Memory
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $postgres.storage.className }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests:
            storage: {{ $postgres.storage.size }}
{{- end }}
