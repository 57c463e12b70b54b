# yaml-language-server: $schema=../../docs/policy.schema.json
#
# Caps the GPUs that one cluster can reach, counting every group and every host at its maxReplicas.
# A team's own cap is an annotation of its namespace, which its members should not be allowed to edit.
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: gpu-cap
spec:
  description: Keeps one cluster from taking the whole pool.
  contact: ml-platform@example.com
  require:
    totals:
      nvidia.com/gpu: "${namespaceAnnotations:example.com/max-gpus|16}"
    rules:
      - name: no-gpu-on-head
        check: "!has(ray.head) || !ray.head.resources.exists(name, name.startsWith('nvidia.com/'))"
        message: The head of ${name} must not hold a GPU. Add a worker group.
      # A MIG slice such as nvidia.com/mig-3g.40gb counts as its share of a GPU: here, three sevenths.
      - name: mig-slices-count
        check: >-
          cel.bind(slices, ray.max.filter(name, name.startsWith('nvidia.com/mig-')),
            size(slices) == 0
            || slices.map(name, ray.max[name] * double(name.substring(15, 16)) / 7.0).sum()
                 + ray.max[?'nvidia.com/gpu'].orValue(0.0)
               <= double(namespaceObject.metadata.annotations[?'example.com/max-gpus'].orValue('16')))
        message: With its MIG slices, ${name} can reach more GPUs than its team may have. Lower maxReplicas.
      - name: no-uncounted-devices
        check: "!ray.groups.exists(g, g.containers.exists(c, c.?resources.?claims.hasValue()))"
        message: A device that is claimed through DRA cannot be counted. Ask for nvidia.com/gpu, or for an exception.
