import os
from pathlib import Path

from docs.generate_states import refreshed

PAGE = Path(__file__).parents[2] / "docs" / "states.md"


def test_the_page_shows_the_tables_of_the_code():
    fresh = refreshed(PAGE.read_text("utf-8"))
    if os.environ.get("UPDATE_DOCS"):
        PAGE.write_text(fresh, "utf-8")
    assert PAGE.read_text("utf-8") == fresh, "Rewrite it: UPDATE_DOCS=1 pytest tests/model -k page"
