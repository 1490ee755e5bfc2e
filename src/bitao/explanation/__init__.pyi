from .narrator import Narrator as Narrator
from .points import PointsTable as PointsTable
from .reasons import ReasonCodes as ReasonCodes
from .reasons import reason_table as reason_table
from .results import Explanation as Explanation
from .rules import Rules as Rules
from .wording.labels import Labels as Labels
