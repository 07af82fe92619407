"""The population table from a notebook: for studies, or for the columns of a data frame."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from sleepbounds.analysis import Basis, parse_options
from sleepbounds.analysis.cohort import (
    Cohort,
    Criteria,
    LeftOut,
    Member,
    Placer,
    Placings,
    cohort_from,
    member_of_figures,
    member_of_study,
)
from sleepbounds.errors import MalformedError
from sleepbounds.ingest.basis import load_basis
from sleepbounds.ingest.sources import naming
from sleepbounds.stats import DEFAULT_METHOD
from sleepbounds.study import Index, Study


def cohort_of_studies(
    studies: Iterable[Study],
    *,
    index: str = Index.AHI,
    threshold: float = 15,
    symptomatic_threshold: float = 5,
    method: str = DEFAULT_METHOD,
    confidence: float = 0.95,
    basis: Basis | None = None,
) -> Cohort:
    """How many are eligible and how many uncertain. From a generator, it holds one study at a time."""
    if index not in tuple(Index):
        raise MalformedError(f"choose from {', '.join(Index)}", "index")
    members = (member_of_study(study, Index(index)) for study in studies)
    return _cohort(members, threshold, symptomatic_threshold, method, confidence, basis, Index(index))


def cohort_of_counts(
    *,
    hours: ArrayLike,
    events: ArrayLike | None = None,
    ahi: ArrayLike | None = None,
    epworth: ArrayLike | None = None,
    threshold: float = 15,
    symptomatic_threshold: float = 5,
    method: str = DEFAULT_METHOD,
    confidence: float = 0.95,
    basis: Basis | None = None,
) -> Cohort:
    """A cohort from arrays with one value a study. None and NaN are missing; `events` override `ahi`.

    >>> cohort_of_counts(events=[12, 81, 240], hours=[6, 5.78, 7]).whole.table.uncertain.count
    1
    """
    if events is None and ahi is None:
        raise MalformedError("give events or ahi")
    size = np.size(hours)
    given = {"events": events, "ahi": ahi, "hours": hours, "epworth": epworth}
    columns = [_column(values, name, size) for name, values in given.items()]
    return _cohort(_members(columns), threshold, symptomatic_threshold, method, confidence, basis)


def _column(values: ArrayLike | None, name: str, size: int) -> list[float | None]:
    if values is None:
        return [None] * size
    try:
        numbers = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise MalformedError("must hold numbers, with None or NaN where one is missing", name) from None
    if numbers.shape != (size,):
        raise MalformedError(f"must be a list of {size}, one for each value of hours", name)
    return [None if math.isnan(number) else number for number in numbers.tolist()]


def _members(columns: list[list[float | None]]) -> Iterator[Member | LeftOut]:
    for position, figures in enumerate(zip(*columns, strict=True)):
        with naming(f"position {position}"):
            member = member_of_figures(*figures)
        yield member


def _cohort(
    members: Iterable[Member | LeftOut],
    threshold: float,
    symptomatic_threshold: float,
    method: str,
    confidence: float,
    basis: Basis | None,
    index: Index = Index.AHI,
) -> Cohort:
    basis = basis or load_basis()
    chosen = parse_options({"method": [method]}, basis).method
    criteria = Criteria(float(threshold), float(symptomatic_threshold), chosen, float(confidence), index)
    return cohort_from(Placings(map(Placer(criteria, basis.constants).place, members)), criteria)
