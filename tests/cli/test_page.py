"""Reviewing groups on index.html, by keyboard and mouse in Chromium."""

import json
import re
import shutil
from collections import Counter

import numpy as np
import pytest
from browser import Browser
from helpers import ODD_NAMES, classify, rows_of, run, write_rows, write_scenes
from PIL import Image

if not shutil.which("chromium"):
    pytest.skip("needs Chromium", allow_module_level=True)

COLOURS = {"red": (200, 20, 20), "green": (20, 200, 20), "blue": (20, 20, 200)}
SIZES = {"red": 60, "green": 14, "blue": 8}  # which makes them groups 0, 1 and 2
DATA = re.compile(r'(?<=type="application/json">).*?(?=</script>)', re.S)


def write_colours(folder, sizes):
    random = np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    for name, count in sizes.items():
        for i in range(count):
            pixels = COLOURS[name] + random.integers(-20, 55, (12, 12, 3))
            Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{name}_{i}.png")
    return folder


@pytest.fixture(scope="module")
def group(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    few = write_scenes(folder / "few", range(8))
    classify("--steps 0 --conv-std 0.1 --data", few, "--out", folder / "weights")
    photos = write_colours(folder / "photos", SIZES)

    def into(out, *flags, data=photos, groups=3):
        flags = (f"--groups {groups} --ask 3 --threads 1", *flags)
        run("group", "--init", folder / "weights", "--data", data, "--out", out, *flags)
        return out / "index.html"

    return into


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("browser"))
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium):
    chromium.events.clear()
    chromium.resize(1300, 1100)
    yield chromium
    chromium.value("localStorage.clear()")
    assert not chromium.seen("Runtime.exceptionThrown")


@pytest.fixture
def page(group, browser, tmp_path):
    page = group(tmp_path / "groups")
    browser.open(page)
    return page


def patch(page, change):
    text = page.read_text()
    data = json.loads(DATA.search(text)[0])
    change(data)
    page.write_text(DATA.sub(lambda _: json.dumps(data).replace("<", "\\u003c"), text))
    return data


def section(number):
    return f".group:has([data-group='{number}'])"


def show_groups(browser):
    browser.click("a[href='#groups']")
    browser.wait_for(f'document.querySelector("{section(2)} .tile img")')


def tiles(browser, number):
    """The paths of a group's tiles, in the order in which they are seen."""
    return browser.value(f"""[...document.querySelectorAll("{section(number)} .tile:not(.more)")]
        .map(tile => [tile.getBoundingClientRect(), tile.firstChild.title])
        .sort(([a], [b]) => a.y - b.y || a.x - b.x).map(([, path]) => path)""")


def tile(path):
    return f"#board .picture[title='{path}']"


def name(browser, number, text):
    browser.click(f"[data-group='{number}']")
    browser.value("document.activeElement.select()")
    browser.enter(text)


def text_of(browser, selector):
    return browser.value(f"document.querySelector({json.dumps(selector)}).innerText")


def sizes(browser):
    counts = browser.value("[...document.querySelectorAll('.group small')].map(s => s.innerText)")
    return [int(count.split()[0].replace(",", "")) for count in counts]


def saved(browser):
    rows = rows_of(browser.save())
    assert all(bool(row["label"]) != (row.get("asked") == "skipped") for row in rows)
    return {row["path"]: row["label"] for row in rows}


def tally(labels):
    return Counter((path.split("_")[0], label) for path, label in labels.items())


def on_map(browser, page, path):
    data = json.loads(DATA.search(page.read_text())[0])
    x, y = data["cells"][data["paths"].index(path)]
    view, box = browser.value("[map.view, map.canvas.getBoundingClientRect().toJSON()]")
    return (
        box["x"] + view["left"] + (x + 0.5) * view["scale"],
        box["y"] + view["top"] + (y + 0.5) * view["scale"],
    )


