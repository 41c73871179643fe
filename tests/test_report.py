"""The report: what a run puts into it, and the page itself in a real browser."""

import base64
import json
import re
import shutil
import tempfile
import webbrowser
import zlib
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.spatial import cKDTree
from support.cluster import When
from support.runs import Log

import tile_segment
from tile_segment.report import content, document, sample
from tile_segment.report.palette import PRIMITIVE_COLOURS, class_colours, instance_colours
from tile_segment.report.sample import DrawnPoints
from tile_segment.storage import files
from tile_segment.storage.exports import reports
from tile_segment.storage.scans import scene

HOSTILE = "</script><!--<script><img src=x onerror=alert(1)> $data \u2028 \"'&amp; é"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
MAP = np.array([500_000, 5_400_000, 300])
TABLE_TOP = np.array([4, 1.7, 1])


def data_of(page, name="data"):
    return json.loads(re.search(f'<script id="{name}" type="application/json">(.*?)</script>', page)[1])


def unpacked(packed):
    kind = np.dtype(packed["type"])
    planes = np.frombuffer(zlib.decompress(base64.b64decode(packed["data"])), np.uint8)
    values = planes.reshape(packed["width"] * kind.itemsize, -1).T.copy().view(kind).astype(np.int64)
    if "step" in packed:
        return np.cumsum(values >> 1 ^ -(values & 1), axis=0) * packed["step"]
    return values if packed["width"] > 1 else values[:, 0]


@pytest.fixture(scope="module")
def result(tmp_path_factory, yard, write_scan):
    """With a stray 5 km away."""
    path = tmp_path_factory.mktemp("report") / "<img src=x onerror=alert(1)>.las"
    return tile_segment.segment(write_scan(path, np.vstack([yard.xyz[::2], [5000, 0, 90]]) + MAP, MAP, crs=25832))


@pytest.fixture(scope="module")
def facts(result):
    return content.Facts(**data_of(Path(result.report).read_text())["facts"])


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs `chromium` on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*OFFLINE, "--enable-unsafe-swiftshader"])


@pytest.fixture
def visit(browser):
    """Opens a report, and fails the test on any error, dialog or request."""
    faults, context = [], browser.new_context(offline=True)
    context.set_default_timeout(300_000)

    def visit(path, width=900, height=500, before=""):
        page, address = context.new_page(), Path(path).as_uri()
        page.set_viewport_size({"width": width, "height": height})
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url != address and faults.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.add_init_script(before)
        page.goto(address)
        page.wait_for_selector("#notice:not(:has-text('Loading'))", state="attached")
        return page

    yield visit
    context.close()
    assert not faults


def place_of(page, xyz):
    """Where a point in the file's coordinates is drawn."""
    return page.evaluate(
        """(xyz) => {
          const { origin, facts } = report.data, box = byId("view").getBoundingClientRect();
          const local = xyz.map((value, axis) => (value - origin[axis]) * facts.metres_per_unit[axis]);
          report.viewer.camera.updateMatrixWorld();
          const { x, y } = new THREE.Vector3(...local).project(report.viewer.camera);
          return [box.left + (box.width * (1 + x)) / 2, box.top + (box.height * (1 - y)) / 2];
        }""",
        xyz.tolist(),
    )


def shows(page, xyz, colour):
    """Whether the screen has this colour there, in any light."""
    pixels = page.evaluate(
        """async ([x, y]) => {
          report.viewer.redraw();
          await new Promise(requestAnimationFrame);
          const box = byId("view").getBoundingClientRect(), copy = new OffscreenCanvas(5, 5).getContext("2d");
          copy.drawImage(byId("view"), Math.round(box.left - x) + 2, Math.round(box.top - y) + 2);
          return [...copy.getImageData(0, 0, 5, 5).data];
        }""",
        place_of(page, xyz),
    )
    seen = np.median(np.reshape(pixels, (-1, 4))[:, :3], axis=0)
    return seen.max() > 60 and np.allclose(seen / seen.max(), colour / colour.max(), atol=0.06)


def pairs(page, name):
    return dict(zip(*(page.locator(f"#{name} {tag}").all_text_contents() for tag in ("dt", "dd")), strict=True))


def column(page, number):
    return page.locator(f"#rows td:nth-child({number})").all_text_contents()


def id_at(result, xyz):
    scan = laspy.read(result.outputs[0])
    return scan.instance[np.linalg.norm(scan.xyz - xyz, axis=1).argmin(keepdims=True)]


