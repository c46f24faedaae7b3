import io
import json
import pickle
import zipfile
from contextlib import suppress

import numpy as np
import pytest

import fastmix
from fastmix import InputError
from tests.results.kinds import FOLDER, scores


@pytest.fixture
def load(tmp_path):
    def from_content(content, write=np.savez):
        path = tmp_path / "fit.npz"
        if isinstance(content, dict):
            write(path, **content)
        else:
            path.write_bytes(content)
        return fastmix.load(path)

    return from_content


def arrays_of(kind):
    with np.load(FOLDER / f"{kind}.npz", allow_pickle=False) as arrays:
        return dict(arrays)


def with_header(kind, /, **changes):
    arrays = arrays_of(kind)
    header = json.loads(arrays["fastmix_fit"].tobytes()) | changes
    return arrays | {"fastmix_fit": np.frombuffer(json.dumps(header).encode(), np.uint8)}


def test_a_cut_file_is_refused(load):
    content = (FOLDER / "groups.npz").read_bytes()
    for size in [*range(0, 60, 7), *range(60, len(content), 499), len(content) - 1]:
        with pytest.raises(InputError, match=r"fit\.npz is damaged or cut short"):
            load(content[:size])


def test_a_changed_bit_is_refused_or_changes_nothing(load):
    content, rng = (FOLDER / "normal.npz").read_bytes(), np.random.default_rng(0)
    expected, refused = scores(load(content)), 0
    for place in rng.integers(len(content), size=300):
        changed = bytearray(content)
        changed[place] ^= 1 << rng.integers(8)
        try:
            loaded = load(changed)
        except InputError as error:
            refused += "fit.npz" in str(error)
        else:
            assert scores(loaded) == expected
    assert refused > 200  # The rest of a zip file is dates and the like.


def test_foreign_and_newer_files_are_named_as_such(load, tmp_path):
    for content in b"z,p\n1,0.3\n", pickle.dumps([1.0]), {"z": np.zeros(3)}:
        with pytest.raises(InputError, match="not a fit that fastmix saved"):
            load(content)
    with pytest.raises(InputError, match=r"format 2, but .* up to 1; upgrade fastmix"):
        load(with_header("normal", format=2) | {"new": np.array(["anything"])})
    with pytest.raises(InputError, match=r"cannot read .*absent.npz: No such file"):
        fastmix.load(tmp_path / "absent.npz")


def test_objects_are_never_unpickled(load):
    with pytest.raises(InputError, match="something other than numbers"):
        load(arrays_of("normal") | {"fits.pi1": np.array([0.1], object)})


def test_only_distributions_are_taken_from_scipy(load):
    texts = json.loads(arrays_of("scipy")["fastmix_fit"].tobytes())["texts"]
    with pytest.raises(InputError, match="no distribution 'describe'"):
        load(with_header("scipy", texts=[t.replace("truncnorm", "describe") for t in texts]))


def test_a_small_file_cannot_stand_for_a_large_one(load):
    with pytest.raises(InputError, match="compressed"):
        load(arrays_of("normal"), np.savez_compressed)
    content = io.BytesIO((FOLDER / "normal.npz").read_bytes())
    with zipfile.ZipFile(content, "a") as archive, archive.open("more.npy", "w") as member:
        claim = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        np.lib.format.write_array_header_1_0(member, claim)
    with pytest.raises(InputError, match="wrong shape"):
        load(content.getvalue())
    arrays = arrays_of("groups")
    arrays["fits.rows"][:] = arrays["fits.rows"][0]
    with pytest.raises(InputError, match="used twice"):
        load(arrays)


@pytest.mark.parametrize(
    ("kind", "name", "change", "cause"),
    [
        ("normal", "samples.low", lambda x: x[::-1], "samples.low is out of order"),
        ("normal", "samples.low", np.sign, "bins overlap"),
        ("normal", "samples.low", lambda x: x * np.nan, "out of range"),
        ("normal", "samples.low.ends", lambda x: x + 1, "do not match"),
        ("normal", "fits.pi1", lambda x: x + 1, "fits.pi1 has a value out of range"),
        ("normal", "fits.null", lambda x: x + 1, "out of range"),
        ("normal", "fits.null", lambda x: x / 1, "wrong type"),
        ("normal", "cells.centre", lambda x: x + np.int64(500), "cells do not match"),
        ("rounded", "samples.counts", np.negative, "out of range"),
        ("binned", "samples.high", lambda x: x - 0.1, "bins overlap"),
        ("multinomial", "multinomial.centre", np.zeros_like, "do not match"),
        ("location", "components.weights", lambda x: x / 2, "do not add up"),
    ],
)
def test_impossible_numbers_are_named(load, kind, name, change, cause):
    arrays = arrays_of(kind)
    with pytest.raises(InputError, match=cause):
        load(arrays | {name: change(arrays[name])})


@pytest.mark.parametrize("kind", ["groups", "mle", "location_literal", "covariate_groups"])
def test_every_array_is_needed_whole(load, kind):
    arrays = arrays_of(kind)
    for name, values in arrays.items():
        with pytest.raises(InputError):
            load(arrays | {name: np.append(values, np.ones(1, values.dtype))})


@pytest.mark.parametrize("kind", ["groups", "mle", "covariate"])
def test_any_wrong_value_in_the_header_is_refused_or_harmless(load, kind):
    header = json.loads(arrays_of(kind)["fastmix_fit"].tobytes())
    for name, value in header.items():
        wrong = [None, "x", [[]]]
        wrong += [value | {key: [{}]} for key in value] if isinstance(value, dict) else []
        for each in wrong:
            with suppress(InputError):
                loaded = load(with_header(kind, **{name: each}))
                assert "pi1" in repr(loaded)
