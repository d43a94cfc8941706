"""Which of a source's columns play which role."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence

from mbrl.core.files.names import column_names
from mbrl.errors import InputError

log = logging.getLogger(__name__)
Columns = Mapping[str, str | Sequence[str]]
"""The user's own column names, by role."""

OBSERVATION = "(?:observations?|obs)"
ELEMENT = r"(?:[_.\[].+|\d+)?"
USUAL_NAMES = {
    "observation": OBSERVATION + ELEMENT,
    "action": "actions?" + ELEMENT,
    "next_observation": f"next_?{OBSERVATION}{ELEMENT}|{OBSERVATION}(_.+)?_next{ELEMENT}",
    "reward": "rewards?",
    "terminated": "terminated|terminals?|terminations?",
    "truncated": "truncated|timeouts?|truncations?",
    "episode": "episodes?(_id)?",
    "time": r"(time(_?stamp)?|date(_?/?_?time)?|sec(ond)?s|elapsed)(_?[(\[].*|_(m?s|sec|utc))?",
    "format_version": "format_version",
}
EPISODE_LABEL = r"(batch|run|trial|lot|charge|cycle|experiment|traj(ectory)?|rollout|ep)(_\w+|id)?"
ENDINGS = ("episode", "truncated", "next_observation", "time")
VECTORS = ("observation", "action", "next_observation")


def normalised(given: Columns) -> dict[str, list[str]]:
    if not isinstance(given, Mapping):
        raise InputError("columns should give names by role, as in {'observation': ['T', 'p']}")
    roles = {}
    for role, names in given.items():
        if role not in USUAL_NAMES:
            valid = ", ".join(list(USUAL_NAMES)[:-1])
            raise InputError(f"unknown role {role!r} among the columns; valid roles: {valid}")
        names = [] if role == "time" and names in (None, "", [""]) else names
        is_one = isinstance(names, str) or not isinstance(names, Iterable)
        roles[role] = own = column_names(map(str, [names] if is_one else names))
        if isinstance(names, set) or "" in own or len(set(own)) < len(own):
            raise InputError(f"the columns of {role} should be a list of distinct names: {names}")
    return roles


def assign_roles(
    source: object, names: Iterable[str], given: Columns, dated: Iterable[str] = ()
) -> dict[str, list[str]]:
    """Each role that the source has, with its columns in order. Other columns are left out.

    The `dated` columns hold dates or clock times, whatever they are called.
    """
    names, roles = list(names), normalised(given)
    taken = [name for own in roles.values() for name in own]
    if missing := [name for name in taken if name not in names]:
        raise InputError(f"{source} has no column {missing[0]}")
    # The names of next observations can begin as those of observations do.
    for role in (role for role in ["next_observation", *USUAL_NAMES] if role not in roles):
        usual = [n for n in names if re.fullmatch(USUAL_NAMES[role], n) and n not in taken]
        taken += usual
        roles[role] = _by_number(source, role, usual)
    if "time" not in given:
        roles["time"] += [name for name in dated if name not in taken]
        if roles["next_observation"] and roles["time"]:
            log.info("%s has next observations, so %s is not used.", source, roles["time"][0])
            roles["time"] = []
    elif roles["next_observation"] and roles["time"]:
        raise InputError(f"{source} has next observations, so it takes no time column")
    labels = [name for name in names if re.fullmatch(EPISODE_LABEL, name) and name not in taken]
    if labels and not any(roles[role] for role in ENDINGS):
        raise InputError(
            f"{source} does not say where its episodes end; if {labels[0]} does, name it as the "
            "episode column, and otherwise add a time or an episode column"
        )
    for role, own in roles.items():
        if len(own) > 1 and role not in (*VECTORS, "time"):
            raise InputError(f"{source} has both {own[0]} and {own[1]}; keep one")
        if not own and role in ("observation", "action"):
            raise InputError(f"{source} has no column named {role}, or {role}_0 and so on")
    if not roles["terminated"] and (done := {"done", "dones"} & set(names) - set(taken)):
        raise InputError(
            f"{source} has a column {min(done)}, which could mean a failure or a time limit; "
            "name it terminated or truncated"
        )
    if roles["next_observation"] and "next_observation" not in given:
        roles["next_observation"] = _paired(roles["observation"], roles["next_observation"])
    return {role: roles[role] for role in USUAL_NAMES if roles[role]}


def elements(observations: list[str]) -> list[str]:
    """The words in names such as `obs_level` or `level`, for a Dict's keys. Else numbers."""
    words = [_element(name) for name in observations]
    if all(words) and not all(map(str.isdecimal, words)) and len(set(words)) == len(words):
        return words
    return [str(number) for number in range(len(observations))]


def _element(name: str) -> str:
    """`level`, from `obs_level`, `obs[level]`, `next_obs_level` or `obs_level_next`."""
    word = re.sub(f"^(next_?)?{OBSERVATION}(?![a-z])|_next(?![a-z])", "", name).strip("_.")
    return re.sub(r"^\[(.*?)]", r"\1", word)


def _by_number(source: object, role: str, names: list[str]) -> list[str]:
    """obs_2 before obs_10, wherever they stand. Names with words keep their order."""
    numbered = [re.fullmatch(r"(?:next_?)?(?:obs|action)[a-z]*[_.\[]?(\d+)]?", n) for n in names]
    if not names or not all(numbered):
        return names
    numbers = {match[0]: int(match[1]) for match in numbered if match}
    names = sorted(names, key=numbers.__getitem__)
    for expected, name in enumerate(names, start=min(1, *numbers.values())):
        if numbers[name] != expected:
            raise InputError(
                f"{source} has {name} where number {expected} should come; if no column is "
                f"missing or repeated, list those of {role} in `columns`, or with --column"
            )
    return names


def _paired(observations: list[str], following: list[str]) -> list[str]:
    by_element = {_element(name): name for name in following}
    if sorted(map(_element, following)) != sorted(map(_element, observations)):
        return following
    return [by_element[_element(name)] for name in observations]
