"""What may be shown of each token of a guard or a message: only what is known to be no data."""

import keyword
import re
from collections.abc import Collection, Sequence

from otel_pt2.shared.model.messages import Token, texts_at
from otel_pt2.shared.model.names import EVERY, MASK
from otel_pt2.shared.model.source_text import OPTIONS
from otel_pt2.shared.model.vocabulary import Spelled

LENGTHS = ("len", "dict.__len__", "set.__len__", "frozenset.__len__")

_MODULE_TABLES = ("_modules", "_parameters", "_buffers")
_SIZES = ("size", "stride", "storage_offset")
_KERNEL_NAME = re.compile(r"(triton|cpp|cutedsl|cutlass)_(\w{1,20}_)?fused\w*")
_LISTED_SIZES = re.compile(r"(?:[Ss]ize|shape|stride)s?[=:]? ?[(\[]+([\w ,*+]{0,400})")
_ABOUT_A_TENSOR = re.compile(r"(?:[!\d/-]+: )?(?:check_tensor|" + "|".join(LENGTHS) + r")\(")


def sizes_in(text: str) -> set[str]:
    """The numbers that it lists as a tensor's sizes. They are sizes wherever else it has them."""
    return set(re.findall(r"\d+", " ".join(_LISTED_SIZES.findall(text))))


def masked(
    line: str, tokens: Sequence[Token], spelled: Spelled, sizes: Collection[str] | None = None
) -> list[Token]:
    """Pass the `sizes` of its message for a line of prose, and none for a guard."""
    is_prose, found = sizes is not None, list(tokens)
    keeps_numbers = bool(_ABOUT_A_TENSOR.match(line)) or _is_about_sizes(tokens, is_prose)
    sizes = sizes_in(line) if sizes is None else sizes
    # In a guard, a name that stands by itself is a variable's.
    trusts_names = not is_prose
    for at, token in enumerate(tokens):
        shown, before = token.shown, texts_at(tokens, at - 1, 1)
        if token.kind == "object":
            shown = MASK
        elif token.kind == "string" and shown == token.text:
            shown = _string(tokens, at, spelled)
        elif token.kind == "number" and _is_index(tokens, at):
            shown = _index(token.text)
        elif token.kind == "number" and not keeps_numbers:
            digits = token.text.rstrip(".")
            is_count = is_prose and len(digits) == 1 and before != ["=="]
            is_size = all(number in sizes for number in digits.split("x"))
            shown = token.text if is_count or is_size else MASK
        elif token.kind == "name" and (before == ["."] or not trusts_names):
            shown = token.text if spelled.has_word(token.text) else MASK
        # PyTorch logs `cfg.MODEL['some key']` as `cfg.MODEsome key`.
        trusts_names &= before != ["."] or (shown == token.text and shown.islower())
        if shown != token.shown:
            found[at] = token._replace(shown=shown)
    return found


def _is_about_sizes(tokens: Sequence[Token], is_prose: bool) -> bool:
    """True if its numbers are all compared with a tensor's sizes, and with nothing else."""
    texts = ["", *(token.text for token in tokens), ""]
    sizes = variables = 0
    for before, token, after in zip(texts, tokens, texts[2:], strict=False):
        if token.kind == "quote":  # such as "tensor 'x' size mismatch at index 0. expected 2"
            return True
        if token.kind == "name" and before == ".":
            sizes += token.text in _SIZES and after == "("
        elif token.kind == "name" and after != "(" and token.text not in ("math", "torch"):
            variables += not keyword.iskeyword(token.text)
    return sizes > 0 and (variables <= sizes or (is_prose and "==" not in texts))


def _is_index(tokens: Sequence[Token], at: int) -> bool:
    if at < 2 or texts_at(tokens, at - 1, 3)[::2] != ["[", "]"] or tokens[at - 1].space:
        return False
    return tokens[at - 2].kind == "name" or tokens[at - 2].text in ("]", ")")


def _index(text: str) -> str:
    """A small one is a position among a few. A larger one may be a token's id, or an account."""
    return text if len(text) == 1 else EVERY


def _string(tokens: Sequence[Token], at: int, spelled: Spelled) -> str:
    text, word = tokens[at].text, tokens[at].text[1:-1]
    third, owner, opening = ["", "", "", *texts_at(tokens, max(at - 3, 0), min(at, 3))][-3:]
    if text[0] != text[-1]:  # it has a prefix, or was cut short
        stays = False
    elif opening == "[" and owner in ("L", "G") and third != ".":  # a variable
        stays = word.replace("_", "a").replace(".", "a").isalnum()
    elif opening == "[" and owner in _MODULE_TABLES and word.isdecimal():
        return f"'{_index(word)}'"
    elif not word.isidentifier():
        stays = opening == "=" and owner in ("backend", "mode") and word in OPTIONS
    elif opening == "[" and owner in _MODULE_TABLES:
        stays = spelled.has_submodule(word)
    elif texts_at(tokens, at + 1, 1) in (["object"], ["raised"]):  # a class, or a backend
        stays = True
    elif opening == "attribute":  # Python's words for one that is missing
        stays = spelled.has_word(word)
    elif owner in ("kwargs", "__dict__") or "hasattr" in texts_at(tokens, 0, 2):
        stays = opening in ("[", ",") and spelled.has_word(word)
    elif opening == "=":
        stays = owner in ("backend", "mode") and word in OPTIONS
    else:
        is_key = opening in ("[", "(") and spelled.has_key(word)
        stays = is_key or bool(_KERNEL_NAME.fullmatch(word))
    return text if stays else f"'{MASK}'"
