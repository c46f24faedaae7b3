"""Where a fit's values came from, and which lines of text were not rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .losers import Outcome


@dataclass(frozen=True)
class Origin:
    """`run` records the version, the inputs, the options and the seed."""

    column: str | None = None
    sheet: str | None = None
    skipped_lines: Mapping[str, int] = field(default_factory=dict)  # By the kind of line.
    controls: "Origin | None" = None
    run: Mapping[str, Any] = field(default_factory=dict)
    competition: Outcome | None = None
    usual_covariate: str | None = None  # A column that was not used as one, but could be.

    def to_dict(self) -> dict[str, Any]:
        own: dict[str, Any] = {
            "column": self.column,
            "sheet": self.sheet,
            "n_skipped_lines": sum(self.skipped_lines.values()),
            "skipped_lines": dict(sorted(self.skipped_lines.items())),
        }
        own |= {"competition": self.competition.to_dict()} if self.competition else {}
        own |= {"usual_covariate": self.usual_covariate} if self.usual_covariate else {}
        controls = self.controls.to_dict() if self.controls else {}
        return own | {f"control_{key}": value for key, value in controls.items()}

    def lines(self, width: int) -> list[str]:
        """For the top of a summary whose labels take this width."""
        labelled = [("Column", self._place()), ("Skipped", self._skipped())]
        if self.controls:
            skipped = self.controls._skipped()
            labelled.append(
                ("Controls", self.controls._place() + (skipped and f"; skipped {skipped}"))
            )
        if self.competition:
            labelled.append(("Competition", str(self.competition)))
            width = max(width, len("Competition"))
        if name := self.usual_covariate:
            labelled.append(("Tip", f"{name!r} as the covariate (--covariate) may find more"))
        return [f"{label:<{width}} {text}" for label, text in labelled if text]

    def _place(self) -> str:
        if self.column is None:
            return ""
        return repr(self.column) + ("" if self.sheet is None else f" of the sheet {self.sheet!r}")

    def _skipped(self) -> str:
        total = sum(self.skipped_lines.values())
        kinds = (f"{kind}: {count:,}" for kind, count in sorted(self.skipped_lines.items()))
        return f"{total:,} line{'s' * (total != 1)} ({', '.join(kinds)})" if total else ""


NO_ORIGIN = Origin()
