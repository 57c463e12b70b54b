# yaml-language-server: $schema=../../docs/policy.schema.json
#
# Sizes Ray's object store at 40% of the Ray container's memory limit, for groups of any size. The store
# lives in /dev/shm, which gets a tenth more than the store, also where the author sized the store.
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: object-store
spec:
  defaults:
    groups:
      - select: {resources: [memory]}
        rayStartParams:
          object-store-memory:
            cel: int(0.4 * quantity(group.containers[0].resources.limits.memory))
        rayContainer:
          volumeMounts: [{name: shared-mem, mountPath: /dev/shm}]
        template:
          spec:
            volumes:
              - name: shared-mem
                emptyDir:
                  medium: Memory
                  sizeLimit:
                    cel: >-
                      int(1.1 * ('object-store-memory' in group.rayStartParams
                        ? quantity(group.rayStartParams['object-store-memory'])
                        : 0.4 * quantity(group.containers[0].resources.limits.memory)))
