"""Which files the real Prettier is kept away from: templates, and those that the project does not format."""

import json

import pytest

DEPENDENCY = {"package.json": '{"devDependencies": {"prettier": "3"}}'}
PAGE = "<div>\n<p>%s</p>\n      </div>\n"
UNTIDY = {"js": "const  a={b:1}\nfoo( a )\nbar( a )\n", "md": "* a\n* b\n* c\n", "yml": "a:   1\nb:   2\nc:   3\n"}
TEMPLATES = {
    "shop/page.html": '{% extends "base.html" %}\n{% load i18n %}\n{% load static %}\n{% block content %}\n<p>a</p>\n{% endblock %}\n',
    "chart/templates/service.yaml": "name:   {{ .Release.Name }}\n",
    "roles/web/tasks/main.yml": "port:   {{ web_port }}\n",
    "config/database.yml": "pool:   <%= ENV['POOL'] %>\n",
    "site/page.html": PAGE % "{{ .Title }}",
    "layouts/partials/open.html": "<main>\n<div>\n",
    "_posts/a.md": "* a\n{% highlight ruby %}\nb\n{% endhighlight %}\n",
    "assets/main.scss": "---\n---\na{color:{{ site.colour }}}\n",
    "assets/search.js": "---\n---\nfoo( '{{ site.url }}' )\n",
    "shop/templates/keys.js": "foo( '{{ keys|safe }}' )\n",
    "settings.json": '{"port":   {{ port }}}\n',
    "views/list.hbs": PAGE % "{{title}}",
}
OTHERS = {
    "src/App.vue": "<template>\n<p>{{a+b}}</p>\n</template>\n",
    "src/shop.component.html": PAGE % "{{a|date}}",
    "src/templates/Page.jsx": "const  a=<p style={{b:1}}/>\n",
    "src/list.ts": "const  template=`\n{{ a }}\n{% b %}`\n",
    ".github/workflows/ci.yml": "a:   ${{ github.sha }}\nb: type=semver,pattern={{version}}\n",
    "azure-pipelines.yml": "a:   ${{ parameters.b }}\n",
    "locales/en.json": '{"a":"{{count}} items"}\n',
    "README.md": "* Write `{{ a }}` or `{% b %}`.\n",
}


def is_formatted(repo, name, text):
    return repo.edit(name, text)[0] != text


def test_a_template_is_left_alone_in_silence_and_other_braces_are_not(make_repo):
    repo = make_repo(DEPENDENCY)
    for name, text in TEMPLATES.items():
        assert repo.edit(name, text) == (text, ""), name
        assert repo.edit(name, text + "\n\n", original=text) == (text + "\n\n", ""), name
    assert [name for name, text in OTHERS.items() if not is_formatted(repo, name, text)] == []


def test_a_plugin_gets_only_the_templates_that_it_is_set_up_for(make_repo):
    overrides = [{"files": "shop/*.html", "options": {"parser": "jinja-template"}}]
    repo = make_repo(
        {".prettierrc": json.dumps({"plugins": ["prettier-plugin-jinja-template"], "overrides": overrides})}
    )
    assert (
        repo.edit("shop/a.html", "{% if a %}\n<p>{{a}}</p>\n{% endif %}\n")[0]
        == "{% if a %}\n  <p>{{ a }}</p>\n{% endif %}\n"
    )
    assert [
        name for name, text in TEMPLATES.items() if not name.endswith(".html") and is_formatted(repo, name, text)
    ] == []


def package(**fields):
    return {"package.json": json.dumps({"devDependencies": {"prettier": "3"}} | fields)}


def pre_commit(entry, start=""):
    text = f"{start}repos:\n  - repo: local\n    hooks:\n      - id: eslint\n        files: x\n      - id: prettier\n{entry}"
    return DEPENDENCY | {".pre-commit-config.yaml": text}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (package(scripts={"format": "prettier --write ."}), "src/a.js src/a.md docs/a.md a.yml"),
        (package(scripts={"format": "prettier --ignore-path README -w src"}), "src/a.js src/a.md"),
        (package(scripts={"fmt": 'eslint . && prettier --write "**/*.+(js|yml)" "!src/**"'}), "a.yml"),
        (package(scripts={"generate": "prettier --write src"}), "src/a.js src/a.md docs/a.md a.yml"),
        (
            package(scripts={"lint": "prettier -c 'src/**/*.{js,ts}'"}, **{"lint-staged": {"*.yml": "prettier -w"}}),
            "src/a.js a.yml",
        ),
        (DEPENDENCY | {"Makefile": "format:\r\n\t@npx prettier --write \\\r\n\t\tdocs"}, "docs/a.md"),
        (pre_commit("        files: '^src/' # only"), "src/a.js src/a.md"),
        (pre_commit("        types_or:\n          - javascript\n          - yaml"), "src/a.js a.yml"),
        (
            pre_commit(
                "        exclude: |\n          (?x)^(\n            docs/|\n            a\n          )",
                "exclude: \\.js$\n",
            ),
            "src/a.md",
        ),
    ],
)
def test_the_paths_that_the_project_names_are_followed(make_repo, files, expected):
    repo = make_repo(files | {"README": "", "src/.keep": "", "docs/.keep": ""})
    names = ["src/a.js", "src/a.md", "docs/a.md", "a.yml"]
    assert [name for name in names if is_formatted(repo, name, UNTIDY[name.split(".")[1]])] == expected.split()


def test_a_type_whose_committed_files_are_untidy_is_left_alone(make_repo):
    untidy = {f"src/{number}.md": UNTIDY["md"] for number in range(5)}
    tidy = {f"src/{number}.js": "a();\nb();\nc();" for number in range(3)}
    repo = make_repo(DEPENDENCY | untidy | tidy | {"src/tidy.md": "- a\n- b\n- c", "src/odd.js": UNTIDY["js"]})
    repo.commit()
    assert not is_formatted(repo, "src/new.md", UNTIDY["md"])
    assert is_formatted(repo, "src/new.js", UNTIDY["js"])
    assert repo.edit("src/tidy.md", "-   a\n- b\n- c\n", original="- a\n- b\n- c\n")[0] == "- a\n- b\n- c\n"
