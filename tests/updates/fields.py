"""An object as a flat map from paths to values, which is easy to edit at random and to compare."""

import copy
import itertools

import msgspec

from tests.builders import GROUP_DEFAULTS, IMAGE, RECORD

# A step of a path is a key, or for a list's item the pair of its identifying field and value.
IDENTITIES = {
    "workerGroupSpecs": "groupName",
    "containers": "name",
    "env": "name",
    "volumes": "name",
    "volumeMounts": "mountPath",
    "tolerations": "key",
    "options": "name",
}
WHOLE_ITEMS = ("env", "volumes", "volumeMounts", "tolerations", "options")
LAST_APPLIED = ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
_FILLED_IN = list(GROUP_DEFAULTS.items())
RESPELT = {"1024Mi": "1Gi", "2048Mi": "2Gi"}


def clone(document):
    return msgspec.json.decode(msgspec.json.encode(document))


def values(document):
    """Return the values that an author or a policy may set, with quantities in one spelling."""
    found = {}

    def walk(value, path):
        if isinstance(value, dict):
            for key, inner in value.items():
                if not key.startswith(RECORD):
                    walk(inner, (*path, key))
        elif isinstance(value, list) and (identity := IDENTITIES.get(path[-1])):
            for item in value:
                here = (*path, (identity, item[identity]))
                if path[-1] in WHOLE_ITEMS:
                    found[here] = item
                else:
                    walk(item, here)
        elif (path[-1], value) not in _FILLED_IN:
            found[path] = RESPELT.get(value, value) if isinstance(value, str) else value

    walk({"metadata": document["metadata"], "spec": document["spec"]}, ())
    ignored = (("spec", "suspend"), LAST_APPLIED)
    return {path: value for path, value in found.items() if path not in ignored}


def differences(before, after):
    """Return the value before and after, for each path where they differ."""
    before, after = values(before), values(after)
    pairs = {path: (before.get(path), after.get(path)) for path in before | after}
    return {path: pair for path, pair in pairs.items() if pair[0] != pair[1]}


def put(document, path, value):
    holder = document
    for step, following in itertools.pairwise(path):
        if isinstance(step, str):
            holder = holder.setdefault(step, {} if isinstance(following, str) else [])
        else:
            if _index(holder, step) is None:
                holder.append(dict([step]) | ({"image": IMAGE} if step[0] == "name" else {}))
            holder = holder[_index(holder, step)]
    last = path[-1] if isinstance(path[-1], str) else _index(holder, path[-1])
    if last is None:
        holder.append(copy.deepcopy(value))
    else:
        holder[last] = copy.deepcopy(value)


def drop(holder, path):
    """Remove a value if it is there, and the maps and lists that this leaves empty."""
    step = path[0] if isinstance(path[0], str) else _index(holder, path[0])
    if step is None or (isinstance(step, str) and step not in holder):
        return
    if path[1:]:
        drop(holder[step], path[1:])
    if not path[1:] or not holder[step]:
        del holder[step]


def field_of(path):
    """Return a path without the group and the container that it leads through."""
    for marker in ("workerGroupSpecs", "containers"):
        if marker in path:
            path = path[path.index(marker) + 2 :]
    return path[2:] if "headGroupSpec" in path else path


def group_of(path):
    """Return the start of a path, up to its group. It is empty for the cluster's own fields."""
    return path[: {"workerGroupSpecs": 3, "headGroupSpec": 2}.get(path[1], 0)]


def _index(items, step):
    return next((index for index, item in enumerate(items) if item[step[0]] == step[1]), None)
