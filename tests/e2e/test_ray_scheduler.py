"""Label selectors, judged by Ray's own autoscaler."""

from ray.autoscaler._private.kuberay import autoscaling_config
from ray.autoscaler.v2 import scheduler, utils
from ray.autoscaler.v2.instance_manager import config
from ray.core.generated import common_pb2

from testbed import programs
from tests.e2e import objects


def launched_for(stored, label, value):
    """The groups that Ray's own v2 scheduler grows for one task with this label selector."""

    settings = autoscaling_config._derive_autoscaling_config_from_ray_cr(stored)
    selector = [(label, common_pb2.LabelSelectorOperator.LABEL_OPERATOR_IN, [value])]
    task = utils.ResourceRequestUtil.make({"CPU": 1}, label_selectors=[selector])
    node_types = config.AutoscalingConfig(settings, skip_content_hash=True).get_node_type_configs()
    request = scheduler.SchedulingRequest(
        disable_launch_config_check=True,
        node_type_configs=node_types,
        resource_requests=utils.ResourceRequestUtil.group_by_count([task]),
    )
    return {
        each.instance_type: each.count
        for each in scheduler.ResourceDemandScheduler().schedule(request).to_launch
    }


def test_rays_scheduler_grows_the_selected_group_only_with_the_policy(control_plane, serve):
    serve(programs.ROOT / "policies")
    label = "node.kubernetes.io/instance-type"
    empty = {"replicas": 0, "minReplicas": 0, "maxReplicas": 4}
    groups = [
        objects.group(size, template=objects.template(nodeSelector={label: size}), **empty)
        for size in ("large", "xlarge")
    ]

    def launched(*, opted_in):
        manifest = objects.cluster(
            control_plane.namespace(opted_in=opted_in), groups, enableInTreeAutoscaling=True
        )
        return launched_for(objects.through_go_types(control_plane.api.create(manifest)), label, "xlarge")

    assert launched(opted_in=True) == {"xlarge": 1}
    assert launched(opted_in=False) == {}
