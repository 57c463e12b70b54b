# yaml-language-server: $schema=../../docs/policy.schema.json
#
# Stamps who created a cluster on it and on its pods, for chargeback. A job's or a service's cluster names
# whoever created the job or the service. It is an annotation, since a user's name is no valid label value.
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: created-by
spec:
  enforce:
    metadata: &creator
      annotations:
        example.com/created-by: "${user|unknown}"
    groups:
      - template: {metadata: *creator}