def test_a_review_by_mouse_is_saved_kept_and_undone(group, browser, page, tmp_path):
    assert sorted(path.name for path in page.parent.glob("index*")) == ["index.html"]
    show_groups(browser)
    name(browser, 0, ODD_NAMES[0])
    name(browser, 1, "green")
    red, green = tiles(browser, 0), tiles(browser, 1)
    browser.click(tile(green[1]))
    browser.click(tile(green[3]), "shift")
    browser.click(f"{section(0)} [data-does=receive]")
    assert f"Moved 3 images to “{ODD_NAMES[0]}”" in text_of(browser, "#said")
    browser.drag(browser.place_of(tile(red[0])), browser.place_of(tile(green[0])))
    browser.click(tile(green[4]))
    browser.click("#junk")
    labels = saved(browser)
    assert tally(labels) == {
        ("red", ODD_NAMES[0]): 59,
        ("red", "green"): 1,
        ("green", ODD_NAMES[0]): 3,
        ("green", "green"): 10,
        ("green", ""): 1,
    }
    assert (labels[red[0]], labels[green[2]], labels[green[4]]) == ("green", ODD_NAMES[0], "")
    for _ in range(5):
        browser.click("#undo")
    assert not saved(browser) and browser.value("localStorage.length") == 0
    for _ in range(5):
        browser.click("#redo")
    browser.open(page)
    assert sizes(browser) == [62, 11, 8, 1] and saved(browser) == labels

    table = shutil.copy(browser.save(), tmp_path / "labels.csv")
    browser.open(group(page.parent, "--labels", table, groups=5))
    assert saved(browser) == labels


def test_a_review_by_keyboard(browser, page):
    browser.enter("red", "ctrl")
    browser.press("Escape")  # to that card's image, in the green group
    browser.press("Home")
    browser.drawn()
    green = tiles(browser, 1)
    browser.press("ArrowRight", "shift")
    browser.press("n")
    browser.enter("pair")
    browser.press("Escape")  # from the name of the next group, which is blue
    browser.press("x")
    browser.press(" ")
    browser.press("m")
    browser.enter("#9")
    assert "no group 9" in text_of(browser, "#said")
    browser.value("document.activeElement.select()")
    browser.enter("PAIR")
    labels = saved(browser)
    assert {labels[green[0]], labels[green[1]]} == {"pair"}
    assert tally(labels) == {
        ("red", "red"): 60,
        ("green", "pair"): 2,
        ("blue", "pair"): 1,
        ("blue", ""): 1,
    }
    browser.press("z", "ctrl")
    assert ("blue", "pair") not in tally(saved(browser))
    browser.press("Z", "ctrl+shift")
    browser.press("a", "ctrl")
    browser.press("ArrowLeft")
    browser.press(" ")
    browser.press("g")
    assert tally(saved(browser))["blue", "pair"] == 7


def test_groups_without_names_are_merged_split_and_not_lost_in_silence(browser, page):
    show_groups(browser)
    browser.click(tile("green_0.png"))
    browser.click(tile("blue_0.png"))
    browser.click("#merge")
    browser.open(page)
    assert sizes(browser) == [60, 22] and "Name group 1," in text_of(browser, "#unnamed")
    browser.click(f"{section(1)} [data-does=split]")
    assert sizes(browser) == [60, 14, 8] and not saved(browser)
    browser.click("#unnamed button")
    assert tally(saved(browser)) == {
        ("red", "group 0"): 60,
        ("green", "group 1"): 14,
        ("blue", "group 3"): 8,
    }


def test_a_move_outranks_a_tables_label_and_a_groups_name_does_not(group, browser, tmp_path):
    rows = [
        {"path": f"{c}_{i}.png", "label": c} for c in ("green", "blue") for i in range(SIZES[c])
    ]
    browser.open(group(tmp_path / "groups", "--labels", write_rows(tmp_path / "given.csv", rows)))
    show_groups(browser)
    browser.click(tile("green_0.png"))
    browser.click(f"{section(2)} [data-does=receive]")
    name(browser, 1, "lime")
    assert tally(saved(browser)) == {("green", "green"): 13, ("green", "blue"): 1} | {
        ("blue", "blue"): 8
    }
    browser.click(f"{section(1)} [data-does=overrule]")
    browser.click(tile("blue_0.png"))
    browser.press("x")
    assert saved(browser)["blue_0.png"] == ""
    browser.click(tile("blue_0.png"))
    browser.press("x")
    assert tally(saved(browser)) == {("green", "lime"): 13, ("green", "blue"): 1} | {
        ("blue", "blue"): 8
    }


