- name: a cluster gets a token
  input: ../cluster.yaml
  expect:
    fields:
      spec.authOptions.mode: token

- name: an author cannot turn it off, and the version that KubeRay needs comes from the image
  input:
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata: {name: train}
    spec:
      authOptions: {mode: disabled}
      headGroupSpec:
        template: {spec: {containers: [{name: ray, image: "rayproject/ray:2.53.0"}]}}
  expect:
    fields:
      spec.authOptions.mode: token
      spec.rayVersion: 2.53.0

- name: an older Ray is denied
  input:
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata: {name: train}
    spec:
      rayVersion: 2.49.0
      headGroupSpec:
        template: {spec: {containers: [{name: ray, image: "rayproject/ray:2.49.0"}]}}
  expect:
    denied: "2.52"
