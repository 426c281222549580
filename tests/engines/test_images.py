"""The images in a tool's result reach a model that takes them, and a note reaches one that does not."""

import base64
import io
import json
import random
import re

import pytest
from PIL import Image as Pillow

from tareas_workers.model import images
from tests.support.model_server import call, error, terminal, text
from tests.support.pages import serving_page
from tests.support.plain_mcp_server import PlainMcpServer

LOOK = call("camera_act")


def saved(picture, kind="png", **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


RED = saved(Pillow.new("RGB", (40, 30), "red"))


def showing(*files):
    blocks = [{"type": "image", "mimeType": "image/png", "data": base64.b64encode(f).decode()} for f in files]
    return {"result": {"content": blocks}}


def seen_in(request):
    found = re.findall(r"iVBORw0KGgo[\w+/=]+", json.dumps(request.body))
    return [Pillow.open(io.BytesIO(base64.b64decode(data))).getpixel((0, 0)) for data in found]


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def camera(bench):
    with PlainMcpServer() as server:
        server.answer = showing(RED)
        bench.configure(f'[mcp.camera]\nurl = "{server.url}"\nallow = ["act"]')
        yield server


@pytest.mark.parametrize(
    ("name", "database"),
    [
        ("openai-chat:gpt-4o", "postgres"),
        ("openai:gpt-5.4", "sqlite"),
        ("anthropic:claude-haiku-4-5", "sqlite"),
    ],
)
def test_a_resumed_run_sends_the_same_image(bench, model, camera, name):
    model.replies(LOOK, terminal("true"), text("It is red."))
    run = bench.work(bench.create(tools=["camera"], model=name))
    bench.scheduler.approve(bench.scheduler.approvals()[0].id)
    run = bench.resume(run)
    assert (run.status, len(camera.calls)) == ("succeeded", 1)
    assert [seen_in(request) for request in model.requests] == [[], [(255, 0, 0)], [(255, 0, 0)]]
    assert run.steps[1].output == "[An image, 40 x 30 pixels]"


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "Multimodal data provided, but model does not support multimodal requests."),
        error(500, "image input is not supported - hint: you may need to provide the mmproj"),
        error(404, "No endpoints found that support image input"),
    ],
)
def test_a_server_that_refuses_images_is_sent_notes_from_then_on(bench, model, camera, refusal):
    model.replies(LOOK, refusal, LOOK, text("I cannot see it."))
    run = bench.work(bench.create(tools=["camera"], model="ollama:homemade"))
    assert run.status == "succeeded"
    assert [len(seen_in(request)) for request in model.requests] == [0, 1, 0, 0]
    assert all("does not take images" in result for result in model.requests[-1].results)
    assert sum("did not take images" in (step.reason or "") for step in run.steps) == 1


def test_a_refusal_for_another_cause_still_fails_the_run(bench, model, camera):
    model.replies(LOOK, error(400, "Bad tool"), error(400, "Bad tool"))
    run = bench.work(bench.create(tools=["camera"]))
    assert (run.status, "Bad tool" in run.reason) == ("failed", True)


def test_a_result_and_a_request_hold_only_so_many(bench, model, camera):
    camera.answer = showing(RED[:60], *[RED] * 6)
    model.replies(LOOK, LOOK, text("Red."))
    run = bench.work(bench.create(tools=["camera"]))
    assert [len(seen_in(request)) for request in model.requests] == [0, 5, 6]
    assert "The image is damaged" in run.steps[1].output
    assert "A result can have 5" in run.steps[1].output
    assert "removed here" in model.requests[2].results[0]


def test_a_photograph_is_turned_upright_shrunk_and_loses_its_metadata():
    exif = Pillow.Exif()
    exif[0x0112], exif[0x010F] = 6, "Some camera"
    noise = Pillow.frombytes("RGB", (1600, 800), random.Random(1).randbytes(1600 * 800 * 3))
    image = images.prepare(saved(noise, "jpeg", exif=exif))
    assert image.media_type == "image/jpeg"
    assert image.width < image.height <= 1568
    assert len(image.data) <= 500_000
    assert b"Some camera" not in image.data


@pytest.mark.parametrize(
    ("picture", "kind", "colour"),
    [
        (Pillow.new("RGBA", (4, 4)), "png", (255, 255, 255)),
        (Pillow.new("I;16", (4, 4), 0x8000), "png", (128, 128, 128)),
        (Pillow.new("RGB", (4, 4), "blue"), "gif", (0, 0, 255)),
        (Pillow.new("RGB", (4, 4)), "webp", (0, 0, 0)),
    ],
)
def test_each_kind_keeps_its_look(database, picture, kind, colour):
    assert Pillow.open(io.BytesIO(images.prepare(saved(picture, kind)).data)).getpixel((0, 0)) == colour


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"<svg/>", "not a PNG"),
        (lambda: RED + bytes(images.LARGEST_FILE), "20 MB"),
        (lambda: saved(Pillow.new("1", (7000, 7000))), "40 million pixels"),
    ],
)
def test_what_cannot_be_shown_says_why(make, cause):
    with pytest.raises(images.ImageError, match=cause):
        images.prepare(make())


def test_a_fetched_image_reaches_the_model(bench, model):
    with serving_page(RED) as web:
        model.replies(call("fetch", {"url": f"http://{web.host}/chart"}), text("It is red."))
        run = bench.work(bench.create(tools=["fetch"], hosts=[web.host], model="openai-chat:gpt-4o"))
    assert (run.status, seen_in(model.requests[-1])) == ("succeeded", [(255, 0, 0)])


def test_a_photograph_with_faulty_metadata_is_still_shown_upright():
    exif = Pillow.Exif()
    exif.update({0x112: 6, 0x10F: "Maker"})
    # The maker's name now stands under the tag of a resolution, which is a number.
    faulty = exif.tobytes().replace(b"\x01\x0f\x00\x02", b"\x01\x1a\x00\x02")
    image = images.prepare(saved(Pillow.new("RGB", (40, 30)), "jpeg", exif=faulty))
    assert (image.width, image.height) == (30, 40)


def test_a_very_thin_image_is_refused():
    with pytest.raises(images.ImageError, match="100,000 on one side"):
        images.prepare(saved(Pillow.new("1", (1, 100_001))))
