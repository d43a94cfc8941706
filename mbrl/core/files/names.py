"""Names of columns, as a file or a user may spell them."""

import re
from collections.abc import Iterable


def column_names(header: Iterable[str]) -> list[str]:
    """Without the comment mark that `numpy.savetxt`, MATLAB and others put before a header."""
    bare = (re.sub(r'^[\s"]*(#+|%+|//)(?=.*\w)', "", name).strip().strip('"') for name in header)
    return [re.sub(r"[\s-]+", "_", name.casefold()) for name in bare]
