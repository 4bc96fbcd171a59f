"""Which images are attached."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askllm.context.images import measured, media_type
from tests.context.project import reasons
from tests.support.images import GIF, JPEG, WEBP, png


def images(attachment):
    return {image.path: image.media_type for image in attachment.images}


@pytest.mark.parametrize("data", [png(), JPEG, GIF, WEBP], ids=["png", "jpeg", "gif", "webp"])
def test_an_image_that_is_cut_short_anywhere_has_no_size(data):
    kind = media_type(data)
    assert measured(kind, data) == measured(kind, data + b"more") == (3, 2)
    assert {measured(kind, data[:end]) for end in range(len(data) - 1)} == {None}


@given(st.sampled_from([png(), JPEG, GIF, WEBP]), st.data())
def test_a_damaged_image_has_a_size_or_none_and_never_raises(whole, data):
    damaged = bytearray(whole)
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(whole)))
        damaged[at : at + data.draw(st.integers(0, 4))] = data.draw(st.binary(max_size=4))
    size = measured(media_type(whole), bytes(damaged))
    assert size is None or (len(size) == 2 and min(size) > 0)


async def test_only_a_named_image_is_sent_and_its_bytes_say_what_it_is(project):
    named = {"a.png": JPEG, "b": WEBP, "c.gif": GIF, "text.png": "words\n", "cut.png": png()[:-9]}
    named |= {"d.heic": b"\0\0\0\x18ftypheic" + bytes(40), "wide.png": png(width=8001)}
    named |= {"huge.png": png() + bytes(10**7), "private/e.png": png(), "out/f.png": png()}
    project.write(named | {"ui/g.png": png(), "h.webp": WEBP, "new.jpg": JPEG})
    project.write({".askllm.toml": 'exclude = ["private/"]', ".gitignore": "out/"})
    found = await project.collect(*named, "ui", "*.webp", diff="working")
    assert images(found) == {"a.png": "image/jpeg", "b": "image/webp", "c.gif": "image/gif"}
    assert "1| words" in found.render()
    assert reasons(await project.collect(*named, "ui", "*.webp")) == {
        "private/e.png": "excluded",
        "out/f.png": "ignored",
        "cut.png": "bad-image",
        "d.heic": "bad-image",
        "wide.png": "image-limit",
        "huge.png": "image-limit",
        "ui/g.png": "binary",
        "h.webp": "binary",
    }
    assert reasons(found)["new.jpg"] == "binary"
    assert not reasons(found).keys() & images(found)


async def test_images_are_limited_in_number_and_in_bytes(project):
    project.write({f"{n}.png": png(n) for n in range(21)})
    project.write({f"big{n}.png": png() + bytes(4 * 10**6) for n in range(3)})
    many = await project.collect(*(f"{n}.png" for n in range(21)))
    large = await project.collect("big0.png", "big1.png", "big2.png", "0.png")
    assert reasons(many) == {"20.png": "image-limit"}
    assert reasons(large) == {"big2.png": "image-limit"}


async def test_a_screenshots_name_is_found_however_its_space_is_typed(project):
    name = "Screenshot 2026-03-01 at 2.26.15\u202fPM (2).png"
    project.write({name: png()})
    for typed in (name, name.replace("\u202f", " ")):
        assert [*images(await project.collect(typed))] == [name]
        assert [*images(await project.collect(prompt=f"Is @{typed} right?"))] == [name]
