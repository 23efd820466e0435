"""The catalogues say the same things in every language."""

from importlib import resources
from string import Formatter

import pytest

from effectlens._messages import LANGUAGES, catalogue

FOLDERS = [resources.files("effectlens._messages") / language for language in LANGUAGES]
TOPICS = sorted({file.name.removesuffix(".toml") for folder in FOLDERS for file in folder.iterdir()})


def placeholders(language, topic):
    return {
        key: {name for _, name, _, _ in Formatter().parse(sentence) if name}
        for key, sentence in catalogue(language, topic).items()
    }


@pytest.mark.parametrize("topic", TOPICS)
def test_keys_and_placeholders_are_equal(topic):
    assert placeholders("ja", topic) == placeholders("en", topic)
