- name: each group's store follows its own memory
  input: ../cluster.yaml
  expect:
    warnings: []
    fields:
      spec.headGroupSpec.rayStartParams.object-store-memory: "3435973836"
      spec.workerGroupSpecs[gpu].rayStartParams.object-store-memory: "13743895347"
      spec.workerGroupSpecs[gpu].template.spec.volumes[shared-mem].emptyDir.sizeLimit: "15118284881"

- name: an author's own store gets room in /dev/shm
  input:
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata: {name: train}
    spec:
      headGroupSpec:
        rayStartParams: {object-store-memory: "6000000000"}
        template:
          spec:
            containers: [{name: ray, image: "rayproject/ray:2.52.0", resources: {limits: {memory: 8Gi}}}]
  expect:
    fields:
      spec.headGroupSpec.rayStartParams.object-store-memory: "6000000000"
      spec.headGroupSpec.template.spec.volumes[shared-mem].emptyDir.sizeLimit: "6600000000"
