# No image is published: build one from the Dockerfile and name it here.
image:
  repository: raypolicy
  tag: ""                    # default: the chart's appVersion
  digest: ""                 # sha256:...; used instead of the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Render the Namespace too. For `helm template` and Argo CD; `helm install` has --create-namespace.
createNamespace: false

# The CRDs for policies as resources. Uninstalling keeps them, and so every policy.
crds:
  install: true

# Changes to policy are picked up without a restart.
policies:
  shipped: true              # the files at the top of policies/
  files: {}                  # file name -> text: --set-file 'policies.files.gpu\.yaml=gpu.yaml'
  existingConfigMap: ""      # mount this ConfigMap instead of both

webhook:
  enabled: true              # false is the off switch: the pods stay and nothing calls them
  annotations: {}
  excludeNamespaces: []      # never mutated, whatever their labels; ours and kube-system always are
  clusters:                  # RayClusters, RayJobs, RayServices and RayCronJobs
    failurePolicy: Fail
    timeoutSeconds: 5
  pods:                      # those under enforce or require fail closed if either policy is Fail
    failurePolicy: Ignore
    timeoutSeconds: 3

# The leader audits stored objects, for OpenReports, metrics and each policy's status.
reports:
  enabled: true

# By default the replicas issue, share and renew their own certificate. See certs/ for the alternatives.
tls:
  existingSecret: ""         # holds tls.crt and tls.key
  caBundle: ""               # PEM text of its issuer, unless something else injects it
  clientCAConfigMap: ""      # holds ca.crt; callers must then present a certificate that it signed

# Kueue's own updates, made under this name, never reach the webhook.
kueueUser: system:serviceaccount:kueue-system:kueue-controller-manager
# The value of the KubeRay operator's --batch-scheduler, if it runs with one.
operatorScheduler: ""
logLevel: info
listenAddress: 0.0.0.0       # "::" where pods have only IPv6 addresses
ports:
  webhook: 8443
  metrics: 8080
# How long a stopping replica goes on answering, while the Service forgets it.
drainSeconds: 5

replicas: 2
# No CPU limit: a throttled webhook delays every pod that waits for it.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 512Mi}
podSecurityContext:          # on OpenShift, set the three IDs to null
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

# An empty list of peers allows every source, since an API server's address differs from cluster to cluster.
networkPolicy:
  enabled: false
  webhookFrom: []
  metricsFrom: []
  apiServerTo: []
  apiServerPorts: [443, 6443]

# Both need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# The Grafana dashboard, as a ConfigMap for Grafana's sidecar to find.
dashboard:
  enabled: false
  namespace: ""              # default: ours
  labels: {grafana_dashboard: "1"}
