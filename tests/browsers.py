"""Finding the browsers, and what a page must pass in each."""

import io
import os
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

UNFOLD = "document.querySelectorAll('details').forEach(fold => fold.open = true)"
LISTED = """Array.from(document.querySelectorAll("#ranking tbody tr:not([hidden]) th > :first-child"),
    name => name.textContent)"""
LAYOUT_FAULTS = """(() => {
  const all = (selector) => Array.from(document.querySelectorAll(selector));
  const box = (element) => element.getBoundingClientRect();
  const seen = (selector) => all(selector).filter(own => box(own).width && !own.closest(".spoken"));
  const sticksOut = (inner, outer) => inner.left < outer.left - 1 || inner.right > outer.right + 1;
  const texts = seen(".plot > svg text");
  const faults = {
    "off the screen": seen("body *:not(svg *)").filter(own => sticksOut(box(own), box(document.body))),
    "scrolls": seen("html, .numbers td").filter(own => own.scrollWidth > own.clientWidth + 1),
    "cut": texts.filter(own => sticksOut(box(own), box(own.ownerSVGElement))),
    "tiny": texts.filter(own => !own.closest(".analysts") &&
      parseFloat(getComputedStyle(own).fontSize) * own.ownerSVGElement.getScreenCTM().a < 9.5),
  };
  return Object.entries(faults).flatMap(([fault, found]) =>
    found.map(own => `${fault}: ${own.tagName} ${own.textContent.slice(0, 40)}`));
})()"""


def installed(*names):
    """The first of these programs. With EFFECTLENS_REQUIRE_BROWSER set, having none is a failure."""
    for path in filter(None, map(shutil.which, names)):
        return path
    give_up = pytest.fail if os.environ.get("EFFECTLENS_REQUIRE_BROWSER") else pytest.skip
    return give_up(f"{names[0]} is not on PATH")


def check_download(name, content):
    """A picture has white behind it and ink on it, and a table has numbers."""
    if name.endswith(".png"):
        pixels = np.asarray(Image.open(io.BytesIO(content)).convert("RGBA"))
        assert pixels.shape[1] == 1600 and (pixels[0, 0] == 255).all()
        assert 0.005 < (pixels[..., :3].min(axis=2) < 200).mean() < 0.9
    elif name.endswith(".svg"):
        assert len(ElementTree.fromstring(content).findall(".//{http://www.w3.org/2000/svg}text")) > 3
    else:
        assert pd.read_csv(io.BytesIO(content)).select_dtypes("number").notna().to_numpy().any()
