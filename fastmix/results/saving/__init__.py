"""Saved fits: plain arrays and JSON, in a format that outlives the classes. See docs/saving.md."""

from os import PathLike


class Savable:
    def save(self, path: str | PathLike[str]) -> None:
        """Write this fit to an .npz file, from which `fastmix.load` can score new rows later.

        The file appears whole or not at all, and replaces no file but another saved fit.
        """
        from .files import save

        save(self, path)
