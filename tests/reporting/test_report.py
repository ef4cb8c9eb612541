import base64
import csv
import io
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter

import screen

SCRIPT, FORMULA = "</script><script>document.title='ran'</script>", "=1+1"
CONDITIONS = {"A": ("mock", 50), "B": (SCRIPT, 110), "C": (FORMULA, 90), "D": ("_TGF-β $x^$", 50)}


def field(gap, rng):
    """Nuclei on a jittered lattice, around an empty band."""
    y, x = np.mgrid[4:130:13, 6:160:13].reshape(2, -1) + rng.uniform(-2, 2, (2, 120))
    points = np.column_stack([128 + np.concatenate([y + gap / 2, -y - gap / 2]), np.tile(x, 2)]).astype(int)
    image = np.zeros((256, 160))
    image[tuple(points[(points[:, 0] >= 0) & (points[:, 0] < 256)].T)] = 1
    return (40_000 * gaussian_filter(image, 2.2) + rng.normal(200, 8, image.shape)).astype(np.uint16)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, client):
    """A run of wells that each have two fields, side by side."""
    root, rng, images, layout = tmp_path_factory.mktemp("report"), np.random.default_rng(0), [], []
    for row, (name, gap) in CONDITIONS.items():
        for well in (f"{row}0{n}" for n in (1, 2, 3)):
            layout.append((well, name, "negative" if name == "mock" else "sample"))
            for time, place in np.ndindex(2, 2):
                path = f"{well}-{time}-{place}.tif"
                tifffile.imwrite(root / path, field(gap + 3 * (int(well[1:]) - 2) if time else 120, rng))
                images.append((path, "<b>p</b>", well, 24 * time, place, 0, 160 * place))
    header = ["path", "plate", "well", "time_h", "field", "field_y", "field_x"]
    pd.DataFrame(images, columns=header).to_csv(root / "manifest.csv", index=False)
    pd.DataFrame(layout, columns=["well", "perturbation", "role"]).to_csv(root / "map.csv", index=False)
    screen.run(root / "manifest.csv", root / "out", diameter=8, client=client)
    return screen.analyze(root / "out", platemap=root / "map.csv").folder


@pytest.fixture
def page(browser, folder):
    """The open report. Whatever a test does, there must be no error and no request."""
    page, complaints, address = browser.new_page(), [], (folder / "report.html").as_uri()
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda r: r.url.startswith((address, "data:", "blob:")) or complaints.append(r.url))
    page.goto(address)
    yield page
    page.close()
    assert complaints == []


def first_picture(folder):
    text = re.search(r'id="pictures-\d+">(.*?)</script>', (folder / "report.html").read_text())[1]
    picture = json.loads(text)[0]
    pixels = Image.open(io.BytesIO(base64.b64decode(picture["source"].partition(",")[2]))).convert("RGB")
    return picture["caption"], np.asarray(pixels).astype(int)


def test_a_click_leads_from_a_hit_to_its_image_beside_a_control(page):
    page.locator("#hit-list tbody tr", has_text=FORMULA).click()
    pair = page.locator("#detail .pair").first
    assert pair.locator("b").all_inner_texts() == [FORMULA, "mock"]
    assert pair.locator("img").count() == 4
    assert pair.locator("img").first.evaluate("image => image.decode().then(() => image.naturalWidth)") > 300
    page.locator("#detail button.link", has_text="mock").click()
    assert page.inner_text("#detail-name") == "mock"


def test_names_stay_text_in_the_page_and_in_a_spreadsheet(page):
    assert page.locator("#hit-list .name").all_inner_texts()[:2] == [SCRIPT, FORMULA]
    assert page.title() != "ran"
    assert page.inner_text("#quality td.name") == "<b>p</b>"
    with page.expect_download() as saving:
        page.click("#save")
    rows = list(csv.DictReader(io.StringIO(saving.value.path().read_text("utf-8-sig"))))
    assert [row["perturbation"] for row in rows[:3]] == [SCRIPT, "'=1+1", "_TGF-β $x^$"]
    assert float(rows[0]["score"]) < 0


def test_the_list_can_be_searched_and_sorted(page):
    names = page.locator("#hit-list .name")
    page.check("#only-hits")
    assert names.count() == 2
    page.locator("#hit-list th", has_text="q-value").click(click_count=2)
    assert names.all_inner_texts() == [FORMULA, SCRIPT]
    page.fill("#search", "tgf")
    assert names.all_inner_texts() == ["_TGF-β $x^$"]


def test_a_well_of_a_heat_map_leads_to_its_perturbation(page):
    page.check("[name=heat][value=value]")
    canvas = page.locator("#heat-maps canvas")
    step = canvas.bounding_box()["width"] / 7
    canvas.click(position={"x": 2.5 * step, "y": 3.5 * step})
    assert page.inner_text("#detail-name") == FORMULA


def test_every_figure_is_there_and_can_be_drawn(page):
    drawn = page.eval_on_selector_all("main img", "all => all.filter(i => i.naturalWidth).map(i => i.alt)")
    assert set(drawn) >= {"Polygon shares", "Co-occurrence", "Voronoi maps", "Density against distance"}
    assert set(drawn) >= {"Principal components", "Controls on each plate", "Replicates", "Every well"}


def test_fields_are_joined_with_their_cells_and_wound_in_place(folder):
    _, pixels = first_picture(folder)
    red, green, blue = pixels.transpose(2, 0, 1)
    assert pixels.shape[:2] == (512, 640)
    # The band runs from 68 to 188 px, drawn at twice the size.
    front = np.flatnonzero(((red > 180) & (blue < 90))[:, 40:-40].any(axis=1))
    assert (front.min(), front.max()) == pytest.approx((136, 376), abs=16)
    dots = (green > 170) & (red < 90)
    assert not dots[160:350].any()
    assert dots[:, 320:].sum() == pytest.approx(dots[:, :320].sum(), rel=0.2)


def test_without_its_images_a_run_is_drawn_from_its_cells_and_says_so(folder, tmp_path):
    shutil.copytree(folder, moved := tmp_path / "moved", ignore=shutil.ignore_patterns("images"))
    assert "could not be read" in screen.report(moved).read_text()
    caption, pixels = first_picture(moved)
    assert "centres only" in caption
    assert pixels.any()
