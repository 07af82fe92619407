from xml.etree import ElementTree

import numpy as np

from sleepbounds.report.hypnodensity import hypnodensity_svg
from sleepbounds.scorers.consensus import soft_consensus
from tests.support.panels import panel


def draw(night, title="night"):
    hypnograms = dict(zip(night.scorers, night.codes, strict=True))
    return ElementTree.fromstring(hypnodensity_svg(soft_consensus(night.codes), title, hypnograms))


def texts(svg):
    return [element.text for element in svg.findall("{*}text")]


def test_a_stages_area_is_as_high_as_its_share():
    svg = ElementTree.fromstring(
        hypnodensity_svg(np.array([[0, 0, 0.5, 0.5, 0], [1, 0, 0, 0, 0]]), "night", {})
    )
    # The plot runs from x = 120 to 706, and from y = 150 (none) to 30 (all).
    assert svg.find("{*}path[@fill='#1b2733']").get("d") == "M120 150H120.0V90H413.0V150H706V150z"
    assert svg.find("{*}path[@fill='#7d8b98']").get("d") == "M120 150H120.0V30H413.0V150H706V150z"


def test_a_hypnograms_line_breaks_where_it_is_unscored_and_the_legend_names_time_that_nobody_scored():
    svg = draw(panel(a="W ? N2 R", b="W ? ? ?"))
    assert [line.get("d").count("M") for line in svg.findall("{*}path[@stroke-width='0.8']")] == [2, 1]
    assert "unscored" in texts(svg)
    assert "unscored" not in texts(draw(panel(a="W N2", b="W ?")))


def test_names_stay_text():
    svg = draw(panel(**{"<b>&\x00": "W N2", "b": "W N2"}), title="</title><script>")
    assert {"<b>&?", "Hypnodensity of </title><script>"} <= set(texts(svg))
    assert svg.find(".//{*}script") is None
