"""A model's prose, made fit for the files of other tools."""


def one_line(text: str) -> str:
    """Without line breaks and control characters."""
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())
