- name: each group gets its own count
  input: ../cluster.yaml
  expect:
    warnings: []
    fields:
      spec.headGroupSpec.template.spec.containers[ray].env[POLARS_MAX_THREADS].value: "2"
      spec.workerGroupSpecs[gpu].template.spec.containers[ray].env[RAYON_NUM_THREADS].value: "8"

- name: a request for part of a core gives one thread
  input:
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata: {name: train}
    spec:
      headGroupSpec:
        template: {spec: {containers: [{name: ray, image: "rayproject/ray:2.52.0", resources: {requests: {cpu: 500m}}}]}}
  expect:
    fields:
      spec.headGroupSpec.template.spec.containers[ray].env[POLARS_MAX_THREADS].value: "1"
