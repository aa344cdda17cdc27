"""The one place where lspray decides which encoding a user's text has."""

import codecs

import chardet

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# A table has too few words to choose among all code pages: offered Cyrillic as well, chardet takes "año" for it.
_CODE_PAGES = ("cp1252", "cp932", "gb18030")


def encoding_of(content: bytes, likely: str | None = None) -> str | None:
    """Return Python's name for the encoding of `content`, or None if it is not text.

    If `likely` is a code page, such as that of a model's training file, the choice is between that one and Unicode.
    """
    offered = _UNICODE + (_CODE_PAGES if likely in (None, *_UNICODE) else (str(likely),))
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=offered, no_match_encoding=None)
    if found["encoding"] is None:
        return None
    name = codecs.lookup(found["encoding"]).name
    return "utf-8" if name in ("ascii", "utf-8-sig") else name
