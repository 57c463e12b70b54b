{{/*
The leader adds hooks named *.auto.raypolicy.io to both configurations, as copies of the two mutating hooks
below, and narrows the one for pods. See webhook/registration/hooks.py.
*/}}

{{/* Takes a list of the chart's context and a path. */}}
{{- define "raypolicy.clientConfig" -}}
{{- $root := first . -}}
clientConfig:
  service: {name: raypolicy, namespace: {{ $root.Release.Namespace | quote }}, path: {{ last . }}, port: 443}
  {{- with $root.Values.tls.caBundle }}
  caBundle: {{ b64enc . }}
  {{- end }}
{{- end }}

{{- define "raypolicy.hook" -}}
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
matchPolicy: Equivalent
reinvocationPolicy: IfNeeded
{{ include "raypolicy.clientConfig" (list . "/mutate") }}
namespaceSelector:
  matchLabels:
    raypolicy.io/enabled: "true"
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ concat (list .Release.Namespace "kube-system") .Values.webhook.excludeNamespaces | uniq | toJson }}
{{- end }}

{{- define "raypolicy.policyHook" -}}
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: 10
{{ include "raypolicy.clientConfig" (list . "/validate-policy") }}
{{- end }}

{{- if and .Values.tls.caBundle (not .Values.tls.existingSecret) }}
{{- fail "tls.caBundle needs tls.existingSecret: without it raypolicy issues certificates from its own CA" }}
{{- end }}
{{- if and .Values.tls.existingSecret (not .Values.tls.caBundle) (not .Values.webhook.annotations) }}
{{- fail "the API server must trust tls.existingSecret: set tls.caBundle, or an injector's annotation in webhook.annotations" }}
{{- end }}

{{- if .Values.webhook.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Webhooks run in name order. After Kueue's, its default queue would look like the author's choice.
  name: 00-raypolicy
  labels:
    {{- include "raypolicy.labels" . | nindent 4 }}
  annotations:
    raypolicy.io/follow-policies: "true"
    {{- with .Values.webhook.annotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
webhooks:
  - name: pods.raypolicy.io
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    {{- toYaml .Values.webhook.pods | nindent 4 }}
    {{- include "raypolicy.hook" . | nindent 4 }}
  - name: clusters.raypolicy.io
    rules:
      - apiGroups: [ray.io]
        apiVersions: [v1]
        resources: [rayclusters, rayjobs, rayservices, raycronjobs]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    {{- toYaml .Values.webhook.clusters | nindent 4 }}
    {{- include "raypolicy.hook" . | nindent 4 }}
    # Updates that fail any of these go ahead without us, so also while we are down.
    matchConditions:
      - name: not-being-deleted
        expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
      - name: not-updated-by-kueue
        expression: {{ printf "oldObject == null || request.userInfo.username != %s" (toJson .Values.kueueUser) | quote }}
      # Any update through an older API version would erase the fields that only v1 has.
      - name: changes-more-than-scale-suspension-or-finalizers
        expression: |-
          request.requestKind.version != 'v1' ||
          {{- .Files.Get "files/changed.cel" | trim | nindent 10 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: 00-raypolicy
  labels:
    {{- include "raypolicy.labels" . | nindent 4 }}
  {{- with .Values.webhook.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  # A team's policy waits for us, or one that is past its limits could reach every replica during an outage.
  - name: team-policies.raypolicy.io
    failurePolicy: Fail
    rules:
      - apiGroups: [raypolicy.io]
        apiVersions: [v1]
        resources: [namespacedraypolicies]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    {{- include "raypolicy.policyHook" . | nindent 4 }}
    matchConditions:
      - name: changes-more-than-metadata
        expression: oldObject == null || object.metadata.generation != oldObject.metadata.generation
  # The platform's fail open, so that they never block an install or a repair. What gets past is refused at load.
  - name: policies.raypolicy.io
    failurePolicy: Ignore
    rules:
      - apiGroups: [raypolicy.io]
        apiVersions: [v1]
        resources: [raypolicies, raypolicyexceptions]
        operations: [CREATE, UPDATE]
        scope: Cluster
    {{- include "raypolicy.policyHook" . | nindent 4 }}
  - name: policy-files.raypolicy.io
    failurePolicy: Ignore
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    {{- include "raypolicy.policyHook" . | nindent 4 }}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    matchConditions:
      - name: holds-the-policies
        expression: {{ printf "object.metadata.?name.orValue('') == %s" (default "raypolicy-policies" .Values.policies.existingConfigMap | toJson) | quote }}
{{- end }}
