- name: a whole slice passes, and is not evicted
  input:
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata: {name: train}
    spec:
      headGroupSpec:
        template: {spec: {containers: [{name: ray, image: "rayproject/ray:2.52.0"}]}}
      workerGroupSpecs:
        - groupName: tpu
          numOfHosts: 4
          template:
            spec:
              nodeSelector: {cloud.google.com/gke-tpu-topology: 4x4}
              containers:
                - {name: ray, image: "rayproject/ray:2.52.0", resources: {limits: {google.com/tpu: 4}}}
  expect:
    fields:
      spec.workerGroupSpecs[tpu].template.metadata.annotations[cluster-autoscaler.kubernetes.io/safe-to-evict]: "false"
      spec.workerGroupSpecs[tpu].template.spec.tolerations[google.com/tpu].operator: Exists

- name: a slice that lacks hosts is denied
  input:
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata: {name: train}
    spec:
      headGroupSpec:
        template: {spec: {containers: [{name: ray, image: "rayproject/ray:2.52.0"}]}}
      workerGroupSpecs:
        - groupName: tpu
          template:
            spec:
              nodeSelector: {cloud.google.com/gke-tpu-topology: 2x2x2}
              containers:
                - {name: ray, image: "rayproject/ray:2.52.0", resources: {limits: {google.com/tpu: 4}}}
  expect:
    denied: must equal the chips

- name: other clusters are left alone
  input: ../cluster.yaml
  expect: {unchanged: true}
