# Prometheus alert rules. The chart wraps them in a PrometheusRule; they also load as they are, as a rule file.
groups:
  - name: raypolicy
    rules:
      - alert: RayPolicyDown
        expr: absent(raypolicy_ready == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No raypolicy replica is ready
          description: Ray workloads in opted-in namespaces cannot be created or edited, and pods start without Pod policy.
      - alert: RayPolicyErrors
        expr: sum(increase(raypolicy_admission_requests_total{result="error"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: raypolicy failed to answer a review
          description: The webhook's failurePolicy decided instead. The log has the cause.
      - alert: RayPolicySlow
        expr: histogram_quantile(0.99, sum by (le) (rate(raypolicy_admission_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One review in a hundred takes over 250 ms
          description: Look for CPU throttling, a slow API server or very large clusters.
      - alert: RayPolicyReloadFailing
        expr: raypolicy_policy_reload_failing == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The policies are invalid
          description: Their last good versions are in force, where there are any. The log lists the errors.
      - alert: RayPolicyResourcesRefused
        expr: max(raypolicy_policy_resources_refused) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some policy resources are not in force as they are written
          description: The Ready condition of each says why.
      - alert: RayPolicyRevisionsDiffer
        expr: count(count by (revision) (raypolicy_policy_info)) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Replicas run different policies
          description: What a workload gets depends on which replica answers.
      - alert: RayPolicyCertificateFailing
        expr: raypolicy_certificate_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The certificate cannot be loaded or renewed
          description: The last good one is in use. The log has the cause.
      - alert: RayPolicyCertificateExpiring
        expr: raypolicy_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The serving certificate expires within a week
          description: Once it has, the API server cannot call the webhook.
      - alert: RayPolicyApiServerUnreachable
        expr: raypolicy_api_server_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica cannot reach the API server
          description: Its view of namespaces is stale, and it cannot keep PodGroups current.
      - alert: RayPolicyRegistrationFailing
        expr: max(raypolicy_registration_failing) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The registration does not follow the policies
          description: The API server may not call raypolicy for a Pod policy or a requirement.
      - alert: RayPolicyNoLeader
        expr: max(raypolicy_leader) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica holds the Lease
          description: Nobody creates PodGroups or registers new policies, so new gangs and policies wait.
      - alert: RayPolicyPodGroupsFailing
        expr: max(raypolicy_podgroups_failing) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Some PodGroups cannot be written
          description: Their pods wait. The Events on each RayCluster say why.
