"""What numba lacks for words of bits."""

from typing import Any

from numba.extending import intrinsic


@intrinsic  # type: ignore[untyped-decorator]
def count_bits(context: Any, word: Any) -> Any:
    """In a kernel: how many are set. It is one instruction, also for a vector of words."""
    return word(word), lambda context, builder, signature, words: builder.ctpop(words[0])
