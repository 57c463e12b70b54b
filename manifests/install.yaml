# Written by scripts/render from manifests/chart. Do not edit.
---
# Source: raypolicy/templates/namespace.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: "raypolicy-system"
  labels:
    app.kubernetes.io/name: raypolicy
    app.kubernetes.io/version: "0.2.0"
    pod-security.kubernetes.io/enforce: restricted

---
# Source: raypolicy/templates/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: raypolicy
  namespace: "raypolicy-system"
  labels:
    app.kubernetes.io/name: raypolicy
    app.kubernetes.io/version: "0.2.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: raypolicy

---
# Source: raypolicy/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: raypolicy
  namespace: "raypolicy-system"
  labels:
    app.kubernetes.io/name: raypolicy
    app.kubernetes.io/version: "0.2.0"
---
# Source: raypolicy/templates/policies.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: raypolicy-policies
  namespace: "raypolicy-system"
  labels:
    app.kubernetes.io/name: raypolicy
    app.kubernetes.io/version: "0.2.0"
  annotations:
    # Flux would take a policy's own substitutions for its variables, and blank them.
    kustomize.toolkit.fluxcd.io/substitute: disabled
data:
  autoscaled-workers.yaml: |
    # yaml-language-server: $schema=../docs/policy.schema.json
    #
    # The autoscaler scales down by telling a worker's raylet to exit. Under Kubernetes' default of
    # Always, the container would start again in place and rejoin as a node that nobody asked for.
    apiVersion: raypolicy.io/v1
    kind: RayPolicy
    metadata:
      name: autoscaled-workers
    spec:
      priority: -100
      defaults:
        groups:
          - select: {role: worker, autoscaling: true}
            template:
              spec:
                restartPolicy: Never
  autoscaler-options.yaml: |
    # yaml-language-server: $schema=../docs/policy.schema.json
    #
    # Options for the autoscaler, on clusters whose author has turned it on. This reaches the clusters
    # of RayJobs too, whose authors often have no way to set them.
    apiVersion: raypolicy.io/v1
    kind: RayPolicy
    metadata:
      name: autoscaler-options
    spec:
      priority: -100
      defaults:
        spec:
          autoscalerOptions:
            # Ray's own 60 s often drops a worker between two stages of a job, and a new one has to
            # pull a large image.
            idleTimeoutSeconds: 120
            # Conservative would limit pending workers to the number that are running.
            upscalingMode: Default
  node-labels.yaml: |
    # yaml-language-server: $schema=../docs/policy.schema.json
    #
    # Ray's label_selector sees only a group's labels, and Kubernetes sees only its nodeSelector. Each
    # entry copies one of Kubernetes' well-known labels to whichever side lacks it. The key is the same
    # on both sides, so a group is pinned to nodes only if its author used that very key.
    apiVersion: raypolicy.io/v1
    kind: RayPolicy
    metadata:
      name: node-labels
    spec:
      priority: -100
      match:
        rayVersion: ">=2.51"  # the first release that scales by label selector
      defaults:
        labelSelectors:
          - {rayLabel: topology.kubernetes.io/zone, nodeLabel: topology.kubernetes.io/zone}
          - {rayLabel: node.kubernetes.io/instance-type, nodeLabel: node.kubernetes.io/instance-type}
          - {rayLabel: kubernetes.io/arch, nodeLabel: kubernetes.io/arch}

---
# Source: raypolicy/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: raypolicy
  labels:
    app.kubernetes.io/name: raypolicy
    app.kubernetes.io/version: "0.2.0"
