"""What is current: the record of how each result was made."""

from scanshift.base.file_identity import FOLDER

__all__ = ["FOLDER"]
