"""How each type of column is spelled, for text outputs and for filters alike."""

import pyarrow as pa

from ..base.errors import InputError
from .columns import decoded, from_numpy, from_strings, text_bytes, text_scalar
from .extensions import coded_values, is_coded


def as_text(column: pa.Array, field: pa.Field) -> pa.Array:
    """Spell a column so that its values can be read back, or say why that cannot be done."""
    import pyarrow.compute as pc

    if is_coded(field):
        codes, values = coded_values(column, field)
        spelled = from_strings([None if value is None else str(value) for value in values])
        return spelled.take(from_numpy(codes))
    column = decoded(column)
    kind = column.type
    if pa.types.is_boolean(kind):  # R reads no other spelling as logical.
        return pc.if_else(column, text_scalar("TRUE"), text_scalar("FALSE"))
    try:
        text = column.cast(pa.string())
    except pa.ArrowException:
        held = "holds bytes" if "binary" in str(kind) and not kind.num_fields else f"is {kind}"
        raise InputError(f"column {field.name!r} {held}, which text cannot hold") from None
    if pa.types.is_duration(kind):  # The count alone would not say of what.
        return pc.binary_join_element_wise(text, text_scalar(kind.unit), text_scalar(""))
    if pa.types.is_temporal(kind) and b"<" in text_bytes(text).to_pybytes():  # Arrow's complaint.
        raise InputError(f"column {field.name!r} has a date or time that is out of range for text")
    return text
