# yaml-language-server: $schema=../../docs/policy.schema.json
#
# A RayService's cluster keeps its state in Redis, so its workers go on serving while the head is replaced.
# A namespace takes part by naming its Redis in an annotation. The Secret redis, with the key password, must
# exist there. KubeRay keeps each cluster's data apart, and deletes it with the cluster.
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: redis-fault-tolerance
spec:
  match:
    owners: [RayService]
    conditions:
      - "'example.com/redis' in namespaceObject.metadata.annotations"
      # An author who has set fault tolerance up keeps their own Redis, and does not get our password.
      - "!has(object.spec.gcsFaultToleranceOptions)"
      - "!object.metadata.?annotations[?'ray.io/ft-enabled'].hasValue()"
  defaults:
    spec:
      gcsFaultToleranceOptions:
        redisAddress: "${namespaceAnnotations:example.com/redis}"
        redisPassword:
          valueFrom: {secretKeyRef: {name: redis, key: password}}
