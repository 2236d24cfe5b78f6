"""The checks of a run, each with a grade, that `predict`, `evaluate` and `nz` have in common.

A check ends in one of five ways. It is passed, or it could not be made, or it raises a doubt that
is minor, a warning or serious. Each check has a name, and gives one result under it, so no doubt
is raised twice. The checks here need only the flags of the PDFs. Those that need the model or a
truth stand beside what they check, and give the same `Check`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from enum import StrEnum
from typing import NamedTuple

from photoz.core.progress import log
from photoz.pdfs.columns import Flag
from photoz.pdfs.tally import Tally, lack_of_pdfs

Shares = Mapping[Flag, float]

NEVER = float("inf")
GALAXY_CUT = "p_galaxy >= 0.5"  # which leaves the rows without flag 16

# For each flag: its check's name; the shares past which a doubt is minor, a warning and serious;
# what the flag means; and what to do.
_FLAG_CHECKS = {
    Flag.OUTSIDE: (
        "coverage",
        (0.02, 0.05, 0.2),
        None,
        "No spectra cover them, so nothing tests their PDFs. If `photoz ingest` shows the right "
        "units, add spectra like them, or give --cut='(flags & 4) == 0' to `evaluate` and `nz`.",
    ),
    Flag.MISSING_BAND: (
        "missing_bands",
        (0.05, NEVER, NEVER),
        "lack a band",
        "Their PDFs are right only if bands go missing at random.",
    ),
    Flag.NOT_GALAXY: (
        "stars",
        (0.01, 0.05, NEVER),
        "seem to be stars or quasars",
        f"To leave them out, give --cut='{GALAXY_CUT}' to `evaluate` and `nz`.",
    ),
}
_UNTESTED = {
    Flag.OUTSIDE: "Another code's PDFs do not say which galaxies its training set covers.",
    Flag.NOT_GALAXY: "These PDFs have no classes, so any stars and quasars are taken for galaxies.",
}

_announced: ContextVar[set[tuple[str, "Grade"]]] = ContextVar("announced")


class Grade(StrEnum):
    """How a check ended, from the worst to the best."""

    SERIOUS = "serious"  # the results should not be used as they are
    WARNING = "warning"  # some results are worse than they claim to be
    MINOR = "minor"  # worth knowing, but unlikely to change a result
    UNTESTED = "untested"
    PASSED = "passed"


class Check(NamedTuple):
    """The result of one check: what it is of, how it ended, and a few sentences that say so."""

    name: str
    grade: Grade
    text: str


def grade_of(value: float, minor: float, warning: float, serious: float) -> Grade:
    """The worst grade whose limit a value exceeds; passed, if it exceeds none."""
    limits = {Grade.SERIOUS: serious, Grade.WARNING: warning, Grade.MINOR: minor}
    return next((grade for grade, limit in limits.items() if value > limit), Grade.PASSED)


def worst_first(checks: Iterable[Check]) -> list[Check]:
    """The checks in order of their grades. Of two with one name, only the worse is kept."""
    named: dict[str, Check] = {}
    for check in sorted(checks, key=lambda each: list(Grade).index(each.grade)):
        named.setdefault(check.name, check)
    return list(named.values())


def warnings_of(checks: Iterable[Check]) -> list[str]:
    """The text of each check that is a warning or worse."""
    return [each.text for each in checks if each.grade in (Grade.SERIOUS, Grade.WARNING)]


def announce(checks: Iterable[Check]) -> None:
    """Log each doubt, the worst first. A minor one is information, which `--quiet` hides."""
    said = _announced.get(set())
    for name, grade, text in worst_first(checks):
        if (name, grade) in said:
            continue
        said.add((name, grade))
        if grade in (Grade.SERIOUS, Grade.WARNING):
            log.warning("%s%s", "Serious: " * (grade is Grade.SERIOUS), text)
        elif grade is Grade.MINOR:
            log.info("Note: %s", text)


@contextmanager
def once_each() -> Iterator[None]:
    """Within a block, such as the stages of one run, no step repeats a doubt of an earlier one."""
    token = _announced.set(set())
    try:
        yield
    finally:
        _announced.reset(token)


def closing_lines(checks: Sequence[Check]) -> list[str]:
    """What a printout says beside the doubts: the band offsets, and what was not checked."""
    lines = [each.text for each in checks if each.name == "offsets"]
    lines = [text for text in lines if text not in warnings_of(checks)]
    untested = [
        each.name.replace("nz", "n(z)").replace("_", " ")
        for each in checks
        if each.grade is Grade.UNTESTED
    ]
    return lines + [f"Not checked: {', '.join(untested)}."] * bool(untested)


def flag_shares(tally: Tally) -> Shares:
    """The share of the rows with a PDF that has each flag."""
    with_pdf = max(tally["rows"] - tally["no PDF"], 1)
    shares = {flag: tally[str(flag.name)] / with_pdf for flag in Flag}
    # This is the one flag that a row with no PDF may have too.
    return shares | {Flag.MISSING_BAND: tally["MISSING_BAND"] / max(tally["rows"], 1)}


def row_checks(tally: Tally) -> list[Check]:
    """The check of the rows that have no PDF, if there are any."""
    rows, lost = tally["rows"], tally["no PDF"]
    text = f"{lost:,} of the {rows:,} rows have no PDF, for want of a measured band."
    grade = grade_of(lost / max(rows, 1), 0, 0.05, 0.5)
    return [Check("rows", grade, lack_of_pdfs(tally) or text)] if lost else []


def flag_checks(
    shares: Shares, bins: Sequence[Shares] = (), *, has_spectra: bool = True
) -> list[Check]:
    """What the flags say of some galaxies.

    Args:
        shares: The share of them that has each flag. A flag that is absent is not checked.
        bins: The same in each tomographic bin. If there are any, the worst sets each grade.
        has_spectra: Whether their model had a training set.
    """
    outside = (
        "lie outside the training set" if has_spectra else "are unlike all that the model knows"
    )
    found = []
    for flag, (name, limits, what, mend) in _FLAG_CHECKS.items():
        if flag not in shares:
            found += [Check(name, Grade.UNTESTED, _UNTESTED[flag])] if flag in _UNTESTED else []
            continue
        parts = [each[flag] for each in bins or [shares]]
        grade = grade_of(max(parts), *limits)
        text = f"{shares[flag]:.1%} of the galaxies {what or outside} (flag {flag.value})"
        worst = f", and {max(parts):.1%} of bin {parts.index(max(parts)) + 1}" * bool(bins)
        found.append(
            Check(name, grade, f"{text}." if grade is Grade.PASSED else f"{text}{worst}. {mend}")
        )
    return found


def prediction_checks(tally: Tally, *, has_spectra: bool) -> list[Check]:
    """All that the counts of a prediction say of it."""
    return [*row_checks(tally), *flag_checks(flag_shares(tally), has_spectra=has_spectra)]
