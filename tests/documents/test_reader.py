"""Reading and writing, with kubectl as the oracle wherever it has an opinion."""

import json
import os
import random
import subprocess

import pytest
import yaml

from webhook.documents import nesting, reader, writer

HEAD = "apiVersion: example.com/v1\nkind: Thing\n"
THING = {"apiVersion": "example.com/v1", "kind": "Thing"}
JSON = json.dumps(THING)

SCALARS = {
    **dict.fromkeys(["y", "Y", "yes", "YES", "on", "True"], True),
    **dict.fromkeys(["n", "No", "Off", "FALSE"], False),
    **dict.fromkeys(["~", "null", "Null", ""], None),
    **{"0777": 511, "0o17": 15, "089": 89, "0x1F": 31, "-0b11": -3, "1_000": 1000, "+1": 1, "-0": 0},
    **{"1e3": 1000, "1.0": 1, "1.": 1, ".5": 0.5, "1.10": 1.1, "1e-7": 1e-7, "+.5e3": 500},
    **{"!!str 1": "1", "!!int '1'": 1, "!!binary aGk=": "hi", "!custom 1": "1", "'yes'": "yes"},
    **{
        text: text
        for text in ["yEs", "12:30", "2024-01-02", "2024-01-02T03:04:05Z", "1e999", "=", "0x", "_1"]
    },
}

ACCEPTED = {
    "several documents": f"{HEAD}---\n{HEAD}a: 1\n",
    "empty documents": f"---\n# nothing\n---\n{HEAD}--- # next\n\n---\nnull\n---\n",
    "a List": f"apiVersion: v1\nkind: List\nitems:\n- {JSON}\n- {JSON}\n",
    "a typed list": "apiVersion: example.com/v1\nkind: ThingList\nitems: [{a: 1}]\n",
    "JSON with tabs": json.dumps(THING | {"a": [1.0, 1e3, "\U0001f600"]}, indent="\t"),
    "a JSON stream": f"{JSON}{JSON}\n{JSON}",
    "JSON between separators": f"{JSON}\n---\n{JSON}\n",
    "JSON with a trailing comma": JSON[:-1] + ",}",
    "JSON with half a surrogate pair": JSON[:-1] + ', "a": "\\ud83d"}',
    "flow style": "{apiVersion: example.com/v1, kind: Thing}",
    "an anchor defined twice": f"{HEAD}a: &a 1\nb: &a 2\nc: *a\n",
    "merge keys": f"{HEAD}a: &a {{p: 1, q: 1}}\nb: &b {{p: 2, r: 2}}\nc: {{<<: [*a, *b], q: 3}}",
    "a merge key that comes last": f"{HEAD}a: &a {{p: 1}}\nb: {{p: 2, <<: *a}}",
    "a quoted merge key": f"{HEAD}a: {{'<<': {{b: 1}}}}",
    "duplicate keys": f"{HEAD}a: 1\na: 2\n",
    "odd keys": f"{HEAD}a: {{1: a, 1.5: b, yes: c, 0x10: d, 1e6: e, 3.14159265: f, 2024-01-02: g}}",
    "a block without a last newline": f"{HEAD}a: |\n  text",
    "an end marker": f"{HEAD}...\n---\n{HEAD}",
    "CRLF": f"{HEAD}a: |\n  one\n  two\n---\n{HEAD}".replace("\n", "\r\n"),
    "a BOM": f"\ufeff{HEAD}a: é\n",
    "a BOM after a separator": f"{HEAD}---\n\ufeff{HEAD}",
    "UTF-16 LE": f"\ufeff{HEAD}a: é\n---\n{HEAD}".encode("utf-16-le"),
    "UTF-16 BE": f"\ufeff{JSON}".encode("utf-16-be"),
    "a Latin-1 comment": f"{HEAD}# café\n".encode("latin-1"),
}

