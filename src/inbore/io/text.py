"""Makes the text of headers and file names fit to show. Scanners put the patient's name in both."""

import re


def identifying_words(*details: str) -> tuple[str, ...]:
    """Shorter words and numbers identify nobody, and would blank out a file's own number."""
    words = (word for detail in details for word in re.findall(r"[^\W_]+", detail))
    return tuple(word for word in words if len(word) >= (5 if word.isdigit() else 2))


def masked(text: str, words: tuple[str, ...]) -> str:
    for word in words:
        edge = r"\d" if word.isdigit() else r"[^\W\d_]"
        text = re.sub(rf"(?<!{edge}){re.escape(word)}(?!{edge})", "***", text, flags=re.IGNORECASE)
    return text


def printable(text: str) -> str:
    """A header's text could otherwise drive the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
