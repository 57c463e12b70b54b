# yaml-language-server: $schema=../../docs/policy.schema.json
#
# Every new cluster asks for a token. KubeRay makes the Secret, and hands the token to the cluster's pods and
# to a job's submitter. A cluster whose Ray is older than 2.52 cannot have one, and is denied.
apiVersion: raypolicy.io/v1
kind: RayPolicy
metadata:
  name: token-auth
spec:
  description: Without a token, whoever reaches a head can run code on its cluster.
  contact: ml-platform@example.com
  enforce:
    spec:
      authOptions: {mode: token}