rules:
  # Policies match on a namespace's labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # To leave out what the API server would refuse in a pod, and to size gangs as it will size their pods.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [raypolicy.io]
    resources: [raypolicies, namespacedraypolicies, raypolicyexceptions]
    verbs: [list, watch]
  - apiGroups: [raypolicy.io]
    resources: [raypolicies/status, namespacedraypolicies/status, raypolicyexceptions/status]
    verbs: [patch]
  # Gangs are sized from their clusters.
  - apiGroups: [ray.io]
    resources: [rayclusters]
    verbs: [get, list, watch]
  # An update through ray.io/v1alpha1 lacks the newer fields, which are read from the stored object.
  - apiGroups: [ray.io]
    resources: [rayjobs, rayservices]
    verbs: [get]
  # To know which fields the installed KubeRay has.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [rayclusters.ray.io, rayjobs.ray.io, rayservices.ray.io, raycronjobs.ray.io]
    verbs: [get]
  - apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io, scheduling.k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch, create, update, patch, delete]
  # To report a queue that does not exist.
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, create, patch]
  # An Event needs its object's uid, which a new object gets only after admission.
  - apiGroups: [ray.io]
    resources: [rayjobs, rayservices, raycronjobs]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  # The leader audits stored objects, and keeps one Report in each namespace.
  - apiGroups: [ray.io]
    resources: [rayjobs, rayservices, raycronjobs]
    verbs: [watch]
  - apiGroups: [openreports.io]
    resources: [reports]
    verbs: [create]
  - apiGroups: [openreports.io]
    resources: [reports]
    resourceNames: [raypolicy]
    verbs: [get, list, watch, update, delete]
  # To keep the hooks in step with the policies, and the caBundle current.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [00-raypolicy]
    verbs: [get, list, watch, update, patch]
  # Some clusters let only those who may delete an object give it an owner.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [00-raypolicy]
    verbs: [delete]
  # To tell whether a request's user is KubeRay's operator.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
# Source: raypolicy/templates/user-roles.yaml
# For people. The chart binds these to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: raypolicy-admin
  labels:
    app.kubernetes.io/name: raypolicy
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [raypolicy.io]
    resources: [raypolicies, namespacedraypolicies, raypolicyexceptions]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# Source: raypolicy/templates/user-roles.yaml
# Bind it in a team's namespace. It is no part of `edit`, or whoever a team's limit binds could remove it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: raypolicy-author
  labels:
    app.kubernetes.io/name: raypolicy
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [raypolicy.io]
    resources: [namespacedraypolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# Source: raypolicy/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: raypolicy-view
  labels:
    app.kubernetes.io/name: raypolicy
    app.kubernetes.io/version: "0.2.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [raypolicy.io]
    resources: [raypolicies, namespacedraypolicies, raypolicyexceptions]
    verbs: [get, list, watch]
  - apiGroups: [openreports.io]
    resources: [reports]
    resourceNames: [raypolicy]
    verbs: [get, list, watch]
  # For `raypolicy status`.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [raypolicy-replicas]
    verbs: [get]

---
# Source: raypolicy/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: raypolicy
  labels:
    app.kubernetes.io/name: raypolicy
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: raypolicy}
subjects:
  - {kind: ServiceAccount, name: raypolicy, namespace: "raypolicy-system"}
---
# Source: raypolicy/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: raypolicy
  namespace: "raypolicy-system"
  labels:
    app.kubernetes.io/name: raypolicy
    app.kubernetes.io/version: "0.2.0"
# Kubernetes cannot limit `create` to one name.
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [raypolicy, raypolicy-replicas]
    verbs: [get, update, patch]
  # The last good version of each policy file.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [raypolicy-last-good]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [raypolicy-tls]
    verbs: [get, update, patch]
---
# Source: raypolicy/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: raypolicy
  namespace: "raypolicy-system"
  labels:
    app.kubernetes.io/name: raypolicy
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: raypolicy}
subjects:
  - {kind: ServiceAccount, name: raypolicy, namespace: "raypolicy-system"}

---
# Source: raypolicy/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: raypolicy
  namespace: "raypolicy-system"
  labels:
    app.kubernetes.io/name: raypolicy
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: raypolicy
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: metrics, port: 8080, targetPort: metrics}

