"""Names from users' files, made fit for a plot or a spreadsheet."""


def shortened(name: str, longest: int = 48) -> str:
    """The end of a long name, which holds its role, with any control characters replaced."""
    name = "".join(each if each.isprintable() else "?" for each in name)
    return name if len(name) <= longest else f"...{name[3 - longest :]}"


def as_text(name: str) -> str:
    """Keeps a spreadsheet from running a name as a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
