"""Sphinx's settings. `gctutor site DIR` puts the lessons beside a copy of this folder, and builds that."""

import re

from sphinx.ext.autosummary import autosummary_toc

import gctutor

project = html_title = "gctutor"
release = gctutor.__version__
extensions = [
    "myst_nb",
    "sphinx.ext.autosummary",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx.ext.mathjax",
    "sphinx-mathjax-offline",
]
templates_path = ["_templates"]
exclude_patterns = ["_templates"]

html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_js_files = ["site.js"]
html_show_copyright = html_copy_source = html_domain_indices = False

nb_execution_mode = "off"
myst_enable_extensions, myst_heading_anchors = ["dollarmath"], 3

autosummary_filename_map = {"gctutor.Sweep": "gctutor.Sweep-class"}  # some file systems take it for gctutor.sweep
default_role = "py:obj"
add_module_names = autodoc_inherit_docstrings = False
autodoc_typehints, autodoc_member_order = "none", "bysource"
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]


def link_short_name(app, env, node, text):
    """Docstrings say `sweep` or `HittingTimes.estimate`, whichever module they are in."""
    if node["refdomain"] != "py":
        return None
    python, name = env.get_domain("py"), node["reftarget"]
    names = [
        full
        for full in python.objects
        if full == f"gctutor.{name}" or (name[0].isupper() and full.endswith(f".{name}"))
    ]
    return python.resolve_xref(env, node["refdoc"], app.builder, "obj", names[0], node, text) if names else None


def unlink_repository(app, page, source):
    """A link to a file outside this folder works in the repository, and on the site is only its text."""
    source[0] = re.sub(r"\]\(\.\./notebooks/(?=\w)", "](", source[0])
    source[0] = re.sub(r"\[([^][]*)\]\(\.\./[^)]*\)", r"\1", source[0])


def keep_names_out_of_sidebar(app, tree):
    """A hundred names on every page would bury the lessons, and double the time of the build."""
    for contents in list(tree.findall(autosummary_toc)):
        contents.parent.remove(contents)


def setup(app):
    app.connect("doctree-read", keep_names_out_of_sidebar, priority=100)  # before Sphinx collects the contents
    app.connect("missing-reference", link_short_name)
    app.connect("source-read", unlink_repository)
