import pytest

from webhook.documents import images


def moved(image, mirrors):
    found = images.mirrored(image, [(images.qualified_prefix(key), to) for key, to in mirrors.items()])
    return found and found[1]


@pytest.mark.parametrize(
    "hub",
    ["", "docker.io/", "index.docker.io/", "registry-1.docker.io/", "registry.hub.docker.com/", "Docker.IO/"],
)
def test_every_spelling_of_docker_hub_is_one_registry(hub):
    assert moved(f"{hub}redis:7", {"docker.io/": "m.io/"}) == "m.io/library/redis:7"
    assert moved("rayproject/ray:2", {f"{hub}rayproject/": "m.io/ray/"}) == "m.io/ray/ray:2"


MIRRORS = {
    "*/": "m.io/any/",
    "*/nvidia/": "m.io/nvidia/",
    "quay.io/": "q.io/",
    "own.io/": "own.io/",
    "nvcr.io/nvidia/": "m.io/nvcr/",
}


@pytest.mark.parametrize(
    ("image", "result"),
    [
        ("redis", "m.io/any/library/redis"),
        ("localhost:5000/a/b@sha256:00", "m.io/any/a/b@sha256:00"),
        ("quay.io/a/b", "q.io/a/b"),
        ("quay.io/nvidia/b", "m.io/nvidia/b"),
        ("nvcr.io/nvidia/b", "m.io/nvcr/b"),
        ("own.io/a", "own.io/a"),
        ("m.io/team/a", None),
    ],
)
def test_the_prefix_that_covers_most_wins_and_no_image_moves_twice(image, result):
    assert moved(image, MIRRORS) == result
    assert moved(result or image, MIRRORS) in (None, result)


def test_a_prefix_covers_whole_parts_of_a_name():
    assert moved("a/ray-ml:1", {"*/a/ray": "m.io/ray"}) is None
    assert moved("a/ray:1", {"*/a/ray": "m.io/ray"}) == "m.io/ray:1"


def test_a_registry_does_not_cover_the_same_host_on_another_port():
    assert moved("r.io:5000/ray:1", {"r.io": "m.io/r"}) is None
    assert moved("r.io/ray:1", {"r.io": "m.io/r"}) == "m.io/r/ray:1"
    assert moved("r.io:5000/ray:1", {"r.io:5000": "m.io/r"}) == "m.io/r/ray:1"
