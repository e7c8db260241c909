"""An excerpt gives what the whole page gives, or is not made."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from replaykit.fields.formats.pages.html_excerpt import Excerpts, compile_screen, finds_in_excerpt
from replaykit.fields.formats.pages.html_form import controls_of

SELECTORS = (
    "form",
    "form#Edit",
    'form:has([name="t"])',
    'form [name="t"], input[type=password]',
    'meta[name="t"]',
    "input",
    "textarea",
    "button",
    "select option",
)
ELEMENTS = (
    "a b i nobr p div span ul li dd dt h1 h2 label fieldset section table tr td caption col "
    "template svg desc title foreignObject path math script style textarea iframe xmp noscript "
    "select option button form object ruby rt head body html frameset plaintext x-card"
).split()
ATTRIBUTES = (
    "", "", "", " name=t", ' NAME="u" value="1"', " id=edit", " id='Edit' disabled", " form=edit",
    "/", ' title="<form><input name=t>"', " title='></a></form>'", ' a=b="', ' ="', " x=/",
    ' class="a"',
)  # fmt: skip
CONTROLS = (
    '<input name="t" value="a&amp;b">', "<INPUT NAME=u VALUE=2>", "<input type=password name=p>",
    "<input type=hidden name=h value=3 form=edit>", '<meta name="t" content="4">',
    "<textarea name=t>\n<b></form></textarea>", "<button name=go>Go</button>",
    "<select name=s><option>1<option selected>2</option></select>",
)  # fmt: skip
SCRAPS = (
    "text", " ", "\r\n", "\0", "\x0b", "é", "a < b", "<", "</", "<>", ">", '"', "'", "<!--", "-->",
    "--!>", "<!-->", "<!-- <form> -->", "<![CDATA[", "]]>", "<?php ", "<!doctype html>", "<br>",
    "<!--<script>", "<div>" * 9, "<p><b></p>", "<path/>", "</form x>",
    '<svg a="b"><title>c</title><g><path d="e"/></svg>', '<a href=">">link</a>',
    "<li>menu</li>" * 90,
)  # fmt: skip
pick = st.sampled_from
names = st.builds(lambda name, case: case(name), pick(ELEMENTS), pick((str, str, str.upper)))
scraps = st.one_of(
    pick(CONTROLS),
    pick(SCRAPS),
    st.builds("<{}{}>".format, names, pick(ATTRIBUTES)),
    st.builds("</{}>".format, names),
)


def markup(inner):
    content = st.lists(inner, max_size=4).map("".join)
    closed = "<{0}{1}>{2}</{0}>".format
    return st.builds(closed, names | st.just("form"), pick(ATTRIBUTES), content)


pages = st.lists(st.recursive(scraps, markup, max_leaves=6), max_size=6).map("".join)


def answers(page):
    def reading(element):
        controls = controls_of(page, element) if element.tag == "form" else None
        return element.tag, element.attributes, element.text(), controls

    return [[reading(element) for element in page.css(selector)] for selector in SELECTORS]


@settings(max_examples=400)
@given(pages, pages, pages)
def test_an_excerpt_gives_what_the_whole_page_gives(before, inside, after):
    excerpts = Excerpts()  # Later pages meet the stretches of earlier ones.
    form = "<form id=edit>{}<input name=t></form>".format
    for text in (before, before + form("") + after, before + form(inside), form(inside) + after):
        if (excerpt := excerpts.excerpt(text)) is not None:
            assert answers(excerpt) == answers(LexborHTMLParser(text))


@pytest.mark.parametrize(
    "text",
    [
        "<div><form></div><input name=t></form>",
        "<li><form><li><li></li></li><input name=t></form>",
        "<p><b></p><form>text</form><input name=t>",
        "<a>" + "<div>" * 9 + "</a>" + "</div>" * 9 + "<form>text</form><input name=t>",
        "<table><a><td></a></table><form>text</form><input name=t>",
        "<table><form><tr><td><input name=t></td></tr></form></table>",
        "<script><!--<script></script><input name=t></script>",
        "<svg><style></svg><input name=t></style>",
        "<template><input name=t></template>",
        "<form><!-- </form> --><input name=t></form>",
        "<form><table></form><input name=t>",
        "<fieldset DISABLED><form><input name=t></form></fieldset>",
        "<form><svg><form></form></svg><input name=t></form>",
    ],
)
def test_markup_that_reaches_into_a_form_is_parsed_whole(text):
    assert Excerpts().excerpt(text) is None
    assert answers(Excerpts().parse(text)) == answers(LexborHTMLParser(text))


def test_an_ordinary_page_is_not_parsed_whole():
    text = """<!DOCTYPE html><html><head><meta name="t" content="1"><title>A &lt; B</title>
    <script>if (a < b) show("<form>")</script><style>a > b {}</style></head><body><!-- <input> -->
    <nav><a href="/"><svg><title>Home</title><path d="M0 0"/></svg><b>Home</b></a>
    <button @click="() => open = true"><i class="icon"></i></button>
    <form action="/search"><input name="q"></form></nav><template><p>Row</p></template>
    <table><tr><td><a href="/1">One</a><td>Two</table><P>Unclosed<ul><li>a<li>b</ul>
    <FORM id="Edit"><div><table><tr><td><input name="t" value="2"></table></div>
    <select name="s"><option>1</option></select></FORM></body></html>"""
    excerpt = Excerpts().excerpt(text)
    assert excerpt.css("a, script") == []
    assert answers(excerpt) == answers(LexborHTMLParser(text))


def test_only_selectors_that_stay_within_the_parts_are_asked_of_an_excerpt():
    assert all(map(finds_in_excerpt, SELECTORS))
    outside = ("a[href]", "#main form", "form + p", "form:first-child", "form *", "input, .error")
    assert not any(map(finds_in_excerpt, (*outside, "format", "[name=t]", "form:has(+ p)")))


spellings = st.tuples(
    *(pick((c, c, c.upper(), f"&#{ord(c)};", f"&#X0{ord(c):X};", f"&#0{ord(c)}")) for c in "err")
).map("".join)


@given(pages, spellings, pick(("<p class='a {}'>", "<input TYPE={}>", "<!-- {} -->")))
def test_the_screen_passes_every_page_in_which_a_selector_finds_something(page, word, layout):
    text = layout.format(word) + page
    for selector in (".err", "#no, input[type=err]", "tbody", 'form [name="t"]', "p:not(.zz)"):
        assert compile_screen(selector)(text) or not LexborHTMLParser(text).css(selector)


def test_the_screen_stops_a_page_without_the_words():
    may_match = compile_screen('input[type=password], .is-invalid, form [name="a, title"]')
    assert not may_match("<form><input type=text name=q value='It&#39;s &lt; 3'></form>")