---
# Source: raypolicy/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: raypolicy
  namespace: "raypolicy-system"
  labels:
    app.kubernetes.io/name: raypolicy
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 2
  # A new replica that does not become ready leaves every old one serving.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: raypolicy
  template:
    metadata:
      labels:
        app.kubernetes.io/name: raypolicy
        app.kubernetes.io/version: 0.2.0
    spec:
      serviceAccountName: raypolicy
      # Kubernetes would describe the Service in RAYPOLICY_PORT, which is also the variable for --port.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      # Preferred only, so that a cluster of one node still gets both replicas.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: raypolicy
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: raypolicy
      containers:
        - name: raypolicy
          image: "raypolicy:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --policies=/etc/raypolicy/policies
            - "--host=0.0.0.0"
            - --port=8443
            - --metrics-port=8080
            - --log-level=info
            - --drain-seconds=5
            - "--kueue-user=system:serviceaccount:kueue-system:kueue-controller-manager"
            - --cert-secret=raypolicy-tls
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.name}
            - name: POD_UID
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.uid}
          ports:
            - {name: webhook, containerPort: 8443}
            - {name: metrics, containerPort: 8080}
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
            limits:
              memory: 512Mi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policies, mountPath: /etc/raypolicy/policies, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: policies
          configMap:
            name: "raypolicy-policies"
        # Python loads a private key only from a file; this keeps that file off the node's disk.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 8Mi}
---
# Source: raypolicy/templates/registration.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Webhooks run in name order. After Kueue's, its default queue would look like the author's choice.
  name: 00-raypolicy
  labels:
    app.kubernetes.io/name: raypolicy
    app.kubernetes.io/version: "0.2.0"
  annotations:
    raypolicy.io/follow-policies: "true"
