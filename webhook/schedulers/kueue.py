"""Kueue: a quota gate in front of any scheduler, which works by suspending the top-level object."""

from typing import Final

from webhook.documents import paths

NAME = "kueue"
APIS = ("kueue.x-k8s.io/v1beta2/localqueues", "kueue.x-k8s.io/v1beta1/localqueues")

QUEUE: Final = paths.label("kueue.x-k8s.io/queue-name")
PRIORITY = paths.label("kueue.x-k8s.io/priority-class")

# An autoscaling cluster must be elastic, and each template of an elastic one must have the gate.
ELASTIC_GATE = "kueue.x-k8s.io/elastic-job"
ELASTIC = paths.annotation(ELASTIC_GATE)

MULTIKUEUE = "kueue.x-k8s.io/multikueue"
"""The value of `managedBy` for a workload that another cluster runs."""

MOST_WORKER_GROUPS = 17