REFUSED = {
    f"{HEAD}a: .inf": (3, "JSON has no infinity"),
    f"{HEAD}~: 1": (3, "key cannot be null"),
    f"{HEAD}a: {{{{ .Values.a }}}}": (3, "template that was not rendered"),
    f"{HEAD}a: &a [*a]": (3, "inside the value that it refers to"),
    f"{HEAD}a: &a 1\n---\n{HEAD}b: *a": (7, "no &a above it in the same document"),
    f"{HEAD}--- {JSON}": (3, "only a comment may follow"),
    f"{HEAD}a:\n\tb: 1": (4, "indent with spaces"),
    f"{HEAD}a: !!int x": (3, "not a valid !!int"),
    f"{HEAD}a: {{<<: 1}}": (3, "takes a map"),
    f"{HEAD}a: é\nb: \x01": (4, "control characters"),
    f"{HEAD}a: 'open\nb: 1": (4, "starts on line 3"),
    f"{HEAD}a:\xa0b\nc: d": (4, "no-break spaces"),
    f"```yaml\n{HEAD}```": (1, "Markdown fence"),
    f"{HEAD}a: {{b: ${{name}}}}": (3, "may need quotes"),
    "apiVersion: v1\n": (1, "kind is missing"),
    f"[{JSON}]": (1, "not a Kubernetes object"),
}


@pytest.fixture
def kubectl(program):
    """Gives the objects that kubectl reads from some bytes, or None if it refuses them."""

    def read(data):
        command = [program("kubectl"), "patch", "--local", "-f-", "--type=merge", "-p{}", "-ojson"]
        done = subprocess.run(command, input=data, capture_output=True, env={"KUBECONFIG": os.devnull})
        if done.returncode:
            return None
        return json.loads("[" + done.stdout.decode().replace("\n}\n{", "},{") + "]", parse_int=go_integer)

    return read


def go_integer(text):
    return int(text) if -(2**63) <= int(text) < 2**63 else float(text)


def encoded(text):
    return text if isinstance(text, bytes) else text.encode()


def objects(text):
    return [each.value for document in reader.read(encoded(text), "f") for each in reader.objects(document)]


def exact(value):
    """Tells true from 1 and 1 from 1.0, as == does not."""
    return json.dumps(value, sort_keys=True, indent=0)


def refusal(text, **options):
    with pytest.raises(reader.ReadError) as caught:
        reader.read(encoded(text), "f", **options)
    return str(caught.value)


def random_words(pieces, count):
    chance = random.Random(1)
    return ["".join(chance.choices(pieces, k=chance.randint(1, 5))) for _ in range(count)]


@pytest.mark.parametrize(("text", "value"), SCALARS.items())
def test_a_scalar_has_kubectls_value(text, value):
    assert exact(objects(f"{HEAD}a: {text}")[0]["a"]) == exact(value)


def test_kubectl_agrees_on_listed_and_random_scalars(kubectl):
    pieces = [*"00117899_.+-eExXob:f", "9223372036854775807"]
    words = [word for word in random_words(pieces, 5000) if word != "-" and not word.endswith(":")]
    text = HEAD + "a:\n" + "".join(f"- {word}\n" for word in [*SCALARS, *words])
    assert exact(objects(text)) == exact(kubectl(text.encode()))


@pytest.mark.parametrize("name", ACCEPTED)
def test_kubectl_reads_the_same_objects(kubectl, program, name):
    if name in ("JSON between separators", "JSON with a trailing comma", "flow style"):
        version = subprocess.check_output([program("kubectl"), "version", "--client", "-ojson"])
        if int(json.loads(version)["clientVersion"]["minor"].rstrip("+")) < 34:
            pytest.skip("older kubectl takes any text that starts with { for JSON")
    assert exact(objects(ACCEPTED[name])) == exact(kubectl(encoded(ACCEPTED[name])))


def test_kubectl_reads_the_public_manifests_alike(kubectl, shared):
    files = sorted((shared / "upstream").glob("*-*/*.yaml"))
    data = b"\n---\n".join(file.read_bytes() for file in files)
    assert len(files) > 50
    assert exact(objects(data)) == exact(kubectl(data))


@pytest.mark.parametrize("text", REFUSED)
def test_a_refusal_gives_the_line_and_the_cause(text):
    line, cause = REFUSED[text]
    with pytest.raises(reader.ReadError, match=f"^f:{line}: .*{cause}"):
        objects(text)


def test_kubectl_refuses_those_too(kubectl):
    assert [text for text in REFUSED if kubectl(text.encode()) is not None] == []


def test_a_document_after_an_end_marker_is_refused_where_kubectl_would_lose_it():
    assert refusal(f"{HEAD}...\n{HEAD}").startswith("f:4: ")


