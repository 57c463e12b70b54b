# policies/require.yaml for OPA. It does less: it knows nothing of native sidecars, pod-level resources,
# LimitRanges, jobs or updates.
package system

object_ := input.request.object

head := object_.spec.headGroupSpec

groups := array.concat([{"maxReplicas": 1, "numOfHosts": 1, "template": head.template}], object_.spec.workerGroupSpecs)

limits := {"cpu": 5000, "memory": 10995116277760, "nvidia.com/gpu": 64}

asked(container, resource) := units.parse(container.resources.requests[resource]) if {
	true
} else := units.parse(container.resources.limits[resource]) if {
	true
} else := 0

autoscaler := {"cpu": 0.5, "memory": 536870912} if object_.spec.enableInTreeAutoscaling

else := {}

total(resource) := object.get(autoscaler, resource, 0) + sum([amount |
	some group in groups
	some container in group.template.spec.containers
	amount := (group.maxReplicas * group.numOfHosts) * asked(container, resource)
])

images contains container.image if {
	some group in groups
	some key in ["containers", "initContainers"]
	some container in group.template.spec[key]
}

approved(image) if strings.any_prefix_match(image, ["rayproject/", "registry.example.com/"])

recent if semver.compare(split(split(head.template.spec.containers[0].image, ":")[1], "-")[0], "2.49.0") >= 0

violations contains "Ray must be >=2.49" if not recent

violations contains "the label cost-center is required" if not object_.metadata.labels["cost-center"]

violations contains sprintf("image %s is not approved", [image]) if {
	some image in images
	not approved(image)
}

violations contains sprintf("image %s must not have the tag latest", [image]) if {
	some image in images
	regex.match(`:latest$|^[^:@]*$`, image)
}

violations contains sprintf("%s is above %d", [resource, limit]) if {
	some resource, limit in limits
	total(resource) > limit
}

violations contains "too many pods" if sum([count_ | some group in groups; count_ := group.maxReplicas * group.numOfHosts]) > 2500

violations contains "The head must not hold a GPU." if {
	some container in head.template.spec.containers
	asked(container, "nvidia.com/gpu") > 0
}

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": {
		"uid": input.request.uid,
		"allowed": count(violations) == 0,
		"status": {"message": concat("; ", violations)},
	},
}
