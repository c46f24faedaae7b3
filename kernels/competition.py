"""Hash keys, and find each key's best row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .jit import Ints, inline, kernel

Words = NDArray[np.uint64]
Entries = NDArray[Any]

# A value is two words. A number's second word is one of these; those of text are both hashes.
WHOLE, FRACTIONAL, MISSING = 0, 1, 2
MOST_DIGITS = 18  # Any whole number of this length fits one word.
BUCKET_BITS = 12
_ZERO, _NINE, _PLUS, _COMMA, _MINUS, _POINT, _SMALL_E, _BIG_E = b"09+,-.eE"


@inline
def _mix(word: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64: one to one, and each bit changes half of the result's."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inline
def _is_blank(byte: int) -> bool:
    return byte == 32 or 9 <= byte <= 13


@kernel
def text_words(
    content: NDArray[np.uint8],
    offsets: NDArray[np.int32],
    words: Words,
    may_be_number: NDArray[np.bool_],
) -> None:
    """The two words of each cell, without its padding. Those of 12 are the number's.

    Other cells that have only a number's characters are marked.
    """
    for cell in range(len(offsets) - 1):
        start, stop = int(offsets[cell]), int(offsets[cell + 1])
        while start < stop and _is_blank(content[start]):
            start += 1
        while start < stop and _is_blank(content[stop - 1]):
            stop -= 1
        first = start + (start < stop and content[start] == _MINUS)
        end, whole = first, np.int64(0)
        while end < min(stop, first + MOST_DIGITS) and _ZERO <= content[end] <= _NINE:
            whole, end = 10 * whole + np.int64(content[end]) - _ZERO, end + 1
        may_be_number[cell] = False
        if first < end == stop and (content[first] != _ZERO or first + 1 == stop):
            words[0, cell], words[1, cell] = np.uint64(-whole if first > start else whole), WHOLE
            continue
        while end < stop and (
            _ZERO <= content[end] <= _NINE
            or _PLUS <= content[end] <= _POINT
            or content[end] == _SMALL_E
            or content[end] == _BIG_E
        ):
            end += 1
        may_be_number[cell] = start < end == stop
        one = _mix(np.uint64(stop - start + 1))
        other = _mix(one)
        for at in range(start, stop, 8):
            word = np.uint64(0)
            for index in range(at, min(at + 8, stop)):
                word = (word << np.uint64(8)) | np.uint64(content[index])
            one, other = _mix(one ^ word), _mix(other + word)
        words[0, cell], words[1, cell] = one, other


@kernel
def absorb(words: Words, hashes: Words) -> None:
    """Add one more column to each row's hash."""
    for row in range(len(hashes)):
        hashes[row] = _mix(_mix(hashes[row] ^ words[0, row]) + words[1, row])


@kernel
def deal_entries(entries: Entries, starts: Ints, dealt: Entries) -> None:
    """Sort by the leading bits of the key, keeping the order otherwise. `starts` come as zeros."""
    shift = np.uint64(64 - BUCKET_BITS)
    for index in range(len(entries)):
        starts[np.int64(entries[index]["key"] >> shift)] += 1
    for bucket in range(1, len(starts)):
        starts[bucket] += starts[bucket - 1]
    for index in range(len(entries) - 1, -1, -1):
        own = np.int64(entries[index]["key"] >> shift)
        starts[own] -= 1
        dealt[starts[own]] = entries[index]


@kernel
def keep_best(entries: Entries, starts: Ints, slots: NDArray[np.int32]) -> None:
    """Leave the best entry of each key at the front, bucket by bucket, and move `starts` along.

    The higher score wins, then the higher `tie`, then the earlier entry. `slots` is room for a
    hash table of the largest bucket.
    """
    kept = 0
    for bucket in range(len(starts) - 1):
        first, last, size = starts[bucket], starts[bucket + 1], 1
        starts[bucket] = kept
        while size < 2 * (last - first):
            size *= 2
        for index in range(size):
            slots[index] = -1
        for index in range(first, last):
            entry = entries[index]
            slot = np.int64(entry["key"] & np.uint64(size - 1))
            while slots[slot] >= 0 and (
                entries[slots[slot]]["key"] != entry["key"]
                or entries[slots[slot]]["check"] != entry["check"]
            ):
                slot = (slot + 1) & (size - 1)
            if slots[slot] < 0:
                entries[kept], slots[slot] = entry, kept
                kept += 1
                continue
            best = entries[slots[slot]]
            kinds, is_tied = best["kinds"] | entry["kinds"], entry["score"] == best["score"]
            if entry["score"] > best["score"] or (is_tied and entry["tie"] > best["tie"]):
                entries[slots[slot]] = entry
            entries[slots[slot]]["kinds"] = kinds
    starts[-1] = kept
