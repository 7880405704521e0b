"""A VRM 1.0 file of a figure made of blocks, with the bones that a viewer requires."""

import json
import struct
from itertools import product

_LIMBS = {
    "UpperArm": ("spine", (0.17, 0.25, 0)),
    "LowerArm": ("{}UpperArm", (0.22, 0, 0)),
    "Hand": ("{}LowerArm", (0.22, 0, 0)),
    "UpperLeg": ("hips", (0.08, -0.1, 0)),
    "LowerLeg": ("{}UpperLeg", (0, -0.4, 0)),
    "Foot": ("{}LowerLeg", (0, -0.4, 0)),
}
_BONES = {"hips": (None, (0, 0.95, 0)), "spine": ("hips", (0, 0.2, 0))}
_BONES |= {"head": ("spine", (0, 0.3, 0))} | {
    side + limb: (parent.format(side), (x * sign, y, z))
    for side, sign in (("left", 1), ("right", -1))
    for limb, (parent, (x, y, z)) in _LIMBS.items()
}
_FACES = "013032467475045051237276026064157173"


def block_figure(colour):
    names, half = list(_BONES), 0.08
    corners = list(product((-half, half), repeat=3))
    points = b"".join(struct.pack("<3f", *corners[int(corner)]) for corner in _FACES)
    nodes = [{"name": name, "mesh": 0, "translation": at} for name, (_, at) in _BONES.items()]
    for index, (parent, _) in enumerate(_BONES.values()):
        if parent:
            nodes[names.index(parent)].setdefault("children", []).append(index)
    corner_list = {"bufferView": 0, "componentType": 5126, "count": len(_FACES), "type": "VEC3"}
    paint = {"baseColorFactor": [*colour, 1], "metallicFactor": 0}
    vrm = {
        "specVersion": "1.0",
        "meta": {"name": "Blocks", "authors": [], "licenseUrl": "https://vrm.dev/licenses/1.0/"},
        "humanoid": {"humanBones": {name: {"node": at} for at, name in enumerate(names)}},
    }
    document = {
        "asset": {"version": "2.0"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": nodes,
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "material": 0}]}],
        "materials": [{"pbrMetallicRoughness": paint, "doubleSided": True}],
        "accessors": [corner_list | {"min": [-half] * 3, "max": [half] * 3}],
        "bufferViews": [{"buffer": 0, "byteLength": len(points)}],
        "buffers": [{"byteLength": len(points)}],
        "extensionsUsed": ["VRMC_vrm"],
        "extensions": {"VRMC_vrm": vrm},
    }
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(points), b"BIN") + points
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
