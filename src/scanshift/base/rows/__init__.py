"""Every table's row, declared once. Names and columns are public: add, but never remove or reorder.

A module here declares the rows of one area, each column as `Annotated[type, "meaning"]`, and ends with a TypedDict
that gives each table's name its list of rows. That class is registered as a base below. Every key is optional,
since a job knows only some of a row: the rest is added by `storage.tagged`, derived later, or left empty.

The Snakefile imports this package, so it imports the standard library alone.
"""

from scanshift.base.rows.acceptance import AcceptanceTables
from scanshift.base.rows.appearance import AppearanceTables
from scanshift.base.rows.attachments import Attachments
from scanshift.base.rows.calibration import CalibrationTables
from scanshift.base.rows.cohort import CohortTables
from scanshift.base.rows.correction import CorrectionTables
from scanshift.base.rows.drawn import DrawnTables
from scanshift.base.rows.features import FeatureTables
from scanshift.base.rows.matched import MatchedTables
from scanshift.base.rows.monitoring import MonitoringTables
from scanshift.base.rows.outputs import OutputTables, SeedTables


class ShiftTables(
    OutputTables,
    FeatureTables,
    AppearanceTables,
    MatchedTables,
    CohortTables,
    AcceptanceTables,
    CorrectionTables,
    total=False,
):
    """The tables that every study and `compare` write, be they empty."""


class Findings(ShiftTables, CalibrationTables, SeedTables, MonitoringTables, DrawnTables, Attachments, total=False):
    """What an analysis found: rows, by the name of the table that they belong to."""
