"""x"""


class Result: ...


def replay() -> None: ...
