- name: a recent Ray passes
  input: ../cluster.yaml
  expect: {unchanged: true, warnings: []}

- name: an old one is refused
  input: &old
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata: {name: train}
    spec:
      headGroupSpec:
        template: {spec: {containers: [{name: ray, image: "rayproject/ray:2.40.0"}]}}
  expect:
    denied: Ray is 2.40.0, and must be >=2.49

- name: one that is next to go gets a warning
  input:
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata: {name: train}
    spec:
      headGroupSpec:
        template: {spec: {containers: [{name: ray, image: "rayproject/ray:2.50.1"}]}}
  expect:
    unchanged: true
    warnings: [">=2.52"]

- name: an image of one's own needs a rayVersion
  input:
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata: {name: train}
    spec:
      headGroupSpec:
        template: {spec: {containers: [{name: ray, image: "registry.example.com/train:7"}]}}
  expect:
    denied: set rayVersion

- name: a cluster from before the policy can still be edited
  old: *old
  input:
    <<: *old
    metadata: {name: train, labels: {owner: ada}}
  expect: {unchanged: true}
