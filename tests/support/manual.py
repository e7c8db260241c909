"""Reading the examples in the manual's pages."""

import re


def blocks(text, *languages):
    return re.findall(rf"^```(?:{'|'.join(languages)})\n(.*?)^```", text, re.S | re.M)


def stated_exit(command):
    """A command exits 0, unless it ends with a comment such as `# exits 3`."""
    stated = re.search(r"# exits (\d+)", command)
    return int(stated[1]) if stated else 0
