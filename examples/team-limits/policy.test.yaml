- name: a group above the cap is clamped, and one below it is not
  input: ../cluster.yaml
  expect:
    fields:
      spec.workerGroupSpecs[cpu].maxReplicas: 20
      spec.workerGroupSpecs[gpu].maxReplicas: 4
    warnings: [maxReplicas]

- name: a team has its own caps
  namespace:
    name: ml
    annotations: {example.com/max-replicas: "40", example.com/max-idle-seconds: "900"}
  input:
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata: {name: train}
    spec:
      enableInTreeAutoscaling: true
      autoscalerOptions: {idleTimeoutSeconds: 3600}
      headGroupSpec:
        template: {spec: {containers: [{name: ray, image: "rayproject/ray:2.52.0"}]}}
      workerGroupSpecs:
        - groupName: cpu
          maxReplicas: 100
          template:
            spec:
              containers:
                - {name: ray, image: "rayproject/ray:2.52.0", resources: {limits: {cpu: 1}}}
  expect:
    fields:
      spec.workerGroupSpecs[cpu].maxReplicas: 40
      spec.autoscalerOptions.idleTimeoutSeconds: 900

- name: a minimum above the cap is denied
  input:
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata: {name: train}
    spec:
      headGroupSpec:
        template: {spec: {containers: [{name: ray, image: "rayproject/ray:2.52.0"}]}}
      workerGroupSpecs:
        - groupName: cpu
          replicas: 30
          minReplicas: 30
          maxReplicas: 30
          template:
            spec:
              containers:
                - {name: ray, image: "rayproject/ray:2.52.0", resources: {limits: {cpu: 1}}}
  expect:
    denied: minReplicas

- name: an update cannot raise the cap
  created: ../cluster.yaml
  input:
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata: {name: train}
    spec:
      headGroupSpec:
        template: {spec: {containers: [{name: ray, image: "rayproject/ray:2.52.0"}]}}
      workerGroupSpecs:
        - groupName: cpu
          maxReplicas: 500
          template:
            spec:
              containers:
                - {name: ray, image: "rayproject/ray:2.52.0", resources: {limits: {cpu: 1}}}
  expect:
    fields:
      spec.workerGroupSpecs[cpu].maxReplicas: 20

- name: hosts do not get round the cap on replicas
  input: ../slices.yaml
  expect:
    denied: nvidia.com/gpu can reach 160

- name: nor do pod-level resources or a native sidecar
  input:
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata: {name: train}
    spec:
      headGroupSpec:
        template:
          spec:
            initContainers:
              - {name: side, image: "busybox:1", restartPolicy: Always, resources: {limits: {cpu: 300}}}
            containers: [{name: ray, image: "rayproject/ray:2.52.0", resources: {limits: {cpu: 1}}}]
      workerGroupSpecs:
        - groupName: cpu
          maxReplicas: 4
          template:
            spec:
              resources: {requests: {cpu: 64}}
              containers: [{name: ray, image: "rayproject/ray:2.52.0"}]
  expect:
    denied: cpu can reach 557

- name: the autoscaler and the submitter count too
  namespace: {name: ml, annotations: {example.com/max-cpus: "42"}}
  input: ../job.yaml
  expect:
    denied: cpu can reach 43
