"""Prices are whole cents."""


def discounted(cents: int, percent: int) -> int:
    """The price after a discount of `percent`."""
    return cents - percent
