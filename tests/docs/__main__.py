"""`make docs`: rewrite all that is produced by running the code."""

from tests.docs import pages, rules_page
from tests.interface import surface

rules_page.PAGE.write_text(rules_page.page())
for page in pages.PAGES:
    page.write_text(pages.run_page(page.read_text(), {"__name__": "example"}))
surface.PINNED.write_text(surface.as_text())
