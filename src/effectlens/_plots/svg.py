"""A figure as a small SVG, for inlining many times in one page."""

import io
import re
import threading
from itertools import groupby
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import matplotlib as mpl
from matplotlib.figure import Figure

# None is wider than DejaVu Sans, for which the layout makes room.
_FONTS = "'Helvetica Neue',Arial,'Hiragino Sans','Yu Gothic',Meiryo,'Noto Sans CJK JP',sans-serif"
_NUMBER = re.compile(r"-?\d+\.\d+")
_REFERENCE = re.compile(r"(?<=^#)[\w.-]+|(?<=url\(#)[\w.-]+")
_FONT_FAMILY = re.compile(r"font-family:[^;]*;?")
_SETTINGS = threading.Lock()


def to_svg(figure: Figure, prefix: str, *, label: str | None = None) -> str:
    """An `<svg>` element that is the same on every run, with text as text and ids that start with `prefix`.

    `label` is what a screen reader says. The element has a viewBox, so CSS can resize it.
    """
    if not re.fullmatch(r"[A-Za-z][\w-]*", prefix):
        raise ValueError(f"prefix must be fit for an id, got {prefix!r}")
    raw = io.StringIO()
    # Matplotlib takes these options from rcParams only; the context puts them back.
    with _SETTINGS, mpl.rc_context({"svg.fonttype": "none", "svg.image_inline": True, "savefig.bbox": None}):
        figure.savefig(
            raw, format="svg", dpi=150, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    root = ElementTree.fromstring(raw.getvalue())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
    _rename_ids(root, prefix)
    _tidy(root)
    # In place of matplotlib's style sheet, whose `*` rule would reach the whole page.
    root.attrib |= {"xmlns": "http://www.w3.org/2000/svg", "stroke-linejoin": "round", "font-family": _FONTS}
    if label is not None:
        root.attrib |= {"role": "img", "aria-label": label}
    return ElementTree.tostring(root, encoding="unicode")


def _rename_ids(root: Element, prefix: str) -> None:
    """Number the ids that something refers to, and drop the others."""
    names: dict[str, str] = {}
    for element in root.iter():
        for name in ("href", "clip-path", "style"):
            if name in element.attrib:
                element.attrib[name] = _REFERENCE.sub(
                    lambda found: names.setdefault(found[0], f"{prefix}-{len(names)}"), element.attrib[name]
                )
    for element in root.iter():
        if (old := element.attrib.pop("id", None)) in names:
            element.set("id", names[old])


def _tidy(element: Element) -> None:
    element.tail = None
    if element.tag not in ("text", "tspan"):
        element.text = None
    for name in ("x", "y", "width", "height"):
        if name in element.attrib:
            element.attrib[name] = _NUMBER.sub(
                lambda found: f"{round(float(found[0]), 2):g}", element.attrib[name]
            )
    if element.get("transform", "").startswith(("rotate(-0 ", "rotate(0 ")):
        del element.attrib["transform"]
    if "style" in element.attrib:
        element.set("style", re.sub(r"([:;]) ", r"\1", _FONT_FAMILY.sub("", element.attrib["style"])).strip())
    if "d" in element.attrib and "id" not in element.attrib:
        element.set("d", _short_path(element.attrib["d"]))
    children: list[Element] = []
    for child in element:
        _tidy(child)
        if child.tag == "g" and not child.attrib:
            children += child
        elif child.tag not in ("style", "metadata") and (child.tag != "defs" or len(child)):
            children.append(child)
    element[:] = _grouped(children) if element.tag == "g" else children


def _grouped(children: list[Element]) -> list[Element]:
    """State a style once for a run of lines or markers that share it."""

    def shared(child: Element) -> dict[str, str]:
        # Opacity on a group would no longer add up where the lines overlap.
        if child.tag not in ("path", "use") or re.search(r"(^|;)opacity", child.get("style", "")):
            return {}
        return {name: child.attrib[name] for name in ("style", "clip-path") if name in child.attrib}

    result: list[Element] = []
    for attributes, members in groupby(children, shared):
        run = list(members)
        if attributes and len(run) > 2:
            for child in run:
                child.attrib = {name: value for name, value in child.attrib.items() if name not in attributes}
            group = Element("g", attributes)
            group.extend(run)
            run = [group]
        result += run
    return result


def _short_path(path: str) -> str:
    """Straight lines as relative steps of a tenth of a point, with level runs joined."""
    if re.search(r"[CQ]", path):
        return " ".join(path.split())
    steps: list[tuple[str, int, int]] = []
    x = y = 0
    for command, *point in (part.split() for part in re.findall(r"[MLz][^MLz]*", path)):
        if command == "z":
            steps.append(("z", 0, 0))
            continue
        to_x, to_y = (round(float(value) * 10) for value in point)
        if command == "M":
            steps.append(("M", to_x, to_y))
        elif to_y == y and steps[-1][0] == "h" and steps[-1][1] * (to_x - x) >= 0:
            steps[-1] = ("h", steps[-1][1] + to_x - x, 0)
        else:
            steps.append(("h" if to_y == y else "l", to_x - x, to_y - y))
        x, y = to_x, to_y
    patterns = {"z": "z", "h": "h{0:.8g}", "l": "l{0:.8g} {1:.8g}", "M": "M{0:.8g} {1:.8g}"}
    short = "".join(patterns[command].format(dx / 10, dy / 10) for command, dx, dy in steps)
    return re.sub(r"(?<![\d.])0\.", ".", short).replace(" -", "-")
