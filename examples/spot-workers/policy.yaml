# yaml-language-server: $schema=../../docs/policy.schema.json
#
# In namespaces labelled capacity=spot, workers run on Karpenter's spot nodes. The head stays on
# demand, since a cluster does not outlive it. Tasks can select either by ray.io/market-type.
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: spot-workers
spec:
  match:
    namespaceSelector: {matchLabels: {capacity: spot}}
  exclude:
    - rayVersion: "<2.45"
  defaults:
    groups:
      - select: {role: head}
        exclude: [&placed {nodeLabels: [karpenter.sh/capacity-type]}]
        labels: {ray.io/market-type: on-demand}
      - select: {role: worker}
        exclude:
          - *placed
          # Losing one host of a slice loses the whole slice.
          - multiHost: true
          - resources: [google.com/tpu]
        labels: {ray.io/market-type: spot}
    # The node selector follows from the label, whether the author or this policy set it.
    labelSelectors:
      - rayLabel: ray.io/market-type
        nodeLabel: karpenter.sh/capacity-type
        values:
          on-demand: on-demand
          spot:
            value: spot
            tolerations: [{key: spot, operator: Exists, effect: NoSchedule}]
---
# Older releases of Ray do not start with group labels, so their groups get the node selector directly.
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: spot-workers-old-ray
spec:
  match:
    namespaceSelector: {matchLabels: {capacity: spot}}
    rayVersion: "<2.45"
  defaults:
    groups:
      - select: {role: head}
        template:
          spec:
            nodeSelector: {karpenter.sh/capacity-type: on-demand}
      - select: {role: worker}
        exclude: [{multiHost: true}, {resources: [google.com/tpu]}]
        template:
          spec:
            nodeSelector: {karpenter.sh/capacity-type: spot}
            tolerations: [{key: spot, operator: Exists, effect: NoSchedule}]