webhooks:
  - name: pods.raypolicy.io
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    failurePolicy: Ignore
    timeoutSeconds: 3
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: {name: raypolicy, namespace: "raypolicy-system", path: /mutate, port: 443}
    namespaceSelector:
      matchLabels:
        raypolicy.io/enabled: "true"
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["raypolicy-system","kube-system"]
  - name: clusters.raypolicy.io
    rules:
      - apiGroups: [ray.io]
        apiVersions: [v1]
        resources: [rayclusters, rayjobs, rayservices, raycronjobs]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    failurePolicy: Fail
    timeoutSeconds: 5
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: {name: raypolicy, namespace: "raypolicy-system", path: /mutate, port: 443}
    namespaceSelector:
      matchLabels:
        raypolicy.io/enabled: "true"
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["raypolicy-system","kube-system"]
    # Updates that fail any of these go ahead without us, so also while we are down.
    matchConditions:
      - name: not-being-deleted
        expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
      - name: not-updated-by-kueue
        expression: "oldObject == null || request.userInfo.username != \"system:serviceaccount:kueue-system:kueue-controller-manager\""
      # Any update through an older API version would erase the fields that only v1 has.
      - name: changes-more-than-scale-suspension-or-finalizers
        expression: |-
          request.requestKind.version != 'v1' ||
          oldObject == null || !has(object.spec) || !has(oldObject.spec) ||
          ![["kubectl.kubernetes.io/last-applied-configuration"]].all(c0,
          [[dyn([])]].all(c1,
          [[0,1,2]].all(c2,
          [["suspend","jobTemplate","rayClusterSpec","rayClusterConfig","headGroupSpec","workerGroupSpecs","submitterPodTemplate"]].all(c3,
          [["limits","requests","overhead"]].all(c4,
          [[dyn([]), dyn({}), dyn(""), dyn(false), dyn(0)]].all(c5,
          [[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,32,33,34,35,36,37,38,39,40,41,42,43,44,45,46,47,48,49,50,51,52,53,54,55,56,57,58,59,60,61,62,63]].all(c6,
          [[0,1,2,3]].all(c7,
          [["divisor"]].all(c8,
          [[dyn([]), dyn({}), dyn(""), dyn(false), dyn(0), dyn("0")]].all(c9,
          [["value","readOnly","subPath","hostPort","name"]].all(c10,
          [["status"]].all(c11,
          [["labels","annotations","name","namespace"]].all(c12,
          [[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15]].all(c13,
          [["targetPort"]].all(c14,
          [["metadata","spec"]].all(c15,
          [["rayVersion","headServiceAnnotations","metadata","clusterSelector","shutdownAfterJobFinishes","runtimeEnvYAML","entrypoint","jobId","serveConfigV2","excludeHeadPodFromServeSvc"]].all(c16,
          [[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,32,33,34,35,36,37,38,39,40,41,42,43,44,45,46,47,48,49,50,51,52,53,54,55,56,57,58,59,60,61,62,63,64,65,66,67,68,69,70,71,72,73,74,75,76,77,78,79,80,81,82,83,84,85,86,87,88,89,90,91,92,93,94,95,96,97,98,99,100,101,102,103,104,105,106,107,108,109,110,111,112,113,114,115,116,117,118,119,120,121,122,123,124,125,126,127,128,129,130,131,132,133,134,135,136,137,138,139,140,141,142,143,144,145,146,147,148,149,150,151,152,153,154,155,156,157,158,159,160,161,162,163,164,165,166,167,168,169,170,171,172,173,174,175,176,177,178,179,180,181,182,183,184,185,186,187,188,189,190,191,192,193,194,195,196,197,198,199,200,201,202,203,204,205,206,207,208,209,210,211,212,213,214,215,216,217,218,219,220,221,222,223,224,225,226,227,228,229,230,231,232,233,234,235,236,237,238,239,240,241,242,243,244,245,246,247,248,249,250,251,252,253,254,255,256,257,258,259,260,261,262,263,264,265,266,267,268,269,270,271,272,273,274,275,276,277,278,279,280,281,282,283,284,285,286,287,288,289,290,291,292,293,294,295,296,297,298,299,300,301,302,303,304,305,306,307,308,309,310,311,312,313,314,315,316,317,318,319,320,321,322,323,324,325,326,327,328,329,330,331,332,333,334,335,336,337,338,339,340,341,342,343,344,345,346,347,348,349,350,351,352,353,354,355,356,357,358,359,360,361,362,363,364,365,366,367,368,369,370,371,372,373,374,375,376,377,378,379,380,381,382,383,384,385,386,387,388,389,390,391,392,393,394,395,396,397,398,399,400,401,402,403,404,405,406,407,408,409,410,411,412,413,414,415,416,417,418,419,420,421,422,423,424,425,426,427,428,429,430,431,432,433,434,435,436,437,438,439,440,441,442,443,444,445,446,447,448,449,450,451,452,453,454,455,456,457,458,459,460,461,462,463,464,465,466,467,468,469,470,471,472,473,474,475,476,477,478,479,480,481,482,483,484,485,486,487,488,489,490,491,492,493,494,495,496,497,498,499,500,501]].all(c17,
          [["replicas","scaleStrategy","suspend"]].all(c18,
          [["initialDelaySeconds"]].all(c19,
          [["resources","imagePullPolicy","workingDir","stdin","tty"]].all(c20,
          [[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31]].all(c21,
          [["medium","readOnly"]].all(c22,
          [["key","value","effect"]].all(c23,
          [["nodeSelector","hostNetwork","hostIPC","hostPID","serviceAccountName","priorityClassName","schedulerName"]].all(c24,
          [["metadata"]].all(c25,
          [["rayStartParams","labels","resources","serviceType"]].all(c26,
          [
            [oldObject, object].map(o, [o.spec.?jobTemplate.orValue(o.spec)].map(own,
              [own.?rayClusterSpec.orValue(own.?rayClusterConfig.orValue(own))].map(cluster, dyn({
                'annotations': dyn(o.metadata.?annotations.orValue({})),
                'labels': dyn(o.metadata.?labels.orValue({})),
                'owners': dyn(o.metadata.?ownerReferences.orValue([])),
                'specs': dyn([o.spec, own, cluster]),
                'groups': dyn(
                  [cluster.?headGroupSpec.orValue(null), dyn({'template': own.?submitterPodTemplate.orValue(null)})]
                  + [cluster.?workerGroupSpecs.orValue([])].map(g, type(g) == list ? g : [g])[0])
              }))[0])[0])
          ].all(pair, [
            size(pair[0].groups) * 800 <= 900000
            && pair[0].groups.map(g, g.?template.?spec.orValue({})).map(pod,
              800 + 450 * size(pod.?volumes.orValue([]) + pod.?tolerations.orValue([]))
              + (pod.?containers.orValue([]) + pod.?initContainers.orValue([])).map(c, 1000
                + 60 * (size(c.?resources.?limits.orValue({}))
                  + size(c.?resources.?requests.orValue({})))
                + 450 * size(c.?env.orValue([]) + c.?volumeMounts.orValue([]) + c.?ports.orValue([]))).sum()
            ).sum() <= 900000
          ].all(affordable,
            [pair[0]].all(a0, [pair[1]].all(b0,
              type(a0) == map && type(b0) == map
              && b0.all(k0, k0 in a0 || b0[k0] in (c1))
              && a0.all(k0, k0 in b0 && a0[k0] == b0[k0] || (!(k0 in b0) ? a0[k0] in (c1) : [a0[k0]].all(a1, [b0[k0]].all(b1,
                k0 in ["annotations"] && type(a1) == map && type(b1) == map
                && b1.all(k1, k1 in a1 || k1 in c0 || b1[k1] in (c1))
                && a1.all(k1, k1 in b1 && a1[k1] == b1[k1] || k1 in c0 || (!(k1 in b1) ? a1[k1] in (c1) : false))
                || k0 in ["specs"] && type(a1) == list && type(b1) == list && size(a1) == size(b1) && size(a1) <= 3
                && c2.all(i1, i1 >= size(a1) || a1[i1] == b1[i1] || [a1[i1]].all(a2, [b1[i1]].all(b2,
                  type(a2) == map && type(b2) == map
                  && b2.all(k2, k2 in a2 || k2 in c3 || b2[k2] in (k2 in c16 ? c5 : c1))
                  && a2.all(k2, k2 in b2 && a2[k2] == b2[k2] || k2 in c3 || (!(k2 in b2) ? a2[k2] in (k2 in c16 ? c5 : c1) : [a2[k2]].all(a3, [b2[k2]].all(b3,
                    k2 in ["autoscalerOptions"] && type(a3) == map && type(b3) == map
                    && b3.all(k3, k3 in a3 || b3[k3] in (c1))
                    && a3.all(k3, k3 in b3 && a3[k3] == b3[k3] || (!(k3 in b3) ? a3[k3] in (c1) : [a3[k3]].all(a4, [b3[k3]].all(b4,
                      k3 in ["resources"] && type(a4) == map && type(b4) == map
                      && b4.all(k4, k4 in a4 || b4[k4] in (k4 in c4 ? c5 : c1))
                      && a4.all(k4, k4 in b4 && a4[k4] == b4[k4] || (!(k4 in b4) ? a4[k4] in (k4 in c4 ? c5 : c1) : [a4[k4]].all(a5, [b4[k4]].all(b5,
                        k4 in ["limits","requests","overhead"] && type(a5) == map && type(b5) == map
                        && b5.all(k5, k5 in a5 || b5[k5] in (c1))
                        && a5.all(k5, k5 in b5 && a5[k5] == b5[k5] || (!(k5 in b5) ? a5[k5] in (c1) : [a5[k5]].all(a6, [b5[k5]].all(b6,
                          [a6, b6].all(q, type(q) == int || type(q) == string && q.matches('^[0-9]*[.]?[0-9]+([mkMGT]|[KMGT]i)?$'))
                          && quantity(string(a6)).compareTo(quantity(string(b6))) == 0))))))))
                      || k3 in ["env","volumeMounts"] && type(a4) == list && type(b4) == list && size(a4) == size(b4) && size(a4) <= 64
                      && (size(a4) <= 4 ? c7 : c6).all(i4, i4 >= size(a4) || a4[i4] == b4[i4] || [a4[i4]].all(a5, [b4[i4]].all(b5,
                        type(a5) == map && type(b5) == map
                        && b5.all(k5, k5 in a5 || b5[k5] in (k5 in c10 ? c5 : c1))
                        && a5.all(k5, k5 in b5 && a5[k5] == b5[k5] || (!(k5 in b5) ? a5[k5] in (k5 in c10 ? c5 : c1) : [a5[k5]].all(a6, [b5[k5]].all(b6,
                          k5 in ["valueFrom"] && type(a6) == map && type(b6) == map
                          && b6.all(k6, k6 in a6 || b6[k6] in (c1))
                          && a6.all(k6, k6 in b6 && a6[k6] == b6[k6] || (!(k6 in b6) ? a6[k6] in (c1) : [a6[k6]].all(a7, [b6[k6]].all(b7,
                            k6 in ["resourceFieldRef"] && type(a7) == map && type(b7) == map
                            && b7.all(k7, k7 in a7 || b7[k7] in (k7 in c8 ? c9 : c1))
                            && a7.all(k7, k7 in b7 && a7[k7] == b7[k7] || (!(k7 in b7) ? a7[k7] in (k7 in c8 ? c9 : c1) : [a7[k7]].all(a8, [b7[k7]].all(b8,
                              k7 in ["sizeLimit","divisor","size"] && [a8, b8].all(q, type(q) == int || type(q) == string && q.matches('^[0-9]*[.]?[0-9]+([mkMGT]|[KMGT]i)?$'))
                              && quantity(string(a8)).compareTo(quantity(string(b8))) == 0)))))))))))))))))))
                    || k2 in ["serveService"] && type(a3) == map && type(b3) == map
                    && b3.all(k3, k3 in a3 || k3 in c11 || b3[k3] in (k3 in c15 ? c5 : c1))
                    && a3.all(k3, k3 in b3 && a3[k3] == b3[k3] || k3 in c11 || (!(k3 in b3) ? a3[k3] in (k3 in c15 ? c5 : c1) : [a3[k3]].all(a4, [b3[k3]].all(b4,
                      k3 in ["metadata"] && type(a4) == map && type(b4) == map
                      && b4.all(k4, k4 in a4 || b4[k4] in (k4 in c12 ? c5 : c1))
                      && a4.all(k4, k4 in b4 && a4[k4] == b4[k4] || (!(k4 in b4) ? a4[k4] in (k4 in c12 ? c5 : c1) : false))
                      || k3 in ["spec"] && type(a4) == map && type(b4) == map
                      && b4.all(k4, k4 in a4 || b4[k4] in (c1))
                      && a4.all(k4, k4 in b4 && a4[k4] == b4[k4] || (!(k4 in b4) ? a4[k4] in (c1) : [a4[k4]].all(a5, [b4[k4]].all(b5,
                        k4 in ["ports"] && type(a5) == list && type(b5) == list && size(a5) == size(b5) && size(a5) <= 16
                        && (size(a5) <= 4 ? c7 : c13).all(i5, i5 >= size(a5) || a5[i5] == b5[i5] || [a5[i5]].all(a6, [b5[i5]].all(b6,
                          type(a6) == map && type(b6) == map
                          && b6.all(k6, k6 in a6 || b6[k6] in (k6 in c14 ? c5 : c1))
                          && a6.all(k6, k6 in b6 && a6[k6] == b6[k6] || (!(k6 in b6) ? a6[k6] in (k6 in c14 ? c5 : c1) : false))))))))))))))))))))
                || k0 in ["groups"] && type(a1) == list && type(b1) == list && size(a1) == size(b1) && size(a1) <= 502
                && (size(a1) <= 4 ? c7 : c17).all(i1, i1 >= size(a1) || a1[i1] == b1[i1] || [a1[i1]].all(a2, [b1[i1]].all(b2,
                  type(a2) == map && type(b2) == map
                  && b2.all(k2, k2 in a2 || k2 in c18 || b2[k2] in (k2 in c26 ? c5 : c1))
                  && a2.all(k2, k2 in b2 && a2[k2] == b2[k2] || k2 in c18 || (!(k2 in b2) ? a2[k2] in (k2 in c26 ? c5 : c1) : [a2[k2]].all(a3, [b2[k2]].all(b3,
                    k2 in ["headService"] && type(a3) == map && type(b3) == map
                    && b3.all(k3, k3 in a3 || k3 in c11 || b3[k3] in (k3 in c15 ? c5 : c1))
                    && a3.all(k3, k3 in b3 && a3[k3] == b3[k3] || k3 in c11 || (!(k3 in b3) ? a3[k3] in (k3 in c15 ? c5 : c1) : [a3[k3]].all(a4, [b3[k3]].all(b4,
                      k3 in ["metadata"] && type(a4) == map && type(b4) == map
                      && b4.all(k4, k4 in a4 || b4[k4] in (k4 in c12 ? c5 : c1))
                      && a4.all(k4, k4 in b4 && a4[k4] == b4[k4] || (!(k4 in b4) ? a4[k4] in (k4 in c12 ? c5 : c1) : false))
                      || k3 in ["spec"] && type(a4) == map && type(b4) == map
                      && b4.all(k4, k4 in a4 || b4[k4] in (c1))
                      && a4.all(k4, k4 in b4 && a4[k4] == b4[k4] || (!(k4 in b4) ? a4[k4] in (c1) : [a4[k4]].all(a5, [b4[k4]].all(b5,
                        k4 in ["ports"] && type(a5) == list && type(b5) == list && size(a5) == size(b5) && size(a5) <= 16
                        && (size(a5) <= 4 ? c7 : c13).all(i5, i5 >= size(a5) || a5[i5] == b5[i5] || [a5[i5]].all(a6, [b5[i5]].all(b6,
                          type(a6) == map && type(b6) == map
                          && b6.all(k6, k6 in a6 || b6[k6] in (k6 in c14 ? c5 : c1))
                          && a6.all(k6, k6 in b6 && a6[k6] == b6[k6] || (!(k6 in b6) ? a6[k6] in (k6 in c14 ? c5 : c1) : false)))))))))))))
                    || k2 in ["template"] && affordable && type(a3) == map && type(b3) == map
                    && b3.all(k3, k3 in a3 || b3[k3] in (k3 in c25 ? c5 : c1))
                    && a3.all(k3, k3 in b3 && a3[k3] == b3[k3] || (!(k3 in b3) ? a3[k3] in (k3 in c25 ? c5 : c1) : [a3[k3]].all(a4, [b3[k3]].all(b4,
                      k3 in ["metadata"] && type(a4) == map && type(b4) == map
                      && b4.all(k4, k4 in a4 || b4[k4] in (k4 in c12 ? c5 : c1))
                      && a4.all(k4, k4 in b4 && a4[k4] == b4[k4] || (!(k4 in b4) ? a4[k4] in (k4 in c12 ? c5 : c1) : false))
                      || k3 in ["spec"] && type(a4) == map && type(b4) == map
                      && b4.all(k4, k4 in a4 || b4[k4] in (k4 in c24 ? c5 : c1))
                      && a4.all(k4, k4 in b4 && a4[k4] == b4[k4] || (!(k4 in b4) ? a4[k4] in (k4 in c24 ? c5 : c1) : [a4[k4]].all(a5, [b4[k4]].all(b5,
                        k4 in ["containers","initContainers"] && type(a5) == list && type(b5) == list && size(a5) == size(b5) && size(a5) <= 16
                        && (size(a5) <= 4 ? c7 : c13).all(i5, i5 >= size(a5) || a5[i5] == b5[i5] || [a5[i5]].all(a6, [b5[i5]].all(b6,
                          type(a6) == map && type(b6) == map
                          && b6.all(k6, k6 in a6 || b6[k6] in (k6 in c20 ? c5 : c1))
                          && a6.all(k6, k6 in b6 && a6[k6] == b6[k6] || (!(k6 in b6) ? a6[k6] in (k6 in c20 ? c5 : c1) : [a6[k6]].all(a7, [b6[k6]].all(b7,
                            k6 in ["resources"] && type(a7) == map && type(b7) == map
                            && b7.all(k7, k7 in a7 || b7[k7] in (k7 in c4 ? c5 : c1))
                            && a7.all(k7, k7 in b7 && a7[k7] == b7[k7] || (!(k7 in b7) ? a7[k7] in (k7 in c4 ? c5 : c1) : [a7[k7]].all(a8, [b7[k7]].all(b8,
                              k7 in ["limits","requests","overhead"] && type(a8) == map && type(b8) == map
                              && b8.all(k8, k8 in a8 || b8[k8] in (c1))
                              && a8.all(k8, k8 in b8 && a8[k8] == b8[k8] || (!(k8 in b8) ? a8[k8] in (c1) : [a8[k8]].all(a9, [b8[k8]].all(b9,
                                [a9, b9].all(q, type(q) == int || type(q) == string && q.matches('^[0-9]*[.]?[0-9]+([mkMGT]|[KMGT]i)?$'))
                                && quantity(string(a9)).compareTo(quantity(string(b9))) == 0))))))))
                            || k6 in ["env","volumeMounts","ports"] && type(a7) == list && type(b7) == list && size(a7) == size(b7) && size(a7) <= 64
                            && (size(a7) <= 4 ? c7 : c6).all(i7, i7 >= size(a7) || a7[i7] == b7[i7] || [a7[i7]].all(a8, [b7[i7]].all(b8,
                              type(a8) == map && type(b8) == map
                              && b8.all(k8, k8 in a8 || b8[k8] in (k8 in c10 ? c5 : c1))
                              && a8.all(k8, k8 in b8 && a8[k8] == b8[k8] || (!(k8 in b8) ? a8[k8] in (k8 in c10 ? c5 : c1) : [a8[k8]].all(a9, [b8[k8]].all(b9,
                                k8 in ["valueFrom"] && type(a9) == map && type(b9) == map
                                && b9.all(k9, k9 in a9 || b9[k9] in (c1))
                                && a9.all(k9, k9 in b9 && a9[k9] == b9[k9] || (!(k9 in b9) ? a9[k9] in (c1) : [a9[k9]].all(a10, [b9[k9]].all(b10,
                                  k9 in ["resourceFieldRef"] && type(a10) == map && type(b10) == map
                                  && b10.all(k10, k10 in a10 || b10[k10] in (k10 in c8 ? c9 : c1))
                                  && a10.all(k10, k10 in b10 && a10[k10] == b10[k10] || (!(k10 in b10) ? a10[k10] in (k10 in c8 ? c9 : c1) : [a10[k10]].all(a11, [b10[k10]].all(b11,
                                    k10 in ["sizeLimit","divisor","size"] && [a11, b11].all(q, type(q) == int || type(q) == string && q.matches('^[0-9]*[.]?[0-9]+([mkMGT]|[KMGT]i)?$'))
                                    && quantity(string(a11)).compareTo(quantity(string(b11))) == 0)))))))))))))))
                            || k6 in ["livenessProbe","readinessProbe","startupProbe"] && type(a7) == map && type(b7) == map
                            && b7.all(k7, k7 in a7 || b7[k7] in (k7 in c19 ? c5 : c1))
                            && a7.all(k7, k7 in b7 && a7[k7] == b7[k7] || (!(k7 in b7) ? a7[k7] in (k7 in c19 ? c5 : c1) : false)))))))))
                        || k4 in ["volumes","tolerations"] && type(a5) == list && type(b5) == list && size(a5) == size(b5) && size(a5) <= 32
                        && (size(a5) <= 4 ? c7 : c21).all(i5, i5 >= size(a5) || a5[i5] == b5[i5] || [a5[i5]].all(a6, [b5[i5]].all(b6,
                          type(a6) == map && type(b6) == map
                          && b6.all(k6, k6 in a6 || b6[k6] in (k6 in c23 ? c5 : c1))
                          && a6.all(k6, k6 in b6 && a6[k6] == b6[k6] || (!(k6 in b6) ? a6[k6] in (k6 in c23 ? c5 : c1) : [a6[k6]].all(a7, [b6[k6]].all(b7,
                            k6 in ["emptyDir","persistentVolumeClaim","hostPath"] && type(a7) == map && type(b7) == map
                            && b7.all(k7, k7 in a7 || b7[k7] in (k7 in c22 ? c5 : c1))
                            && a7.all(k7, k7 in b7 && a7[k7] == b7[k7] || (!(k7 in b7) ? a7[k7] in (k7 in c22 ? c5 : c1) : [a7[k7]].all(a8, [b7[k7]].all(b8,
                              k7 in ["sizeLimit","divisor","size"] && [a8, b8].all(q, type(q) == int || type(q) == string && q.matches('^[0-9]*[.]?[0-9]+([mkMGT]|[KMGT]i)?$'))
                              && quantity(string(a8)).compareTo(quantity(string(b8))) == 0)))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))
---
# Source: raypolicy/templates/registration.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: 00-raypolicy
  labels:
    app.kubernetes.io/name: raypolicy
    app.kubernetes.io/version: "0.2.0"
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
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 10
    clientConfig:
      service: {name: raypolicy, namespace: "raypolicy-system", path: /validate-policy, port: 443}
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
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 10
    clientConfig:
      service: {name: raypolicy, namespace: "raypolicy-system", path: /validate-policy, port: 443}
  - name: policy-files.raypolicy.io
    failurePolicy: Ignore
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 10
    clientConfig:
      service: {name: raypolicy, namespace: "raypolicy-system", path: /validate-policy, port: 443}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: "raypolicy-system"
    matchConditions:
      - name: holds-the-policies
        expression: "object.metadata.?name.orValue('') == \"raypolicy-policies\""
