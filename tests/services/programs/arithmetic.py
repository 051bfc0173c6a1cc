"""Lives beside the program that imports it, so executors must be sent it."""


def term(n, total, offset):
    return n * total + offset