@pytest.mark.parametrize("seed", range(5))
def test_every_row_has_the_same_chance(seed):
    rng = np.random.default_rng(seed)
    count, rate = rng.integers(1, 40), rng.uniform(0.01, 1)
    draws = [sample.draw_rows(count, rate, number) for number in range(2000)]
    assert all((np.diff(rows) > 0).all() for rows in draws)
    assert np.bincount(np.hstack(draws), minlength=count) / 2000 == pytest.approx(rate, abs=0.05)


@pytest.mark.parametrize(
    ("crs", "metres", "corner"),
    [(2992, [0.3048] * 3, [636_000, 849_000, 400]), (4326, [111_319.5, 110_574.3, 1], [10, 0, 0])],
)
def test_the_sample_has_true_points_of_all_files(tmp_path, monkeypatch, yard, write_scan, crs, metres, corner):
    monkeypatch.setattr(sample, "MOST_POINTS", 3000)
    monkeypatch.setattr(scene, "RANGE_POINTS", 4000)
    for name, part in zip("ab", np.split(yard.xyz[::2], [9000]), strict=True):
        write_scan(tmp_path / "in" / f"{name}.laz", part / metres + corner, corner, 0.001 / np.array(metres), crs)
    box = (np.array([[-1, -1], [9, 9]]) / metres[:2] + corner[:2]).ravel().tolist()
    result = tile_segment.segment(tmp_path / "in", tmp_path / "out", bounds=box)
    data, scans = data_of(Path(result.report).read_text()), [*map(laspy.read, result.outputs)]
    xyz, instance = np.vstack([scan.xyz for scan in scans]), np.hstack([scan.instance for scan in scans])
    distance, nearest = cKDTree((xyz - data["origin"]) * metres).query(unpacked(data["points"]["xyz"]))
    assert distance.max() < 0.005 and len(set(nearest)) == pytest.approx(3000, abs=40)
    assert np.array_equal(unpacked(data["points"]["instance"]), instance[nearest])
    assert np.bincount(instance[nearest], minlength=4)[1:4] / 3000 == pytest.approx(
        np.bincount(instance)[1:4] / len(instance), abs=0.015
    )
    error = unpacked(data["points"]["error"])
    assert np.median(error[error < 255]) / 254 * data["error_limit"] == pytest.approx(0.002 * 0.6745, rel=0.25)
    assert data["facts"]["considered"] == len(xyz) and data["facts"]["inputs"] == ["a.laz", "b.laz"]


def test_a_resumed_report_has_the_same_points_though_samples_are_lost(tmp_path, monkeypatch, yard, write_scan):
    def fail():
        raise tile_segment.TileSegmentError("Stopped.")

    monkeypatch.setattr(scene, "RANGE_POINTS", 4000)
    scan, out = write_scan(tmp_path / "yard.las", yard.xyz[::2]), tmp_path / "out.las"
    with pytest.raises(tile_segment.TileSegmentError, match="Stopped"):
        tile_segment.segment(scan, out, reporter=When("report", fail, share=0))
    assert not list(tmp_path.glob("out.[lph]*"))
    first, second, *_ = tmp_path.glob("out.work/write-*/sample-*")
    first.unlink()
    second.write_bytes(b"damaged")
    results = tile_segment.segment(scan, out, reporter=(log := Log())), tile_segment.segment(scan)
    resumed, undisturbed = (data_of(Path(each.report).read_text()) for each in results)
    assert log.kept["write"] == resumed["facts"]["kept"]["infer"] == 1 and resumed["points"] == undisturbed["points"]


def test_the_worst_scene_and_model_fit_in_20_mb(result, facts):
    rng, count, table = np.random.default_rng(0), sample.MOST_POINTS, pq.read_table(result.table)
    noise = {name: rng.random(count) for name in table.column_names[3:]}
    ids, kinds = rng.integers(1, count, count, np.uint32), rng.integers(0, 7, count, np.uint8)
    columns = {"instance": np.arange(count) + 1, "primitive": table["primitive"].take(kinds * 0), "points": ids}
    xyz, normal = rng.random((count, 3)) * 1e5, rng.integers(-15, 16, (count, 3), np.int8)
    points = DrawnPoints(xyz, normal, noise["rms"], ids, kinds, ids, kinds)
    page = document.build_report(points, pa.table(columns | noise, metadata=table.schema.metadata), facts)
    assert len(unpacked(data_of(page)["points"]["error"])) > 300_000
    assert unpacked(data_of(page)["instances"]["points"]).min() == np.sort(ids)[-content.MOST_INSTANCES]
    page = document.with_model(page, xyz, np.arange(900_000).reshape(-1, 3), ids[:300_000], kinds[:300_000])
    assert 18e6 < len(page.encode()) <= 20e6 and document.is_report(page)


