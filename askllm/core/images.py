"""What a caller is told of images that a model did not get."""

from askllm.core import limits
from askllm.core.receipt import Reason, Receipt

_LIMITS = (
    f"{limits.IMAGES} images and {limits.IMAGES_BYTES // 10**6} MB in all, "
    f"{limits.IMAGE_PIXELS:,} pixels a side, and for some providers "
    f"{limits.IMAGE_BYTES / 10**6:g} MB each"
)
# What went wrong, and the remedy.
_WORDS: dict[Reason, tuple[str, str]] = {
    "no-vision": ("This model takes no images", "ask one that takes images"),
    "image-type": ("This provider does not take the format", "save it as PNG or JPEG"),
    "image-limit": ("Past the limit for images", f"keep to {_LIMITS}"),
    "bad-image": ("Damaged, or no PNG, JPEG, WebP or GIF", "save it again as PNG or JPEG"),
}


def image_warnings(receipt: Receipt) -> tuple[str, ...]:
    return tuple(
        f"{cause}, so left out: {names}; {remedy}."
        for reason, (cause, remedy) in _WORDS.items()
        if (names := receipt.name_omitted(reason))
    )


def image_remedy(receipt: Receipt) -> str | None:
    return next((_WORDS[one.reason][1] for one in receipt.omitted if one.reason in _WORDS), None)
