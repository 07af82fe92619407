"""The worklist, and the search for a study."""

import re
from datetime import date
from typing import Any

from flask import Response, request, url_for

from sleepbounds.app.results.study_search import Wanted
from sleepbounds.app.results.worklist import MOST_COUNTED, State, View, Worklist, open_worklist
from sleepbounds.auth import Scope
from sleepbounds.report.bars import small_bar
from sleepbounds.store.search.verdicts import ReportPeriod
from sleepbounds.store.worklist import Place
from sleepbounds.web.context import current_service
from sleepbounds.web.middleware.gate import needs, note_patients, takes_cookie
from sleepbounds.web.pages.forms import Form, day, one_of
from sleepbounds.web.pages.site import PRIVATE, page, pages

STATES = {
    State.ATTENTION: "Needs a person",
    State.UNREVIEWED: "Not yet reviewed",
    State.UNCERTAIN: "Uncertain",
    State.NEEDS_INFORMATION: "Needs information",
    State.HELD: "Held",
    State.UNDELIVERED: "Not delivered",
    State.UNDATED: "No date",
    State.ALL: "All studies",
}
_SEARCH = ("q", "patient", "study")
_MOST_UNANALYSED = 25


@pages.get(PRIVATE, strict_slashes=False)
@pages.get(f"{PRIVATE}/analyses")
@needs(Scope.READ)
@takes_cookie
def worklist() -> Response:
    form, book = Form(request.args), current_service().basis.rules
    titles = {rule: book.get(rule).title for rule in book.ids}
    view = _view(form, titles)
    found = None if form.problems else open_worklist(current_service(), view)
    note_patients(*_patients_shown(found) if found else ())
    return page(
        "worklist",
        form.status,
        form=form,
        view=view,
        found=found,
        searched=view.wanted.text or " ".join(filter(None, view.wanted)),
        titles=titles,
        states=STATES,
        most_counted=MOST_COUNTED,
        most_unanalysed=_MOST_UNANALYSED,
        address=_address,
        small_bar=small_bar,
    )


def _view(form: Form, titles: dict[str, str]) -> View:
    wanted = Wanted(*(form.get(name, _shown_text) for name in _SEARCH))
    period = ReportPeriod(form.get("from", day), form.get("to", day))
    if period.first and period.last and period.last < period.first:
        form.refuse("to", "The last day is before the first.")
    return View(
        state=form.get("state", one_of({each.value: each for each in State})) or State.ATTENTION,
        rule=form.get("rule", one_of({rule: rule for rule in titles})),
        period=period,
        wanted=wanted,
        after=_place(request.args.get("after", "")),
        before=_place(request.args.get("before", "")),
    )


def _shown_text(text: str) -> str:
    """Text that is pasted from a chart may bring invisible characters along."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


def _place(text: str) -> Place | None:
    """One that is not ours, as in a link from an earlier release, opens the first page."""
    found = re.fullmatch(r"(.{10})\.([0-9]{1,18})", text)
    try:
        return Place(date.fromisoformat(found[1]), int(found[2])) if found else None
    except ValueError:
        return None


def _address(state: State | None = None, **places: Place) -> str:
    """This view in another state, or from another place."""
    kept: dict[str, Any] = {name: request.args.get(name) for name in (*_SEARCH, "rule", "from", "to")}
    kept["state"] = state or request.args.get("state")
    kept |= {name: f"{place.day}.{place.record_number}" for name, place in places.items()}
    return url_for(".worklist", **{name: value for name, value in kept.items() if value})


def _patients_shown(found: Worklist) -> list[str]:
    analysed = [row.sealed.patient for row in found.rows if row.sealed]
    # Each person who has the number is offered as a choice, even one with no study on this page.
    choices = found.people if len(found.people) > 1 else ()
    offered = [key for keys in choices if set(keys).isdisjoint(analysed) for key in keys]
    return analysed + offered + [job.patient for job in found.unanalysed[:_MOST_UNANALYSED]]