@pytest.mark.parametrize(
    "url",
    [
        "https://me:secret@example.org/secret/a.laz?signature=x/secret#secret",
        "s3://key:se/cret@bucket/a.laz",
        "simplecache::ftp://me:secret@example.org/a.laz",
        "/home/secret/a.laz",
    ],
)
def test_only_a_files_name_is_shown(url):
    assert reports.public_name(url) == "a.laz"


def test_a_report_of_remote_files_has_no_addresses_and_opens(tmp_path, monkeypatch, command, yard, write_scan):
    monkeypatch.setattr(webbrowser, "open", lambda address: (opened.append(address), True))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    opened, folder = [], "memory://me:hunter2@place"
    files.write_bytes(f"{folder}/a.las", write_scan("a.las", yard.xyz[::9]).read_bytes())
    page = files.read_bytes(tile_segment.segment(f"{folder}/a.las", f"{folder}/out/").report)
    assert command("view", f"{folder}/out").status == 0
    files.remove(folder)
    [copy] = tmp_path.glob("*.html")
    assert b"hunter2" not in page and opened == [copy.as_uri()] and copy.read_bytes() == page


def test_view_finds_the_report_from_any_name(monkeypatch, command, result):
    monkeypatch.setattr(webbrowser, "open", (opened := []).append)
    for name in (result.outputs[0], result.table, result.report, result.outputs[0].replace(".segmented", "")):
        assert command("view", name, "--no-open").out == f"{result.report}\n" and not opened
    assert "No browser" in command("view", result.table).err and opened == [Path(result.report).as_uri()]


@pytest.mark.parametrize(
    ("name", "says"),
    [("no.las", "does not exist"), (".", "no report"), ("mine.html", "not a whole"), ("cut.html", "not a whole")],
)
def test_view_refuses_what_is_no_report(command, result, name, says):
    Path("mine.html").write_text("<html></html>")
    Path("cut.html").write_bytes(Path(result.report).read_bytes()[:-1000])
    outcome = command("view", name, "--mesh", "--no-open")
    [line] = outcome.err.splitlines()
    assert outcome.status == 1 and says in line and Path("mine.html").read_text() == "<html></html>"


def test_the_page_shows_the_scene_and_what_is_clicked(visit, result):
    page, top, [number] = visit(result.report), TABLE_TOP + MAP, id_at(result, TABLE_TOP + MAP)
    assert page.inner_text("h1") == "<img src=x onerror=alert(1)>.las" and pairs(page, "headline")["Instances"] == "3"
    assert page.locator("#colouring label").all_inner_texts() == ["Instance", "Type", "Fit error"]
    assert place_of(page, MAP + np.array([12, 0, 0]))[0] - place_of(page, MAP)[0] > 200  # despite the stray
    assert shows(page, top, instance_colours(np.array([number]))[0])
    page.click("#colouring >> text=Type")
    assert shows(page, top, PRIMITIVE_COLOURS[1]) and page.inner_text("#legend").split() == ["none", "plane"]
    page.mouse.click(*place_of(page, top))
    shown = pairs(page, "parameters")
    assert page.inner_text("#selected-name") == f"Plane {number}" and float(shown["Slope"][:-1]) < 0.3
    assert [*map(float, shown["Centre"].split(","))] == pytest.approx(top, abs=0.1, rel=0)
    assert page.inner_text("[aria-current=true] td") == str(number)
    page.click("#clear")
    page.fill("#cut", "40")
    page.mouse.click(*place_of(page, top))
    assert page.inner_text("#selected-name") == f"Plane {id_at(result, MAP)[0]}"  # the ground beneath
    page.click("#tabs >> text=Run")
    assert "UTM zone 32N" in pairs(page, "scene")["CRS"] and pairs(page, "settings")["tile_size"] == "25"
    assert "infer" in page.inner_text("#timings") and "plane" in page.inner_text("#coverage")