def test_names_that_a_table_would_change(browser, page):
    show_groups(browser)
    name(browser, 0, "1")
    name(browser, 1, "1.0")
    name(browser, 2, "NA")
    assert "“NA” means that there is no label" in text_of(browser, ".bar")
    name(browser, 2, "NAME")
    assert "no label" not in text_of(browser, ".bar")
    assert Counter(saved(browser).values()) == {"1": 74, "NAME": 8}


def test_work_since_the_last_save_outlasts_that_table(group, browser, page, tmp_path):
    show_groups(browser)
    name(browser, 1, "green")
    name(browser, 2, "blue")
    table = shutil.copy(browser.save(), tmp_path / "labels.csv")
    browser.click(tile("green_0.png"))
    browser.click(f"{section(2)} [data-does=receive]")
    browser.click(tile("green_1.png"))
    browser.press("x")
    browser.open(group(page.parent, "--labels", table))
    for _ in range(2):
        rows = {row["path"]: (row["label"], row["other_label"]) for row in rows_of(browser.save())}
        assert (rows["green_0.png"], rows["green_1.png"]) == (("blue", "green"), ("", ""))


def test_the_map_and_every_member(browser, page):
    show_groups(browser)
    assert len(tiles(browser, 0)) < 60
    browser.click(f"{section(0)} .more")
    browser.wait_for(f'document.querySelectorAll("{section(0)} .tile img").length == 60')
    assert set(tiles(browser, 0)) == {f"red_{i}.png" for i in range(60)}

    browser.place_of("#map")
    before = on_map(browser, page, "blue_3.png")
    browser.mouse("mouseMoved", before)
    browser.wait_for("document.querySelector('#look img')?.alt == 'blue_3.png'")
    scale = browser.value("map.view.scale")
    browser.mouse("mouseWheel", before, deltaX=0, deltaY=200)
    browser.wait_for(f"map.view.scale < {scale}")
    browser.drag(before, (before[0] + 20, before[1] - 30))
    after = on_map(browser, page, "blue_3.png")
    assert after == pytest.approx((before[0] + 20, before[1] - 30), abs=1.5)
    browser.click(after)
    browser.press("x")
    assert saved(browser) == {"blue_3.png": ""}

    browser.click("#zoom-all")
    places = np.array([on_map(browser, page, f"green_{i}.png") for i in range(14)])
    browser.drag(tuple(places.min(0)), tuple(places.max(0)), "shift")
    browser.press("m")
    browser.enter("boxed")
    assert tally(saved(browser))["green", "boxed"] == 14

    for width in (360, 1300):
        browser.resize(width, 700)
        browser.wait_for("document.documentElement.scrollWidth <= innerWidth")


def test_a_guess_is_saved_only_once_it_is_accepted(browser, page):
    def add_guesses(data):
        data["classes"] = [ODD_NAMES[0], "green", "blue", "absent"]
        odd = {"green_0.png": 2, "blue_0.png": -1}
        guess = [odd.get(path, list(COLOURS).index(path.split("_")[0])) for path in data["paths"]]
        data["guesses"] = [[label, 90] for label in guess]
        data["questions"] = [data["paths"].index(f"red_{i}.png") for i in range(3)]

    patch(page, add_guesses)
    browser.open(page)
    assert text_of(browser, ".card .guess") == f"{ODD_NAMES[0]}? 0.90" and not saved(browser)
    browser.press("ArrowRight")
    browser.enter("typed")
    browser.press("Enter")
    labels = {"red_0.png": ODD_NAMES[0], "red_1.png": "typed"}
    assert saved(browser) == labels

    show_groups(browser)
    browser.click(tile("blue_1.png"))
    browser.press("a")
    assert saved(browser) == labels | {"blue_1.png": "blue"}
    browser.click(tile("blue_2.png"))
    browser.click(f"{section(1)} [data-does=receive]")
    for number in (1, 2):
        browser.click(f"{section(number)} [data-does=accept]")
    name(browser, 0, "crimson")
    labels = saved(browser)
    assert (labels["green_0.png"], labels["blue_2.png"]) == ("blue", "green")
    assert "blue_0.png" not in labels and tally(labels)["red", "crimson"] == 58
    assert tally(labels)["green", "green"] == 13 and tally(labels)["blue", "blue"] == 6


