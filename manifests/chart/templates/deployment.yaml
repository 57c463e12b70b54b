{{- $image := .Values.image -}}
{{- $version := ternary (printf "@%s" $image.digest) (printf ":%s" (default .Chart.AppVersion $image.tag)) (ne $image.digest "") -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "raypolicy.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # A new replica that does not become ready leaves every old one serving.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "raypolicy.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "raypolicy.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: raypolicy
      # Kubernetes would describe the Service in RAYPOLICY_PORT, which is also the variable for --port.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 25 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if get $.Values $field }}
      {{- pick $.Values $field | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      # Preferred only, so that a cluster of one node still gets both replicas.
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "raypolicy.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: raypolicy
          image: {{ print $image.repository $version | quote }}
          imagePullPolicy: {{ $image.pullPolicy }}
          args:
            - serve
            - --policies=/etc/raypolicy/policies
            - {{ print "--host=" .Values.listenAddress | quote }}
            - --port={{ .Values.ports.webhook }}
            - --metrics-port={{ .Values.ports.metrics }}
            - --log-level={{ .Values.logLevel }}
            - --drain-seconds={{ .Values.drainSeconds }}
            - {{ print "--kueue-user=" .Values.kueueUser | quote }}
            {{- if .Values.tls.existingSecret }}
            - --cert-dir=/etc/raypolicy/tls
            {{- else }}
            - --cert-secret=raypolicy-tls
            {{- end }}
            {{- if .Values.tls.clientCAConfigMap }}
            - --client-ca=/etc/raypolicy/client-ca/ca.crt
            {{- end }}
            {{- if not .Values.reports.enabled }}
            - --no-reports
            {{- end }}
            {{- with .Values.operatorScheduler }}
            - --operator-scheduler={{ . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.name}
            - name: POD_UID
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.uid}
          ports:
            - {name: webhook, containerPort: {{ .Values.ports.webhook }}}
            - {name: metrics, containerPort: {{ .Values.ports.metrics }}}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          # Shows invalid policies in `kubectl describe pod`.
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policies, mountPath: /etc/raypolicy/policies, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.tls.existingSecret }}
            - {name: tls, mountPath: /etc/raypolicy/tls, readOnly: true}
            {{- end }}
            {{- if .Values.tls.clientCAConfigMap }}
            - {name: client-ca, mountPath: /etc/raypolicy/client-ca, readOnly: true}
            {{- end }}
      volumes:
        - name: policies
          configMap:
            name: {{ default "raypolicy-policies" .Values.policies.existingConfigMap | quote }}
        # Python loads a private key only from a file; this keeps that file off the node's disk.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 8Mi}
        {{- with .Values.tls.existingSecret }}
        - name: tls
          secret:
            secretName: {{ quote . }}
            defaultMode: 288  # 0440
        {{- end }}
        {{- with .Values.tls.clientCAConfigMap }}
        - name: client-ca
          configMap:
            name: {{ quote . }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "raypolicy.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "raypolicy.selector" . | nindent 6 }}
