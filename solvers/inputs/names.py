"""Finding arrays or columns by the names that people give them."""

import re
from collections.abc import Iterable, Mapping

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.words import quote, unknown

Names = Mapping[str, str | None]  # from a role to the file's name for it, or to None for "none"
COLUMNS = {
    "state": "s from source src fromstate statefrom idstatefrom currentstate sourcestate obs",
    "action": "a act idaction",
    "next_state": "sprime sp ns snext nexts s2 next to target dst destination successor tostate "
    "stateto idstateto stateprime statenext newstate targetstate nextobs",
    "probability": "p pr prob proba transitionprobability transitionprob",
    "reward": "r rew rewards payoff",
    "stage": "h t step time timestep period",
    "terminated": "done terminal isterminal isdone ends",
    "episode": "ep episodeid trajectory traj trajectoryid rollout",
}
AXIS_OF = {"stage": "h", "state": "s", "action": "a", "next_state": "t"}
_MOST_SHOWN = 12


def find_roles(found: Iterable[str], usual: Mapping[str, str], chosen: Names) -> dict[str, str]:
    """From roles to the file's names. `usual` lists each role's other names, made `plain`."""
    found = list(found)
    for role, name in chosen.items():
        if role not in usual:
            raise InputError(unknown("role in names:", role, usual))
        if name and name not in found:
            raise InputError(f"The file has no {quote(name)}. It has {listing(found)}.")
    roles = {role: name for role, name in chosen.items() if name}
    free = [name for name in found if name not in roles.values()]
    for role in (role for role in usual if role not in chosen):
        matches = [name for name in free if is_named(name, role, usual)]
        if len(matches) > 1:
            raise InputError(f"{listing(matches)} could each be {role}. {how_to_name(role)}")
        if matches:
            roles[role] = matches[0]
    return roles


def is_named(name: str, role: str, usual: Mapping[str, str] = COLUMNS) -> bool:
    return plain(name) in (plain(role), *usual[role].split())


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", re.sub(r"(?<=\w)['′’]", "prime", name.lower()))


def listing(names: Iterable[str]) -> str:
    names = list(names)
    shown = ", ".join(map(quote, names[:_MOST_SHOWN])) or "nothing"
    return shown + ", …" * (len(names) > _MOST_SHOWN)


def how_to_name(role: str) -> str:
    return f'Say which with --name {role}=NAME, or names={{"{role}": NAME}}.'


def unused_notes(found: Iterable[str], roles: Mapping[str, str]) -> list[str]:
    unused = [name for name in found if name and name not in roles.values()]
    return [f"Not read from the file: {listing(unused)}."] if unused else []
