"""ENVI files written byte by byte, independently of the library's writer."""

import numpy as np

CODES = {"u1": 1, "i2": 2, "i4": 3, "f4": 4, "f8": 5, "u2": 12, "u4": 13, "i8": 14, "u8": 15}
AXES = {"bil": (0, 2, 1), "bip": (0, 1, 2), "bsq": (2, 0, 1)}
NM = np.linspace(900, 1700, 41)
LEAF = 0.5 - 0.15 * np.exp(-(((NM - 1450) / 70) ** 2))


def write(path, values, interleave="bil", data=None, order=0, offset=0, encoding="utf-8", **fields):
    """Write `values` as [line, sample, band]. A field that is None is left out of the header."""
    lines, samples, bands = values.shape
    header = {
        "samples": samples,
        "lines": lines,
        "bands": bands,
        "data_type": CODES[values.dtype.str[1:]],
        "interleave": interleave,
        "byte_order": order,
        "header_offset": offset,
        "wavelength": np.linspace(900, 1700, bands),
    } | fields
    if header["wavelength"] is not None:
        header["wavelength"] = "{" + ", ".join(map(str, header["wavelength"])) + "}"
    text = "".join(
        f"{key.replace('_', ' ')} = {value}\n" for key, value in header.items() if value is not None
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("ENVI\n" + text, encoding=encoding)
    stored = values.transpose(AXES[interleave]).astype(values.dtype.newbyteorder("<>"[order]))
    (path.with_name(data) if data else path.with_suffix(".raw")).write_bytes(
        b"\xff" * offset + stored.tobytes()
    )
    return path


def disc(size=20, radius=7):
    return np.hypot(*(np.indices((size, size)) - size / 2)) < radius


def scene(leaf=LEAF, stage=0.04, mask=None, noise=0.0):
    mask = disc() if mask is None else mask
    cube = np.where(mask[..., None], leaf, stage) + np.zeros(len(NM))
    return (cube + np.random.default_rng(0).normal(0, noise, cube.shape)).astype(np.float32)
