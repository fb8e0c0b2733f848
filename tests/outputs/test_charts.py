"""How charts are laid out, and what a page shows while a backlog is read."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from scorewatch.outputs.charts import BOTTOM, RIGHT, draw
from scorewatch.outputs.pages import Choice, monitor_page
from scorewatch.review.document import Chart, Review, Series
from scorewatch.snapshot import Health, Snapshot
from scorewatch.time import DAY, HOUR
from tests.driving import monitor_config
from tests.review.weeks import section, told
from tests.stories import deliveries


def test_a_line_breaks_at_a_gap_and_the_axis_reaches_today():
    line = Series("", "line", [(day * DAY, 1.0 + day) for day in (0, 1, 5, 6)], step=DAY)
    drawing = draw(Chart("MAE", "", [line], "time", until=12 * DAY))

    assert drawing.shapes[0].path.count("M") == 2
    assert drawing.readings[-1][0] < 0.6 * RIGHT


def test_one_wide_interval_does_not_flatten_a_chart():
    values = [(day * DAY, 3.0 + day / 10) for day in range(10)]
    band = [(time, value - 0.1, value + (0.1 if time else 500)) for time, value in values]
    drawing = draw(Chart("MAE", "", [Series("", "band", band), Series("", "line", values)], "time"))

    assert float(drawing.y_ticks[-1][1]) < 5
    assert drawing.readings[0][1] == "1970-01-01: 3 (2.9 to 503)"


def test_a_fixed_label_delay_is_drawn_as_a_step():
    def tell(story):
        rows = deliveries(story.random, 100)
        rows["delay"] = np.full(100, HOUR)
        story.tell(rows)

    chart = section(told(0, tell, tell, task="regression"), "Labels").charts[-1]
    drawing = draw(chart)

    assert [share for _, share in chart.series[0].points] == [0, 0, 1, 1]
    assert f" {BOTTOM:.1f}L" in drawing.shapes[0].path


def test_while_a_backlog_is_read_a_page_shows_progress_and_no_old_verdict():
    old = Review("model", "binary", "keep", "It was fine last week.", 0)
    loading = Snapshot("model", monitor_config(Path()), Health(caught_up=False), review=old)

    assert "Reading a backlog" in monitor_page(loading, Choice())
    assert old.reason not in monitor_page(loading, Choice())
    assert old.reason in monitor_page(replace(loading, health=Health(caught_up=True)), Choice())
