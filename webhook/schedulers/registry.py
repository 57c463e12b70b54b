"""The schedulers that a policy can name."""

from webhook.schedulers import coscheduling, kai, koordinator, kueue, native, volcano, yunikorn
from webhook.schedulers.contract import Scheduler

SCHEDULERS = {
    scheduler.name: scheduler
    for scheduler in (
        volcano.SCHEDULER,
        yunikorn.SCHEDULER,
        coscheduling.SCHEDULER,
        kai.SCHEDULER,
        koordinator.SCHEDULER,
        native.SCHEDULER,
        Scheduler(name="custom", scheduler_name=None),
    )
}

NAMES = tuple(SCHEDULERS)
OPERATOR_NAMES = tuple(name for name, scheduler in SCHEDULERS.items() if scheduler.operator)
APIS = (*(scheduler.api for scheduler in SCHEDULERS.values() if scheduler.api), *kueue.APIS)
BY_API = {each.api: each for each in SCHEDULERS.values() if each.api}
# The default scheduler's name says nothing of gangs.
BY_SCHEDULER_NAME = {
    each.scheduler_name: each
    for each in SCHEDULERS.values()
    if each.scheduler_name and each is not native.SCHEDULER
}
