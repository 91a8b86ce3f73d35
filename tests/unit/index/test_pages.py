"""Which pages offer a wheel, and how large they grow."""

import re
from urllib.parse import unquote, urljoin

import pytest

from support.records import published
from torchmatrix.index.pages import render_pages
from torchmatrix.index.reach import pythons

STABLE = {"torch": "2.10.0", "cuda": "12.8", "torch_range": ">=2.10,<2.12", "cxx11_abi": True}


def offering(pages, wheel):
    """The pairs whose page links to the wheel's file."""
    links = ((key, href) for key, page in pages.items() for href in re.findall(r'href="([^"#]+)#', page.decode()))
    return {key.removesuffix("/ext/index.html") for key, href in links if unquote(urljoin(key, href)) == wheel.key}


def test_a_wheel_for_the_stable_abi_is_on_the_page_of_each_torch_in_its_range_with_its_cuda_or_a_later_minor():
    wheel = published(**STABLE)
    pairs = {f"{cuda}/torch{torch}" for cuda in ("cu128", "cu129") for torch in ("2.10.0", "2.11.0")}
    assert offering(render_pages([wheel]), wheel) == {"index.html", *pairs}


def test_a_torch_that_is_newer_than_the_facts_counts_once_it_was_built_for_or_tested_under():
    run = {"time": "", "id": "cu128-torch2.31.0-py315", "status": "passed", "gpu": None, "arch": None, "level": None}
    wheel = published(**STABLE | {"torch_range": ">=2.10"}, runs=[run])
    other = published("0.9", torch="2.30.0", cuda="12.9")
    pages = render_pages([wheel, other])
    assert offering(pages, wheel) >= {"cu128/torch2.31.0", "cu129/torch2.30.0"}
    assert offering(pages, other) == {"index.html", "cu129/torch2.30.0"}


@pytest.mark.parametrize(
    ("wheel", "torch", "served"),
    [
        ({}, "2.6.0", "3.11"),
        ({"tag": "cp310-abi3"}, "2.6.0", "3.10 3.11 3.12 3.13"),
        ({"tag": "cp310-abi3", "requires_python": "<3.13"}, "2.6.0", "3.10 3.11 3.12"),
        ({"tag": "cp39-abi3", "torch": "2.15.0"}, "2.15.0", "3.11 3.12 3.13 3.14 3.15"),
        ({"tag": "cp313-abi3", "torch": "2.30.0", "pythons": ["3.13"]}, "2.30.0", "3.13 3.14 3.15"),
        ({**STABLE, "tag": "cp310-abi3", "pythons": ["3.10"]}, "2.15.0", "3.11 3.12 3.13 3.14 3.15"),
    ],
)
def test_a_wheel_is_offered_to_each_python_that_its_tags_and_the_torch_allow(wheel, torch, served):
    assert pythons(published(**wheel), torch) == served.split()


def test_another_version_costs_the_front_page_only_its_link():
    few, many = (render_pages([published(f"1.{n}") for n in range(count)])["index.html"] for count in (500, 1000))
    assert (len(many) - len(few)) / 500 < 400 and many.count(b".whl#sha256=") == 1000
