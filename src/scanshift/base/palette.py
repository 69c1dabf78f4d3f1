"""Colours that pictures and figures share: Okabe and Ito's set, which survives colour blindness."""

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#56b4e9", "#cc79a7", "#f0e442", "#000000")
UNLABELLED = "#555555"


def class_colour(code: int) -> str:
    return UNLABELLED if code < 0 else COLOURS[code % len(COLOURS)]
