"""Each segment value's part in a change. `told` also checks that the parts add up."""

import pytest

from scorewatch.reference.reference import Reference
from scorewatch.stats.change import Level
from tests.review.weeks import QUICK, findings, reviewed, section, told
from tests.stories import Story, deliveries


def cities(easy=1000, hard=1000, fall=0.0, bias=0.0, others=()):
    def tell(story):
        if hard:
            story.add(deliveries(story.random, hard, fall=3, bias=bias), city="hard")
        for name, size, own_fall in others:
            story.add(deliveries(story.random, size, fall=own_fall), city=name)
        story.add(deliveries(story.random, 1000), city="plain")
        story.tell(deliveries(story.random, easy, fall=fall, bias=-bias), city="easy")

    return tell


def after(last_week):
    return told(0, last_week, cities(), task="regression", segments=["city"])


def parts(found):
    return {row[0]: row[-1] for row in section(found, "Segments").tables[0].rows}


@pytest.mark.parametrize(
    ("last_week", "finding"),
    [
        (cities(easy=200, hard=3000), "Most of the change comes from the mix of city"),
        (cities(fall=2), "For city easy, MAE went from"),
        (cities(bias=3), "run high for city hard and low for easy. Overall the two cancel"),
    ],
)
def test_segments_tell_a_worse_one_from_a_changed_mix_and_show_errors_that_cancel(last_week, finding):
    assert finding in findings(after(last_week), "Segments")


def test_a_new_value_that_causes_the_whole_fall_comes_first_with_all_of_it():
    found = after(cities(others=[("opened", 1000, 9)]))
    assert next(iter(parts(found))) == "opened (new)"
    assert parts(found)["opened (new)"] == pytest.approx(parts(found)["(all)"], rel=0.05)
    assert "the value is new" in findings(found, "Segments")


def test_a_value_that_has_vanished_keeps_its_row():
    found = parts(after(cities(hard=0)))
    assert found["hard (gone)"] < 0.5 * found["(all)"] < 0


def test_two_equal_errors_get_no_interval_of_no_width():
    def tell(story):
        if story.day == 20:
            rows = deliveries(story.random, 2)
            rows["value"][:] = rows["prediction"] + 3
            story.add(rows, city="tiny")
        cities()(story)

    (row,) = (row for row in section(after(tell), "Segments").tables[0].rows if row[0].startswith("tiny"))
    assert (row[1], row[2].value, row[2].lower) == (2, 3, None)


def test_a_reference_that_is_stated_only_for_the_whole_leaves_no_remainder():
    story = Story(task="regression", segments=["city"], **QUICK)
    for _ in range(24):
        cities()(story)
    learned = story.engine.reference.levels["mae"].value
    story.engine.set_reference(Reference("values", levels={"mae": Level(learned - 1)}))
    found = parts(reviewed(story))
    assert found["(references)"] == pytest.approx(1, abs=0.05)
    assert found["(remainder)"] == pytest.approx(0, abs=0.03)
