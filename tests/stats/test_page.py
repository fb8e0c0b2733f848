from scorewatch.outputs.metrics_page import page
from tests.driving import ROOT


def test_the_checked_in_page_is_what_the_generator_prints():
    advice = "run `python -m scorewatch.outputs.metrics_page > docs/metrics.md`"
    assert (ROOT / "docs/metrics.md").read_text(encoding="utf-8") == page(), advice
