"""Every family of responses. The rest of the package looks them up here."""

from cogsmith.responses.choices import Choice
from cogsmith.responses.family import Response, Scale
from cogsmith.responses.ratings import Rating
from cogsmith.responses.times import TimedChoice

FAMILIES: tuple[type[Response], ...] = (Choice, TimedChoice, Rating)

BY_KIND = {family.kind: family for family in FAMILIES}
BY_PREDICTION = {family.prediction: family for family in FAMILIES if family.prediction}
SCALES = [family for family in FAMILIES if issubclass(family, Scale)]
DISTRIBUTIONS = {x.name: x for family in FAMILIES for x in family.distributions}