def test_junk_from_a_table_stays_junk_until_it_is_taken_back(browser, page):
    patch(page, lambda data: data.update(skipped=[data["paths"].index("blue_0.png")]))
    browser.open(page)
    show_groups(browser)
    name(browser, 2, "blue")
    assert tally(saved(browser)) == {("blue", "blue"): 7, ("blue", ""): 1}
    browser.click(tile("blue_0.png"))
    browser.click("#junk")
    assert tally(saved(browser)) == {("blue", "blue"): 8}


def test_what_the_last_release_kept_is_read(browser, page):
    data = patch(page, lambda data: None)
    fingerprint = dict(zip(data["paths"], data["fingerprints"], strict=True))
    blue = [fingerprint[f"blue_{i}.png"] for i in range(8)]
    kept = {
        "group 8 1": {"name": "older", "members": blue, "time": 1},
        "group 2 2": {"name": "newer", "members": blue[:2], "time": 2},
        fingerprint["red_0.png"]: {"name": "own", "given": "", "time": 3},
    }
    for key, entry in kept.items():
        browser.value(f"localStorage['parsimony {data['id']} {key}'] = '{json.dumps(entry)}'")
    browser.open(page)
    assert Counter(saved(browser).values()) == {"older": 6, "newer": 2, "own": 1}
    browser.click("[data-group]:is([aria-label='Group 3'])")
    browser.value("document.activeElement.select()")
    browser.enter(" ")
    browser.open(page)
    assert Counter(saved(browser).values()) == {"older": 6, "own": 1}


def test_two_tabs_add_up(browser, page):
    first = browser.session
    browser.enter("red", "ctrl")
    browser.new_tab()
    browser.open(page)
    browser.enter("green", "ctrl")
    browser.call("Page.navigate", url="about:blank")
    browser.session = first
    browser.call("Page.bringToFront")
    browser.wait_for("document.getElementById('status').innerText.includes('Classes: 2')")
    name(browser, 2, "blue")
    browser.open(page)
    assert Counter(saved(browser).values()) == SIZES


def test_a_full_store_is_reported_and_loses_nothing(browser, page):
    browser.value("""for (let size = 1 << 23, i = 0; size; ++i)
        try { localStorage.setItem(i, "x".repeat(size)) } catch { size >>= 1 }""")
    browser.enter("red", "ctrl")
    assert "save before you leave" in text_of(browser, "#status")
    assert len(saved(browser)) == 60
    browser.value("localStorage.clear()")
    browser.enter("green")
    assert "save before" not in text_of(browser, "#status")
    browser.open(page)
    assert len(saved(browser)) == 61


def test_a_large_collection_has_its_pictures_beside_the_page(group, browser, tmp_path):
    photos = write_colours(tmp_path / "photos", {"red": 2000, "green": 14, "blue": 8})
    page, packs = group(photos / "out", data=photos), photos / "out/index-pictures"
    first = {path.name: path.stat().st_mtime_ns for path in packs.iterdir()}
    browser.open(page)
    browser.click(f"{section(0)} [data-does=expand]")
    browser.value("scrollBy(0, 9000)")
    browser.wait_for(f"""document.querySelectorAll("{section(0)} .tile img").length > 50
        && [...document.images].every(image => image.naturalWidth == 12)""")
    assert len(tiles(browser, 0)) < 300
    name(browser, 0, "red")
    assert browser.value("JSON.stringify(localStorage).length") < 7 * 2000

    group(photos / "out", data=photos)
    assert {path.name: path.stat().st_mtime_ns for path in packs.iterdir()} == first
    assert len(rows_of(photos / "out/groups.csv")) == 2022
    ours = packs / min(first)
    copy = shutil.copy(ours, packs / "0123456789abcdef.js")
    ours.write_text("mine")
    group(photos / "out", data=photos)
    assert ours.read_text() == "mine" and len(list(packs.iterdir())) == len(first) + 2

    packs.rename(tmp_path / "away")
    browser.open(page)
    show = "document.getElementById('groups').scrollIntoView()"
    browser.wait_for(f"{show}, document.getElementById('status').innerText.includes('are missing')")
    assert browser.value("document.querySelectorAll('.card img').length") == 3
    (tmp_path / "away").rename(packs)
    group(photos / "out")
    assert set(packs.iterdir()) == {ours, copy}
