# Written by `raypolicy schema --crds`. Do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: raypolicies.raypolicy.io
  labels:
    app.kubernetes.io/name: raypolicy
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
spec:
  group: raypolicy.io
  scope: Cluster
  names:
    kind: RayPolicy
    plural: raypolicies
    singular: raypolicy
    shortNames:
    - raypol
    categories:
    - raypolicy-all
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Kind
      type: string
      jsonPath: .spec.match.kind
    - name: Mode
      type: string
      jsonPath: .spec.mode
    - name: Priority
      type: string
      jsonPath: .spec.priority
    - name: Matched
      type: integer
      jsonPath: .status.objects.matched
    - name: Violating
      type: integer
      jsonPath: .status.objects.violating
    - name: Stale
      type: integer
      jsonPath: .status.objects.stale
    - name: Audit
      type: integer
      jsonPath: .status.objects.audit
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Description
      type: string
      jsonPath: .spec.description
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: The platform's policy for Ray workloads, in any namespace that has opted in.
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          spec:
            nullable: true
            x-kubernetes-preserve-unknown-fields: true
            properties:
              description:
                description: What the policy is for. Denials quote it. A string.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
              contact:
                description: Whom to ask about it. Denials quote it. A string.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
              priority:
                description: Per field, the higher priority wins, then the later name. A whole number.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
              mode:
                description: Audit changes nothing and reports what would. One of Apply, Audit.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
              skippable:
                description: Whether raypolicy.io/skip drops the defaults. True or false.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
              match:
                description: Every given key must hold.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  kind:
                    description: The kind of object. The default is RayCluster. One of RayCluster, Pod, RayJob, RayService, RayCronJob.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  namespaces:
                    description: Namespace names, as globs. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  namespaceSelector:
                    description: Selects by the namespace's labels. A Kubernetes LabelSelector.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  selector:
                    description: Selects by the object's labels. A Kubernetes LabelSelector.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  owners:
                    description: Kinds of the controlling owner, or None. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  rayVersion:
                    description: A PEP 440 range. An unknown version is in none. A string.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  conditions:
                    description: CEL over object, namespaceObject, request and ray. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
              exclude:
                description: Any one entry exempts. A list.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                items:
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    kind:
                      description: The kind of object. The default is RayCluster. One of RayCluster, Pod, RayJob, RayService, RayCronJob.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    namespaces:
                      description: Namespace names, as globs. A list.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    namespaceSelector:
                      description: Selects by the namespace's labels. A Kubernetes LabelSelector.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    selector:
                      description: Selects by the object's labels. A Kubernetes LabelSelector.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    owners:
                      description: Kinds of the controlling owner, or None. A list.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    rayVersion:
                      description: A PEP 440 range. An unknown version is in none. A string.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    conditions:
                      description: CEL over object, namespaceObject, request and ray. A list.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
              defaults:
                description: Fills what the author left out.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  metadata:
                    description: The object's labels and annotations.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: Fields of the object's own spec, as `kubectl explain` has them.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  scheduler:
                    description: Hands the pods to a gang scheduler.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      name:
                        description: The scheduler. One of volcano, yunikorn, scheduler-plugins, kai-scheduler, koordinator, kubernetes, custom.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      schedulerName:
                        description: Overrides the name written to pods. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      queue:
                        description: The scheduler's queue. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      gang:
                        description: Whether all pods must be placed together. The default is true. True or false.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      priorityClassName:
                        description: The PriorityClass of the gang. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      podGroup:
                        description: The group that the pod joins. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                  kueue:
                    description: Queues the workload with Kueue.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      queue:
                        description: The LocalQueue. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      priorityClass:
                        description: The WorkloadPriorityClass. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                  groups:
                    description: Fields of the head and the worker groups. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    items:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        labels:
                          description: A map.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        resources:
                          description: A map.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        rayStartParams:
                          description: A map.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        template:
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        enableIngress:
                          description: True or false.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        headService:
                          description: A Kubernetes Service.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        serviceType:
                          description: One of ClusterIP, NodePort, LoadBalancer.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        ingressOptions:
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        maxReplicas:
                          description: A whole number.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        idleTimeoutSeconds:
                          description: A whole number.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        select:
                          description: The groups that this entry is for. The default is all.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            role:
                              description: Which groups. The default is both. One of head, worker.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            names:
                              description: Group names, as globs. The head's is headgroup. A list.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            resources:
                              description: The group asks for more than zero of any of these, as globs. A list.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            nodeLabels:
                              description: Its node selector or required affinity names any of these. A list.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            resourceClaims:
                              description: Whether its pod claims devices through DRA. True or false.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            multiHost:
                              description: Whether numOfHosts is above 1, as for a TPU slice. True or false.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            autoscaling:
                              description: Whether autoscaling ends up on. True or false.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                        exclude:
                          description: Any one entry exempts a group. A list.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          items:
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              role:
                                description: Which groups. The default is both. One of head, worker.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              names:
                                description: Group names, as globs. The head's is headgroup. A list.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              resources:
                                description: The group asks for more than zero of any of these, as globs. A list.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              nodeLabels:
                                description: Its node selector or required affinity names any of these. A list.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              resourceClaims:
                                description: Whether its pod claims devices through DRA. True or false.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              multiHost:
                                description: Whether numOfHosts is above 1, as for a TPU slice. True or false.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              autoscaling:
                                description: Whether autoscaling ends up on. True or false.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                        rayContainer:
                          description: The first container, whatever its name.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                  labelSelectors:
                    description: Ties a Ray label to a node label, in both directions. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    items:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        rayLabel:
                          description: The label that tasks select. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        nodeLabel:
                          description: The label that nodes have. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        values:
                          description: The node's value for each of Ray's. If omitted, they are the same. A map.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        tolerations:
                          description: Added to each group that is tied. A list.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
              enforce:
                description: Overrides the author.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  metadata:
                    description: The object's labels and annotations.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: Fields of the object's own spec, as `kubectl explain` has them.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  scheduler:
                    description: Hands the pods to a gang scheduler.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      name:
                        description: The scheduler. One of volcano, yunikorn, scheduler-plugins, kai-scheduler, koordinator, kubernetes, custom.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      schedulerName:
                        description: Overrides the name written to pods. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      queue:
                        description: The scheduler's queue. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      gang:
                        description: Whether all pods must be placed together. The default is true. True or false.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      priorityClassName:
                        description: The PriorityClass of the gang. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      podGroup:
                        description: The group that the pod joins. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                  kueue:
                    description: Queues the workload with Kueue.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      queue:
                        description: The LocalQueue. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      priorityClass:
                        description: The WorkloadPriorityClass. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                  groups:
                    description: Fields of the head and the worker groups. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    items:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        labels:
                          description: A map.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        resources:
                          description: A map.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        rayStartParams:
                          description: A map.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        template:
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        enableIngress:
                          description: True or false.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        headService:
                          description: A Kubernetes Service.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        serviceType:
                          description: One of ClusterIP, NodePort, LoadBalancer.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        ingressOptions:
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        minReplicas:
                          description: A whole number.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        maxReplicas:
                          description: A whole number.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        numOfHosts:
                          description: A whole number.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        idleTimeoutSeconds:
                          description: A whole number.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        priority:
                          description: A whole number.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        select:
                          description: The groups that this entry is for. The default is all.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            role:
                              description: Which groups. The default is both. One of head, worker.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            names:
                              description: Group names, as globs. The head's is headgroup. A list.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            resources:
                              description: The group asks for more than zero of any of these, as globs. A list.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            nodeLabels:
                              description: Its node selector or required affinity names any of these. A list.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            resourceClaims:
                              description: Whether its pod claims devices through DRA. True or false.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            multiHost:
                              description: Whether numOfHosts is above 1, as for a TPU slice. True or false.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            autoscaling:
                              description: Whether autoscaling ends up on. True or false.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                        exclude:
                          description: Any one entry exempts a group. A list.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          items:
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              role:
                                description: Which groups. The default is both. One of head, worker.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              names:
                                description: Group names, as globs. The head's is headgroup. A list.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              resources:
                                description: The group asks for more than zero of any of these, as globs. A list.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              nodeLabels:
                                description: Its node selector or required affinity names any of these. A list.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              resourceClaims:
                                description: Whether its pod claims devices through DRA. True or false.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              multiHost:
                                description: Whether numOfHosts is above 1, as for a TPU slice. True or false.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              autoscaling:
                                description: Whether autoscaling ends up on. True or false.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                        rayContainer:
                          description: The first container, whatever its name.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                  labelSelectors:
                    description: Ties a Ray label to a node label, in both directions. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    items:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        rayLabel:
                          description: The label that tasks select. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        nodeLabel:
                          description: The label that nodes have. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        values:
                          description: The node's value for each of Ray's. If omitted, they are the same. A map.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        tolerations:
                          description: Added to each group that is tied. A list.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                  imageMirrors:
                    description: Replaces the start of image references. The longest prefix wins. A map.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
              require:
                description: Denies an object that does not meet it.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  rayVersion:
                    description: A PEP 440 range. An unknown version is in none. A string.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  labels:
                    description: Labels that must have a value. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  images:
                    description: Holds for every image that will run.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      notTags:
                        description: Tags that are refused, as globs. An image with no tag and no digest has the tag latest. A list.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      from:
                        description: Every image fits one of these globs. A list.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                  totals:
                    description: The most of each resource, and of pods, that the workload may ask for at its largest. A map.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  rules:
                    description: Checks in CEL. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    items:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name:
                          description: Names the rule in a denial. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        check:
                          description: CEL that must be true. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        message:
                          description: Tells the author what to change. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
              warn:
                description: Warns about an object that does not meet it.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  rayVersion:
                    description: A PEP 440 range. An unknown version is in none. A string.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  labels:
                    description: Labels that must have a value. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  images:
                    description: Holds for every image that will run.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      notTags:
                        description: Tags that are refused, as globs. An image with no tag and no digest has the tag latest. A list.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      from:
                        description: Every image fits one of these globs. A list.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                  totals:
                    description: The most of each resource, and of pods, that the workload may ask for at its largest. A map.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  rules:
                    description: Checks in CEL. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    items:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name:
                          description: Names the rule in a denial. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        check:
                          description: CEL that must be true. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        message:
                          description: Tells the author what to change. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
            description: What it covers, and does.
          status:
            description: Written by raypolicy.
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that the conditions are about.
              conditions:
                description: Ready is true once every request that the policy matches gets it.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                      format: int64
                    lastTransitionTime:
                      type: string
                      format: date-time
                  required:
                  - type
                  - status
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              objects:
                description: How many stored objects it concerns, in the namespaces that have opted in.
                type: object
                properties:
                  matched:
                    type: integer
                    format: int64
                    description: Those that it applies to.
                  violating:
                    type: integer
                    format: int64
                    description: Those that break its enforce or its require.
                  stale:
                    type: integer
                    format: int64
                    description: Those that lack a value which it gives today, or keep one which it no longer gives.
                  lagging:
                    type: integer
                    format: int64
                    description: Clusters that have its values while some of their running pods do not.
                  audit:
                    type: integer
                    format: int64
                    description: Those that it would change or deny if it were not in Audit mode.
                  warning:
                    type: integer
                    format: int64
                    description: Those that do not meet its warn.
                  excepted:
                    type: integer
                    format: int64
                    description: Those that an exception exempts.
                  observedGeneration:
                    type: integer
                    format: int64
                    description: The generation that these counts are about.
              lastGoodSpec:
                type: string
                description: The last spec that loaded, as JSON. It is in force while the spec is invalid.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: namespacedraypolicies.raypolicy.io
  labels:
    app.kubernetes.io/name: raypolicy
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
spec:
  group: raypolicy.io
  scope: Namespaced
  names:
    kind: NamespacedRayPolicy
    plural: namespacedraypolicies
    singular: namespacedraypolicy
    shortNames:
    - nsraypol
    categories:
    - raypolicy-all
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Kind
      type: string
      jsonPath: .spec.match.kind
    - name: Mode
      type: string
      jsonPath: .spec.mode
    - name: Priority
      type: string
      jsonPath: .spec.priority
    - name: Matched
      type: integer
      jsonPath: .status.objects.matched
    - name: Violating
      type: integer
      jsonPath: .status.objects.violating
    - name: Stale
      type: integer
      jsonPath: .status.objects.stale
    - name: Audit
      type: integer
      jsonPath: .status.objects.audit
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Description
      type: string
      jsonPath: .spec.description
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: A team's policy for the Ray workloads of its own namespace. It can tighten the platform's limits, and never loosen them.
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          spec:
            nullable: true
            x-kubernetes-preserve-unknown-fields: true
            properties:
              description:
                description: What the policy is for. Denials quote it. A string.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
              contact:
                description: Whom to ask about it. Denials quote it. A string.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
              priority:
                description: Per field, the higher priority wins, then the later name. A whole number.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
              mode:
                description: Audit changes nothing and reports what would. One of Apply, Audit.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
              skippable:
                description: Whether raypolicy.io/skip drops the defaults. True or false.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
              match:
                description: Every given key must hold.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  kind:
                    description: The kind of object. The default is RayCluster. One of RayCluster, Pod, RayJob, RayService, RayCronJob.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  namespaces:
                    description: Namespace names, as globs. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  namespaceSelector:
                    description: Selects by the namespace's labels. A Kubernetes LabelSelector.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  selector:
                    description: Selects by the object's labels. A Kubernetes LabelSelector.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  owners:
                    description: Kinds of the controlling owner, or None. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  rayVersion:
                    description: A PEP 440 range. An unknown version is in none. A string.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  conditions:
                    description: CEL over object, namespaceObject, request and ray. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
              exclude:
                description: Any one entry exempts. A list.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                items:
                  nullable: true
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    kind:
                      description: The kind of object. The default is RayCluster. One of RayCluster, Pod, RayJob, RayService, RayCronJob.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    namespaces:
                      description: Namespace names, as globs. A list.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    namespaceSelector:
                      description: Selects by the namespace's labels. A Kubernetes LabelSelector.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    selector:
                      description: Selects by the object's labels. A Kubernetes LabelSelector.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    owners:
                      description: Kinds of the controlling owner, or None. A list.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    rayVersion:
                      description: A PEP 440 range. An unknown version is in none. A string.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    conditions:
                      description: CEL over object, namespaceObject, request and ray. A list.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
              defaults:
                description: Fills what the author left out.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  metadata:
                    description: The object's labels and annotations.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: Fields of the object's own spec, as `kubectl explain` has them.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  scheduler:
                    description: Hands the pods to a gang scheduler.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      name:
                        description: The scheduler. One of volcano, yunikorn, scheduler-plugins, kai-scheduler, koordinator, kubernetes, custom.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      schedulerName:
                        description: Overrides the name written to pods. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      queue:
                        description: The scheduler's queue. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      gang:
                        description: Whether all pods must be placed together. The default is true. True or false.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      priorityClassName:
                        description: The PriorityClass of the gang. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      podGroup:
                        description: The group that the pod joins. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                  kueue:
                    description: Queues the workload with Kueue.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      queue:
                        description: The LocalQueue. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      priorityClass:
                        description: The WorkloadPriorityClass. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                  groups:
                    description: Fields of the head and the worker groups. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    items:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        labels:
                          description: A map.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        resources:
                          description: A map.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        rayStartParams:
                          description: A map.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        template:
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        enableIngress:
                          description: True or false.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        headService:
                          description: A Kubernetes Service.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        serviceType:
                          description: One of ClusterIP, NodePort, LoadBalancer.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        ingressOptions:
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        maxReplicas:
                          description: A whole number.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        idleTimeoutSeconds:
                          description: A whole number.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        select:
                          description: The groups that this entry is for. The default is all.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            role:
                              description: Which groups. The default is both. One of head, worker.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            names:
                              description: Group names, as globs. The head's is headgroup. A list.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            resources:
                              description: The group asks for more than zero of any of these, as globs. A list.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            nodeLabels:
                              description: Its node selector or required affinity names any of these. A list.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            resourceClaims:
                              description: Whether its pod claims devices through DRA. True or false.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            multiHost:
                              description: Whether numOfHosts is above 1, as for a TPU slice. True or false.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            autoscaling:
                              description: Whether autoscaling ends up on. True or false.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                        exclude:
                          description: Any one entry exempts a group. A list.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          items:
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              role:
                                description: Which groups. The default is both. One of head, worker.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              names:
                                description: Group names, as globs. The head's is headgroup. A list.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              resources:
                                description: The group asks for more than zero of any of these, as globs. A list.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              nodeLabels:
                                description: Its node selector or required affinity names any of these. A list.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              resourceClaims:
                                description: Whether its pod claims devices through DRA. True or false.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              multiHost:
                                description: Whether numOfHosts is above 1, as for a TPU slice. True or false.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              autoscaling:
                                description: Whether autoscaling ends up on. True or false.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                        rayContainer:
                          description: The first container, whatever its name.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                  labelSelectors:
                    description: Ties a Ray label to a node label, in both directions. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    items:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        rayLabel:
                          description: The label that tasks select. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        nodeLabel:
                          description: The label that nodes have. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        values:
                          description: The node's value for each of Ray's. If omitted, they are the same. A map.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        tolerations:
                          description: Added to each group that is tied. A list.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
              enforce:
                description: Overrides the author.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  metadata:
                    description: The object's labels and annotations.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: Fields of the object's own spec, as `kubectl explain` has them.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  scheduler:
                    description: Hands the pods to a gang scheduler.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      name:
                        description: The scheduler. One of volcano, yunikorn, scheduler-plugins, kai-scheduler, koordinator, kubernetes, custom.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      schedulerName:
                        description: Overrides the name written to pods. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      queue:
                        description: The scheduler's queue. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      gang:
                        description: Whether all pods must be placed together. The default is true. True or false.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      priorityClassName:
                        description: The PriorityClass of the gang. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      podGroup:
                        description: The group that the pod joins. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                  kueue:
                    description: Queues the workload with Kueue.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      queue:
                        description: The LocalQueue. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      priorityClass:
                        description: The WorkloadPriorityClass. A string.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                  groups:
                    description: Fields of the head and the worker groups. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    items:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        labels:
                          description: A map.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        resources:
                          description: A map.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        rayStartParams:
                          description: A map.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        template:
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        enableIngress:
                          description: True or false.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        headService:
                          description: A Kubernetes Service.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        serviceType:
                          description: One of ClusterIP, NodePort, LoadBalancer.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        ingressOptions:
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        minReplicas:
                          description: A whole number.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        maxReplicas:
                          description: A whole number.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        numOfHosts:
                          description: A whole number.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        idleTimeoutSeconds:
                          description: A whole number.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        priority:
                          description: A whole number.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        select:
                          description: The groups that this entry is for. The default is all.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            role:
                              description: Which groups. The default is both. One of head, worker.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            names:
                              description: Group names, as globs. The head's is headgroup. A list.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            resources:
                              description: The group asks for more than zero of any of these, as globs. A list.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            nodeLabels:
                              description: Its node selector or required affinity names any of these. A list.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            resourceClaims:
                              description: Whether its pod claims devices through DRA. True or false.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            multiHost:
                              description: Whether numOfHosts is above 1, as for a TPU slice. True or false.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            autoscaling:
                              description: Whether autoscaling ends up on. True or false.
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                        exclude:
                          description: Any one entry exempts a group. A list.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                          items:
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              role:
                                description: Which groups. The default is both. One of head, worker.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              names:
                                description: Group names, as globs. The head's is headgroup. A list.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              resources:
                                description: The group asks for more than zero of any of these, as globs. A list.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              nodeLabels:
                                description: Its node selector or required affinity names any of these. A list.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              resourceClaims:
                                description: Whether its pod claims devices through DRA. True or false.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              multiHost:
                                description: Whether numOfHosts is above 1, as for a TPU slice. True or false.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                              autoscaling:
                                description: Whether autoscaling ends up on. True or false.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                        rayContainer:
                          description: The first container, whatever its name.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                  labelSelectors:
                    description: Ties a Ray label to a node label, in both directions. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    items:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        rayLabel:
                          description: The label that tasks select. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        nodeLabel:
                          description: The label that nodes have. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        values:
                          description: The node's value for each of Ray's. If omitted, they are the same. A map.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        tolerations:
                          description: Added to each group that is tied. A list.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                  imageMirrors:
                    description: Replaces the start of image references. The longest prefix wins. A map.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
              require:
                description: Denies an object that does not meet it.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  rayVersion:
                    description: A PEP 440 range. An unknown version is in none. A string.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  labels:
                    description: Labels that must have a value. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  images:
                    description: Holds for every image that will run.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      notTags:
                        description: Tags that are refused, as globs. An image with no tag and no digest has the tag latest. A list.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      from:
                        description: Every image fits one of these globs. A list.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                  totals:
                    description: The most of each resource, and of pods, that the workload may ask for at its largest. A map.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  rules:
                    description: Checks in CEL. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    items:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name:
                          description: Names the rule in a denial. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        check:
                          description: CEL that must be true. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        message:
                          description: Tells the author what to change. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
              warn:
                description: Warns about an object that does not meet it.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  rayVersion:
                    description: A PEP 440 range. An unknown version is in none. A string.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  labels:
                    description: Labels that must have a value. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  images:
                    description: Holds for every image that will run.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      notTags:
                        description: Tags that are refused, as globs. An image with no tag and no digest has the tag latest. A list.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      from:
                        description: Every image fits one of these globs. A list.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                  totals:
                    description: The most of each resource, and of pods, that the workload may ask for at its largest. A map.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  rules:
                    description: Checks in CEL. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                    items:
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name:
                          description: Names the rule in a denial. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        check:
                          description: CEL that must be true. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        message:
                          description: Tells the author what to change. A string.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
            description: What it covers, and does.
          status:
            description: Written by raypolicy.
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that the conditions are about.
              conditions:
                description: Ready is true once every request that the policy matches gets it.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                      format: int64
                    lastTransitionTime:
                      type: string
                      format: date-time
                  required:
                  - type
                  - status
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              objects:
                description: How many stored objects it concerns, in the namespaces that have opted in.
                type: object
                properties:
                  matched:
                    type: integer
                    format: int64
                    description: Those that it applies to.
                  violating:
                    type: integer
                    format: int64
                    description: Those that break its enforce or its require.
                  stale:
                    type: integer
                    format: int64
                    description: Those that lack a value which it gives today, or keep one which it no longer gives.
                  lagging:
                    type: integer
                    format: int64
                    description: Clusters that have its values while some of their running pods do not.
                  audit:
                    type: integer
                    format: int64
                    description: Those that it would change or deny if it were not in Audit mode.
                  warning:
                    type: integer
                    format: int64
                    description: Those that do not meet its warn.
                  excepted:
                    type: integer
                    format: int64
                    description: Those that an exception exempts.
                  observedGeneration:
                    type: integer
                    format: int64
                    description: The generation that these counts are about.
              lastGoodSpec:
                type: string
                description: The last spec that loaded, as JSON. It is in force while the spec is invalid.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: raypolicyexceptions.raypolicy.io
  labels:
    app.kubernetes.io/name: raypolicy
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
spec:
  group: raypolicy.io
  scope: Cluster
  names:
    kind: RayPolicyException
    plural: raypolicyexceptions
    singular: raypolicyexception
    shortNames:
    - raypolex
    categories:
    - raypolicy-all
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Policies
      type: string
      jsonPath: .spec.policies
    - name: Expires
      type: string
      jsonPath: .spec.expiresAt
    - name: Excepted
      type: integer
      jsonPath: .status.objects.excepted
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Purpose
      type: string
      jsonPath: .spec.reason
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: Exempts objects from named policies.
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          spec:
            nullable: true
            x-kubernetes-preserve-unknown-fields: true
            properties:
              policies:
                description: 'The policies that do not apply: NAME, or NAMESPACE/NAME for a team''s. A list.'
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
              match:
                description: The objects that are exempt.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  kind:
                    description: The kind of policy. The default is every kind. One of RayCluster, Pod, RayJob, RayService, RayCronJob.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  namespaces:
                    description: Namespace names, as globs. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  namespaceSelector:
                    description: Selects by the namespace's labels. A Kubernetes LabelSelector.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  selector:
                    description: Selects by the object's labels. A Kubernetes LabelSelector.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  owners:
                    description: Kinds of the controlling owner, or None. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  rayVersion:
                    description: A PEP 440 range. An unknown version is in none. A string.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  conditions:
                    description: CEL over object, namespaceObject, request and ray. A list.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
              reason:
                description: Why the exception was granted. A string.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
              expiresAt:
                description: When it stops applying. That changes no running cluster. A string.
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
            description: What it covers, and does.
          status:
            description: Written by raypolicy.
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that the conditions are about.
              conditions:
                description: Ready is true once every request that the policy matches gets it.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                      format: int64
                    lastTransitionTime:
                      type: string
                      format: date-time
                  required:
                  - type
                  - status
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              objects:
                description: How many stored objects it concerns, in the namespaces that have opted in.
                type: object
                properties:
                  excepted:
                    type: integer
                    format: int64
                    description: Those that an exception exempts.
                  observedGeneration:
                    type: integer
                    format: int64
                    description: The generation that these counts are about.
              lastGoodSpec:
                type: string
                description: The last spec that loaded, as JSON. It is in force while the spec is invalid.
