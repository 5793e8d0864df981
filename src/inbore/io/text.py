"""Makes the text of headers and file names fit to show. Scanners put the patient's name in both."""

import re
import unicodedata

_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe", "ß": "ss"})
# Siemens' export begins each file's name with the patient's, spelt as it pleases.
_BEFORE_MODALITY = re.compile(r"[^/\\]+(?=\.MR\.)")


def identifying_words(*details: str) -> tuple[str, ...]:
    """Shorter words and numbers identify nobody, and would blank out a file's own number."""
    text = " ".join(details).lower()
    bare = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    words = set(re.findall(r"[^\W_]+", f"{text} {text.translate(_SPELT_OUT)} {bare}"))
    long_enough = (word for word in words if len(word) >= (5 if word.isdigit() else 2))
    return tuple(sorted(long_enough, key=lambda word: (-len(word), word)))


def masked(text: str, words: tuple[str, ...]) -> str:
    for word in words:
        # A short word must stand apart, or it would be found in everything.
        edge = r"\d" if word.isdigit() else r"[^\W\d_]" if len(word) < 4 else "(?!)"
        text = re.sub(rf"(?<!{edge}){re.escape(word)}(?!{edge})", "***", text, flags=re.IGNORECASE)
    return _BEFORE_MODALITY.sub("***", text)


def printable(text: str) -> str:
    """A header's text could otherwise drive the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
