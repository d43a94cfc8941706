"""Names of columns, as a file or a user may spell them."""

import re
from collections import Counter
from collections.abc import Iterable


def column_names(header: Iterable[str]) -> list[str]:
    """Without the comment mark that `numpy.savetxt`, MATLAB and others put before a header."""
    bare = (re.sub(r'^[\s"]*(#+|%+|//)(?=.*\w)', "", name).strip().strip('"') for name in header)
    return [re.sub(r"[\s-]+", "_", name.casefold()) for name in bare]


def element_keys(names: Iterable[str]) -> list[str]:
    """What `Temp [K]` and `temp` have in common, or `joints[1]` and `joints.1`."""
    bare = (re.sub(r"(?<=.)[(\[]\d*[^\d)\]][^)\]]*[)\]]$", "", n) for n in column_names(names))
    keys = ["_".join(re.findall(r"[^\W\d_]+|\d+", name)) or name for name in bare]
    # A Box of shape (1,) has the one element `temp.0`.
    sizes = Counter(re.sub(r"_\d+$", "", key) for key in keys)
    return [key[:-2] if key.endswith("_0") and sizes[key[:-2]] == 1 else key for key in keys]
