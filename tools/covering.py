"""Picks a few cases out of many, such that every combination of some choices still occurs."""

import itertools
from collections.abc import Hashable, Iterable, Mapping


def covering[Case](choices: Mapping[Case, Iterable[Hashable]], strength: int) -> list[Case]:
    """Cases in which any `strength` choices occur together that do so in any case.

    Each step takes the first case that adds the most, so the result is small and always the same.
    """
    left: dict[Case, set[Hashable]] = {}
    for case, made in choices.items():
        numbered = list(enumerate(made))
        left[case] = set(itertools.combinations(numbered, min(strength, len(numbered))))
    chosen = []
    while left:
        chosen.append(max(left, key=lambda case: len(left[case])))
        covered = left[chosen[-1]]
        left = {case: rest for case, own in left.items() if (rest := own - covered)}
    return chosen
