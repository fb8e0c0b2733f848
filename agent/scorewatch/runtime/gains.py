"""Works out what retraining would gain in a thread of its own, so that no fit holds up reading."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from scorewatch.review.document import Gain
from scorewatch.review.gain import gain_of
from scorewatch.review.gain_rows import Fitting

log = logging.getLogger("scorewatch")
_FITS = ThreadPoolExecutor(1, "gain")  # for all monitors


class BackgroundGains:
    """Gives the last gain that is known, and starts on a new one when the rows have changed."""

    def __init__(self) -> None:
        self._key: object = None
        self._fit: Future[Gain | None] | None = None
        self._gain: Gain | None = None
        self._known = False

    @property
    def first_is_pending(self) -> bool:
        return self._fit is not None and not self._known

    @property
    def has_news(self) -> bool:
        return self._fit is not None and self._fit.done()

    def __call__(self, key: object, problem: Callable[[], Fitting | None]) -> Gain | None:
        if self._fit and self._fit.done():
            if error := self._fit.exception():
                log.error("What retraining would gain could not be worked out.", exc_info=error)
            self._gain = None if error else self._fit.result()
            self._fit = None
            self._known = True
        if key != self._key and self._fit is None:
            self._key = key
            found = problem()
            self._fit = _FITS.submit(gain_of, found) if found else None
            self._gain = self._gain if found else None
        return self._gain
