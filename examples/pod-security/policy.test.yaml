- name: every container meets the level, the autoscaler too
  namespace: {name: ml, labels: {pod-security.kubernetes.io/enforce: restricted}}
  input: ../cluster.yaml
  expect:
    fields:
      spec.headGroupSpec.template.spec.securityContext.runAsNonRoot: true
      spec.workerGroupSpecs[gpu].template.spec.containers[ray].securityContext.capabilities.drop: [ALL]
      spec.autoscalerOptions.securityContext.allowPrivilegeEscalation: false
    warnings: []

- name: other namespaces are left alone
  input: ../cluster.yaml
  expect: {unchanged: true}
