- name: Ray's own images pass
  input: ../cluster.yaml
  expect: {unchanged: true, warnings: []}

- name: a team may use its own folder
  namespace: vision
  input: &vision
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata: {name: train}
    spec:
      headGroupSpec:
        template: {spec: {containers: [{name: ray, image: "registry.example.com/vision/train:1.4"}]}}
  expect: {unchanged: true}

- name: another team may not
  namespace: speech
  input: *vision
  expect:
    denied: must come from rayproject/* or registry.example.com/shared/* or registry.example.com/speech/*

- name: an init container with no tag runs latest
  input:
    apiVersion: ray.io/v1
    kind: RayCluster
    metadata: {name: train}
    spec:
      headGroupSpec:
        template:
          spec:
            initContainers: [{name: fetch, image: registry.example.com/shared/fetch}]
            containers: [{name: ray, image: "rayproject/ray:2.52.0"}]
  expect:
    denied: must not have the tag latest

- name: a job's submitter is covered
  input:
    apiVersion: ray.io/v1
    kind: RayJob
    metadata: {name: batch}
    spec:
      entrypoint: python main.py
      submitterPodTemplate:
        spec: {restartPolicy: Never, containers: [{name: submit, image: "python:3.12"}]}
      rayClusterSpec:
        headGroupSpec:
          template: {spec: {containers: [{name: ray, image: "rayproject/ray:2.52.0"}]}}
  expect:
    denied: image python:3.12 in the submitter must come from
