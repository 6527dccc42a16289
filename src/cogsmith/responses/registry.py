"""Every family of responses. The rest of the package looks them up here."""

from cogsmith.responses.angles import Angle
from cogsmith.responses.choices import Choice
from cogsmith.responses.counts import Count
from cogsmith.responses.family import Response
from cogsmith.responses.ratings import Rating
from cogsmith.responses.scales import Scale
from cogsmith.responses.times import TimedChoice

FAMILIES: tuple[type[Response], ...] = (Choice, TimedChoice, Rating, Angle, Count)

BY_KIND = {family.kind: family for family in FAMILIES}
SCALES = [family for family in FAMILIES if issubclass(family, Scale)]
DISTRIBUTIONS = {x.name: x for family in FAMILIES for x in family.distributions}
