def rejects():
    pass


def backup():
    pass


def forget():
    pass
