"""The works that a report's methods cite, in APA style and as BibTeX."""

from collections.abc import Iterable
from dataclasses import dataclass

from cogsmith.report.latex_text import escaped


@dataclass(frozen=True)
class Reference:
    authors: str  # parted by semicolons
    year: int
    title: str
    journal: str
    volume: int
    pages: str
    doi: str = ""

    @property
    def surnames(self) -> list[str]:
        return [name.partition(",")[0] for name in self.authors.split("; ")]

    @property
    def key(self) -> str:
        return f"{self.surnames[0].lower()}{self.year}"

    def __str__(self) -> str:
        """As it is cited in a sentence. That text is all that a list of references goes by."""
        names = self.surnames
        return f"({' & '.join(names) if len(names) < 3 else f'{names[0]} et al.'}, {self.year})"

    def in_full(self) -> tuple[str, str, str]:
        """The middle part is in italics."""
        *others, last = self.authors.split("; ")
        authors = f"{', '.join(others)}, & {last}" if others else last
        pages = self.pages.replace("-", "\N{EN DASH}")
        link = f" https://doi.org/{self.doi}" if self.doi else ""
        first = f"{authors} ({self.year}). {self.title}. "
        return first, f"{self.journal}, {self.volume}", f", {pages}.{link}"

    def bibtex(self) -> str:
        fields = {
            "author": self.authors.replace("; ", " and "),
            "year": self.year,
            "title": f"{{{escaped(self.title)}}}",
            "journal": self.journal,
            "volume": self.volume,
            "pages": self.pages.replace("-", "--"),
            "doi": self.doi,
        }
        lines = [f"  {name} = {{{value}}},\n" for name, value in fields.items() if value]
        return f"@article{{{self.key},\n{''.join(lines)}}}\n"


BIC = Reference(
    "Schwarz, G.", 1978, "Estimating the dimension of a model",
    "The Annals of Statistics", 6, "461-464", "10.1214/aos/1176344136",
)  # fmt: skip
EM = Reference(
    "Huys, Q. J. M.; Cools, R.; Gölzer, M.; Friedel, E.; Heinz, A.; Dolan, R. J.; Dayan, P.", 2011,
    "Disentangling the roles of approach, activation and valence in instrumental and Pavlovian "
    "responding",
    "PLoS Computational Biology", 7, "e1002028", "10.1371/journal.pcbi.1002028",
)  # fmt: skip
EXCEEDANCE = Reference(
    "Stephan, K. E.; Penny, W. D.; Daunizeau, J.; Moran, R. J.; Friston, K. J.", 2009,
    "Bayesian model selection for group studies",
    "NeuroImage", 46, "1004-1017", "10.1016/j.neuroimage.2009.03.025",
)  # fmt: skip
HOLM = Reference(
    "Holm, S.", 1979, "A simple sequentially rejective multiple test procedure",
    "Scandinavian Journal of Statistics", 6, "65-70",
)  # fmt: skip
LKJ = Reference(
    "Lewandowski, D.; Kurowicka, D.; Joe, H.", 2009,
    "Generating random correlation matrices based on vines and extended onion method",
    "Journal of Multivariate Analysis", 100, "1989-2001", "10.1016/j.jmva.2009.04.008",
)  # fmt: skip
NUTS = Reference(
    "Hoffman, M. D.; Gelman, A.", 2014,
    "The No-U-Turn sampler: Adaptively setting path lengths in Hamiltonian Monte Carlo",
    "Journal of Machine Learning Research", 15, "1593-1623",
)  # fmt: skip
PROTECTED = Reference(
    "Rigoux, L.; Stephan, K. E.; Friston, K. J.; Daunizeau, J.", 2014,
    "Bayesian model selection for group studies: Revisited",
    "NeuroImage", 84, "971-985", "10.1016/j.neuroimage.2013.08.065",
)  # fmt: skip
R_HAT = Reference(
    "Vehtari, A.; Gelman, A.; Simpson, D.; Carpenter, B.; Bürkner, P.-C.", 2021,
    "Rank-normalization, folding, and localization: An improved R-hat for assessing convergence "
    "of MCMC",
    "Bayesian Analysis", 16, "667-718", "10.1214/20-BA1221",
)  # fmt: skip
RECOVERY = Reference(
    "Wilson, R. C.; Collins, A. G. E.", 2019,
    "Ten simple rules for the computational modeling of behavioral data",
    "eLife", 8, "e49547", "10.7554/eLife.49547",
)  # fmt: skip
KNOWN = (NUTS, HOLM, EM, LKJ, PROTECTED, BIC, EXCEEDANCE, R_HAT, RECOVERY)  # by first author


def cited_in(paragraphs: Iterable[str]) -> list[Reference]:
    text = " ".join(paragraphs)
    return [reference for reference in KNOWN if str(reference) in text]
