# yaml-language-server: $schema=../../docs/policy.schema.json
#
# Lifts the cap for one team, until a date.
apiVersion: raypolicy.io/v1
kind: RayPolicyException
metadata:
  name: vision-launch
spec:
  policies: [gpu-cap]
  match: {namespaces: [vision]}
  reason: Launch training run
  expiresAt: "2027-03-01T00:00:00Z"
