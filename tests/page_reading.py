"""A report's page as its reader meets it: words, tables and files."""

import base64
import html
import io
import re

import pandas as pd

NUMBER = r"[+−]?\d+(?:,\d{3})*(?:\.\d+)?"


def words(page):
    """What a reader sees, pictures included."""
    visible = re.sub(r"<(style|script)>.*?</\1>", "", page, flags=re.DOTALL)
    return " ".join(
        html.unescape(re.sub("<[^>]+>", " ", re.sub("</?(b|wbr)( [^>]*)?>", "", visible))).split()
    )


def for_readers(page):
    """Without the analysts' folds."""
    return re.sub(
        r'<details class="analysts">.*?</details>\n<a class="more back"', "<a", page, flags=re.DOTALL
    )


def first_screen(page):
    return words(page[: page.index('<section id="', page.index("<main>"))])


def section(page, feature):
    (found,) = (own for own in page.split("<article") if re.search(f"<h3><b [^>]*>{feature}</b></h3>", own))
    return found


def files(page):
    """Each CSV download by its name."""
    links = re.findall(r'download="([^"]*)" href="data:text/csv;[^,]*,([^"]*)"', page)
    return {html.unescape(name): pd.read_csv(io.BytesIO(base64.b64decode(data))) for name, data in links}


def number(text):
    return float(text.replace(",", "").replace("−", "-"))


def is_rounded(text, value):
    """Whether the text is the value, to the digits that it shows."""
    whole, _, decimals = text.replace(",", "").lstrip("+−").partition(".")
    step = 10.0 ** (-len(decimals) if decimals else len(whole) - len(whole.rstrip("0")) if int(whole) else 0)
    return abs(number(text) - value) <= step * 0.5000001
