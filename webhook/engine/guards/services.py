"""Guards for what the API server refuses in the Service that KubeRay makes for a head."""

from collections.abc import Iterator

from webhook.documents.paths import Json
from webhook.engine.guards.fields import head, head_ray
from webhook.engine.guards.rules import HEAD, Guard, at
from webhook.workloads import pod_builder

_BALANCED = ("LoadBalancer",)
_OUTSIDE = ("NodePort", "LoadBalancer")


# fmt: off
def head_service() -> Iterator[Guard]:
    service = at(HEAD, "headService", "spec")
    kind = (service("type"), head("serviceType"))
    yield Guard("the head's Service needs a name and a number of its own for each port; KubeRay adds 8080 as metrics",
                (head_ray("ports"), service("ports")), _ports_clash)
    yield Guard("the head's Service needs a name and a number of its own for each port; KubeRay adds its five defaults",
                (service("ports"), head_ray("ports")), lambda extra, ports: not ports and _ports_clash(pod_builder.HEAD_PORTS, extra))
    for name in ("loadBalancerClass", "loadBalancerSourceRanges", "allocateLoadBalancerNodePorts"):
        yield Guard(f"{name} needs a Service of type LoadBalancer",
                    (service(name), *kind), lambda _, own, other: (own or other) not in _BALANCED)
    yield Guard("externalTrafficPolicy needs a Service that can be reached from outside",
                (service("externalTrafficPolicy"), service("externalIPs"), *kind),
                lambda _, addresses, own, other: not addresses and (own or other) not in _OUTSIDE)
    yield Guard("healthCheckNodePort needs a LoadBalancer with externalTrafficPolicy: Local",
                (service("healthCheckNodePort"), service("externalTrafficPolicy"), *kind),
                lambda _, traffic, own, other: traffic != "Local" or (own or other) not in _BALANCED)
    yield Guard("a nodePort needs a Service of type NodePort or LoadBalancer", (service("ports"), *kind),
                lambda ports, own, other: (own or other) not in _OUTSIDE and any(each.get("nodePort") for each in ports))
    yield Guard("a Service of type NodePort or LoadBalancer cannot be headless",
                (service("clusterIP"), *kind), lambda address, own, other: address == "None" and (own or other) in _OUTSIDE)
    yield Guard("two ipFamilies need a dual-stack ipFamilyPolicy",
                (service("ipFamilies"), service("ipFamilyPolicy")), lambda families, policy: len(families) > 1 and policy in (None, "SingleStack"))
    yield Guard("clusterIPs must start with the clusterIP",
                (service("clusterIPs"), service("clusterIP")), lambda addresses, first: addresses and addresses[0] != first)
# fmt: on


def _ports_clash(of_container: list[Json], of_service: list[Json] | None) -> bool:
    """KubeRay gives the Service one TCP port for each name among the Ray container's ports."""
    by_name = {"metrics": pod_builder.METRICS_PORT["containerPort"]} | {
        each.get("name") or f"{each.get('containerPort')}-port": each.get("containerPort")
        for each in of_container
    }
    names = [*by_name, *(each.get("name") for each in of_service or ())]
    numbers = [(number, "TCP") for number in by_name.values()]
    numbers += ((each.get("port"), each.get("protocol") or "TCP") for each in of_service or ())
    return not all(names) or len(set(names)) < len(names) or len(set(numbers)) < len(numbers)