def test_the_page_works_by_keyboard_on_a_small_screen(visit, result):
    page = visit(result.report, 360, 640)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    largest = column(page, 1)
    page.press("th >> text=Points", "Enter")
    assert column(page, 1) == largest[::-1] and page.get_attribute("[aria-sort]", "aria-sort") == "ascending"
    for key in ("Tab", "Tab", "Tab", "Tab", "ArrowDown", "ArrowUp"):
        page.keyboard.press(key)
    assert page.inner_text("#selected-name") == f"Plane {largest[-1]}"
    page.keyboard.press("Escape")
    assert page.is_hidden("#selected")
    page.press("#view", "Enter")  # the view has gone to that plane
    assert page.inner_text("#selected-name") == f"Plane {largest[-1]}"
    places = [tuple(place_of(page, MAP))]
    for key in ("ArrowLeft", "Shift+ArrowUp", "+", "Home"):
        page.keyboard.press(key)
        places.append(tuple(place_of(page, MAP)))
    assert len(set(places)) == 5


def test_objects_are_offered_and_text_stays_text(tmp_path, visit, result, facts, yard):
    xyz, surface = yard.xyz[::2], yard.surface[::2].astype(np.uint8)
    flat = np.tile(np.int8([0, 0, 15]), (len(xyz), 1))
    ids = surface + np.uint32(70_000)  # which the table lacks
    points = DrawnPoints(xyz, flat, np.zeros(len(xyz)), ids, surface * 0 + 1, ids + 5, surface)
    names, text = ["ground", "wall", HOSTILE], dict.fromkeys(("crs", "units", "machine"), HOSTILE)
    facts = replace(facts, corner=[0, 0, 0], class_names=names, inputs=[HOSTILE], settings={"model": HOSTILE}, **text)
    (tmp_path / "a.html").write_text(document.build_report(points, pq.read_table(result.table), facts))
    page = visit(tmp_path / "a.html")
    page.click("#colouring >> text=Object")
    assert shows(page, TABLE_TOP, instance_colours(np.array([70_007]))[0])
    page.click("#colouring >> text=Class")
    assert shows(page, TABLE_TOP, class_colours(names)[2])
    page.mouse.click(*place_of(page, TABLE_TOP))
    shown = pairs(page, "parameters")
    assert (shown["Object"], shown["Class"]) == ("70007", HOSTILE) and "Parquet" in shown["Parameters"]
    assert page.text_content("h1") == pairs(page, "scene")["CRS"] == pairs(page, "settings")["model"] == HOSTILE
    assert page.locator("img").count() == 0 and page.locator("script").count() == 3
    page.click("#clear")
    page.click("#legend button:last-child")
    assert shows(page, TABLE_TOP, class_colours(names)[0])


def test_a_room_opens_with_its_ceiling_cut_away(tmp_path, visit, yard, write_scan):
    xyz = yard.xyz[::2]
    room = np.vstack([xyz, xyz[yard.surface[::2] == 0] + [0, 0, 2.5]])
    result = tile_segment.segment(write_scan(tmp_path / "room.las", room))
    assert shows(visit(result.report), TABLE_TOP, instance_colours(id_at(result, TABLE_TOP))[0])


def test_view_adds_the_model(tmp_path, visit, command, result):
    for url in (result.outputs[0], result.table, result.report):
        shutil.copy(url, tmp_path / f"a{Path(url).suffix}")
    pages = []
    for _ in range(2):
        assert command("view", "a.las", "--mesh", "--no-open").status == 0
        pages.append(Path("a.html").read_text())
    assert pages[0] == pages[1] and data_of(pages[0]) == data_of(Path(result.report).read_text())
    page, top = visit(tmp_path / "a.html"), TABLE_TOP + MAP
    assert page.inner_text("#layers :has(:checked)") == "Model"
    assert shows(page, top, instance_colours(id_at(result, top))[0])
    page.mouse.click(*place_of(page, top))
    assert page.inner_text("#selected-name") == f"Plane {id_at(result, top)[0]}"


def test_the_rest_of_the_page_works_without_points_or_webgl(tmp_path, visit, result, write_scan):
    page = visit(tile_segment.segment(write_scan(tmp_path / "empty.las", np.empty((0, 3)))).report)
    assert page.inner_text("#notice") == "The scene has no points." and pairs(page, "headline")["Coverage"] == "0.0%"
    page = visit(result.report, before="HTMLCanvasElement.prototype.getContext = () => null")
    page.click("#rows td")
    assert "WebGL" in page.inner_text("#notice") and "Area" in pairs(page, "parameters")
