import re

import pytest

from models.registry import MODELS, TASKS, model_class
from tests.manual.pages import PAGES, ROOT, added_model


def shown(settings, name):
    if name not in type(settings).model_fields:
        return "–"
    value = getattr(settings, name)
    return "unset" if value in (None, ()) else f"{value:g}" if isinstance(value, float) else str(value).lower()


def settings_table():
    """A row for each setting: its meaning, and each model's default on ratings and, if that differs, on ranking."""
    defaults = [[model_class(name, task).Settings.resolve(task, {}) for task in TASKS] for name in MODELS]
    meanings = {}
    for settings in (settings for pair in defaults for settings in pair):
        for name, field in type(settings).model_fields.items():
            meanings.setdefault(name, field.description)
    for name, meaning in meanings.items():
        cells = (" / ".join(dict.fromkeys(shown(settings, name) for settings in pair)) for pair in defaults)
        yield f"| `{name}` | {meaning} | {' | '.join(cells)} |"


def test_the_configuration_page_has_every_setting_default_and_variant():
    page = (ROOT / "docs/configuration.md").read_text(encoding="utf-8")
    assert "\n".join(settings_table()) in page
    variants = {variant for name in MODELS for task in TASKS for variant in model_class(name, task).Settings.VARIANTS}
    assert not {variant for variant in variants if f"`{variant}`" not in page}


def test_the_added_model_is_under_60_lines():
    """The contract suite runs it."""
    assert sum(len(block.text.splitlines()) for block in added_model()) < 60


def test_the_readme_leads_to_every_page():
    readme, *pages = PAGES
    assert not [page.name for page in pages if f"(docs/{page.name}" not in readme.read_text(encoding="utf-8")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