def test_an_alias_is_a_copy():
    (value,) = objects(f"{HEAD}a: &a {{b: []}}\nc: *a")
    value["a"]["b"].append(1)
    assert value["c"] == {"b": []}


@pytest.mark.parametrize(
    "text",
    [
        "x: 1\n---\n# note\na:\n  b:\n  - 1\n  - c: 1.10\n",
        '{"x": 1}\n\n{\n"a": {\n"b": [\n"\\ud83d\\ude00",\n{"c": 1.10}]}}',
    ],
)
def test_lines_and_sources_count_from_the_top_of_the_file(text):
    document = reader.read(text.encode(), "f")[1]
    assert [document.line(path) for path in (["a"], ["a", "b"], ["a", "b", 0], ["a", "b", 1, "c"])] == [
        4,
        5,
        6,
        7,
    ]
    assert document.line(["a", "b", 9, "missing"]) == 5
    assert document.part(["a", "b"]).line([1]) == 7
    assert (document.source(["a", "b", 1, "c"]), document.source(["a", "c"])) == ("1.10", None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "f:3: duplicate key a, first on line 1; keep one"),
        ('{"a": 1,\n"a": 2}', "f:2: duplicate key a, first on line 1; keep one"),
        ("a: &a {b: 1}\nc:\n  b: 2\n  <<: *a", "f:3: the << below replaces b; put << first in its map"),
        (b"a: 1\nb: caf\xe9", "f:2: not valid UTF-8; save the file as UTF-8"),
        ("#" * (reader.MAX_POLICY_BYTES + 1), "f:1: a policy file holds at most 1 MiB; split it"),
    ],
    ids=["duplicate", "duplicate in JSON", "merge", "encoding", "size"],
)
def test_a_policy_may_not_lose_anything_silently(text, message):
    assert refusal(text, policy=True) == message


def test_a_policy_may_override_a_merged_key():
    assert reader.read(b"{a: &a {b: 1}, c: {<<: *a, b: 2}}", "f", policy=True)[0].value["c"] == {"b": 2}


@pytest.mark.parametrize("start", ["a: ", '{"a": '])
def test_nesting_is_limited(start):
    def nested(depth):
        return start + "[" * (depth - 1) + "]" * (depth - 1) + "}" * start.count("{")

    assert len(reader.read(nested(nesting.DEEPEST).encode(), "f")) == 1
    for depth in (nesting.DEEPEST + 1, 200_000):
        assert refusal(nested(depth)) == "f:1: maps and lists are nested more than 100 deep"


def test_nesting_through_aliases_is_limited():
    text = "a0: &a0 1\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 120))
    assert "nested more than 100 deep" in refusal(text)


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 1\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60)),
        f"a: &a {'x' * 10_000}\nb: [{'*a,' * 1000}]",
        f"a: &a {'x' * 1000}\nb: [{'*a,' * 100}]\n---\n" * 100,
    ],
    ids=["doubling", "long text", "many documents"],
)
def test_what_aliases_repeat_is_limited(text):
    assert "aliases repeat more than" in refusal(text)


@pytest.fixture(scope="module")
def awkward():
    pieces = [
        *"01_.-+ex:#'\"\\ \t\n\r\x00\x7f\x85\xa0\u2028\ufeff\U0001f600{[*&!|>%,?~=",
        "yes",
        "<<",
        "---",
        "...",
    ]
    words = [*SCALARS, *random_words(pieces, 4000), "long words " * 50]
    numbers = [0, 1, True, False, None, 0.5, 1e-7, 1e21, 2**63 - 1, {}, []]
    return THING | {"values": words + numbers, "keys": dict.fromkeys(words, 1), "last": "ends\n\n"}


def test_what_we_write_reads_back_the_same(awkward):
    text = writer.to_yaml(awkward)
    assert exact(objects(f"{text}---\n{text}")) == exact([awkward, awkward])
    assert exact(yaml.load(text, yaml.CSafeLoader)) == exact(awkward)


def test_what_we_write_reads_back_the_same_through_kubectl(kubectl, awkward):
    text = writer.to_yaml(awkward)
    assert exact(kubectl(f"{text}---\n{text}".encode())) == exact([awkward, awkward])
