- name: the cluster and its pods name their creator
  user: ada@example.com
  input: ../cluster.yaml
  expect:
    fields:
      metadata.annotations[example.com/created-by]: ada@example.com
      spec.workerGroupSpecs[gpu].template.metadata.annotations[example.com/created-by]: ada@example.com

- name: nobody can name someone else
  user: ada@example.com
  input:
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata:
      name: train
      annotations: {example.com/created-by: grace@example.com, raypolicy.io/creator: grace@example.com}
    spec:
      headGroupSpec:
        template: {spec: {containers: [{name: ray, image: "rayproject/ray:2.52.0"}]}}
  expect:
    fields:
      metadata.annotations[example.com/created-by]: ada@example.com
