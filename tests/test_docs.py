import re
from pathlib import Path

from bridge.web.site import build_site
from tests.support import settings_page

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_settings_page_is_what_the_code_says():
    assert settings_page.PAGE.read_text(encoding="utf-8") == settings_page.page()


async def test_every_route_for_programs_is_in_the_api_page(bridge):
    page = (ROOT / "docs" / "http-api.md").read_text(encoding="utf-8")
    paths = {re.sub(r":\w+}", "}", route.path) for route in build_site(bridge.services).routes}
    for_programs = re.compile(r"/(api/|v1/|chat|route|tasks|events|health)")
    assert [path for path in paths if for_programs.match(path) and path not in page] == []


def test_every_link_between_pages_leads_somewhere():
    for page in PAGES:
        links = re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]+))?\)", page.read_text(encoding="utf-8"))
        for name, anchor in links:
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
                slugs = [
                    re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
                ]
                assert anchor in slugs, (page.name, name, anchor)
