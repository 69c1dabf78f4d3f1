"""Where an encoding job's time went."""

from dataclasses import dataclass


@dataclass
class Pace:
    """Of the time from the first read to the last features, and so without loading the networks."""

    readers: int = 1
    on_a_card: bool = False
    patches: int = 0
    seconds: float = 0.0
    waited: float = 0.0  # seconds in which the networks had no pixels

    def __str__(self) -> str:
        readers = "1 reader" if self.readers == 1 else f"{self.readers} readers"
        return (
            f"{self.patches:,} patches in {self.seconds:.1f} s: {self.patches / self.seconds:,.0f} patches a second, "
            f"and {self.waited / self.seconds:.0%} of the time waiting for pixels from {readers}."
        )
