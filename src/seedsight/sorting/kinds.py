"""What a rig's two kinds of kernel are called in tables, reports and messages."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kinds:
    """Each name is written to stand before "kernels"."""

    keep: str = "plain"
    reject: str = "fluorescent"
    by_glow: bool = True

    @property
    def measure(self) -> str:
        """The number that a threshold turns into a bin."""
        return "glow" if self.by_glow else "score"


BY_GLOW = Kinds()
BY_APPEARANCE = Kinds("wanted", "unwanted", by_glow=False)
