"""Seeded damage to the files of `lrsd.runtime.storage`."""

import io
import json
import zipfile

ODD_VALUES = (None, True, -1, 0, 7, 10**30, 1e300, -0.5, float("nan"), "", "x", [], [[]], {}, {"$array": 0})


def with_bytes_changed(data, random):
    """Cut short, or with a few bytes changed, more often than not in the directory at the end."""
    if random.random() < 0.2:
        return data[: random.randrange(len(data))]
    damaged = bytearray(data)
    start = max(0, len(data) - 400) if random.random() < 0.6 else 0
    for _ in range(random.randint(1, 3)):
        damaged[random.randrange(start, len(data))] = random.randrange(256)
    return bytes(damaged)


def repacked(data, change):
    """A sound archive whose members, a dict of bytes by name, `change` has altered."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return result.getvalue()


def with_contents(data, change):
    """A sound archive whose JSON `change` has altered."""

    def rewrite(members):
        contents = json.loads(members["contents.json"])
        change(contents)
        members["contents.json"] = json.dumps(contents)

    return repacked(data, rewrite)


def with_value_changed(data, random):
    """One value of the JSON is removed, or replaced by an odd one."""

    def places(node):
        for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
            yield node, key
            yield from places(node[key])

    def change(contents):
        node, key = random.choice(list(places(contents)))
        if random.random() < 0.2:
            del node[key]
        else:
            node[key] = random.choice(ODD_VALUES)

    return with_contents(data, change)


def with_header_changed(data, random):
    """One byte of an array's header is changed."""

    def change(members):
        name = random.choice([name for name in members if name.endswith(".npy")])
        content = bytearray(members[name])
        content[random.randrange(80)] = random.choice(b"0123456789(),'<>|OfiubV{}\x00\xff")
        members[name] = bytes(content)

    return repacked(data, change)


DAMAGES = (with_bytes_changed, with_value_changed, with_value_changed, with_header_changed)
